#include "commands/compare/show.h"

#include "commands/panel.h"
#include "commands/subject_show.h"

#include <inttypes.h>

enum { INDENT = 2, GAP = 4, DIGITS = 4, NAME_WIDTH = 26 };

static bool leads_its_cause(const Compared *compared, size_t i) {
    return !i || compared->variants[i - 1].cause != compared->variants[i].cause;
}

static bool is_whole(const Preview *preview) {
    return (int64_t)preview->planes * preview->rows * preview->columns ==
           shape_count(&preview->shape);
}

// Of a large output, only a corner of one plane.
static Panel preview_panel(Scope *scope, const char *title, const Preview *preview, bool whole) {
    enum { CORNER = 4 };
    size_t rows = (size_t)(whole ? preview->rows : min_i64(preview->rows, CORNER));
    size_t columns = (size_t)(whole ? preview->columns : min_i64(preview->columns, CORNER));
    size_t planes = (size_t)(whole ? preview->planes : min_i64(preview->planes, 1));
    size_t count = planes ? (planes * (rows + 1) - 1) * columns : 0;
    Snippet *cells = scope_alloc(scope, count, sizeof *cells);
    for (size_t i = 0; cells && i < count; i++) {
        size_t plane = i / columns / (rows + 1), row = i / columns % (rows + 1);
        if (row < rows)
            cells[i] = snippet_format(
                "%s%c", number_text(preview->values[plane][row][i % columns], DIGITS).text,
                preview->differs[plane][row][i % columns] ? '*' : ' ');
    }
    Panel panel = {.scope = scope};
    panel_line(&panel, "%s", title);
    panel_grid(&panel, cells, count, columns);
    if (whole && !is_whole(preview))
        panel_line(&panel, "part of %s", shape_text(&preview->shape).text);
    return panel;
}

// "pads-order", or "pads-order (2)" for its second variant.
static Snippet title_of(const Compared *compared, size_t i) {
    size_t first = i;
    while (!leads_its_cause(compared, first))
        first--;
    const char *id = compared->variants[i].cause->id;
    return first == i ? snippet_format("%s", id) : snippet_format("%s (%zu)", id, i - first + 1);
}

static bool write_previews(Scope *scope, Writer *writer, const Compared *compared, bool every) {
    Panel page = {.scope = scope},
          *panels = scope_alloc(scope, compared->count + 2, sizeof *panels);
    bool whole = is_whole(&compared->right);
    size_t count = 0;
    if (!panels)
        return false;
    panels[count++] = preview_panel(scope, "ONNX", &compared->right, whole);
    if (compared->subject.stored && !compared->right_matches_stored)
        panels[count++] = preview_panel(scope, "expected", &compared->stored, whole);
    for (size_t i = 0; i < compared->count; i++)
        if (every || leads_its_cause(compared, i))
            panels[count++] = preview_panel(scope, title_of(compared, i).text,
                                            &compared->variants[i].preview, whole);
    writer_line(writer, "%s under each reading; * marks what differs from ONNX's:",
                whole ? "The output" : "The output's first corner");
    writer_end_line(writer);
    panel_flow(&page, panels, count, GAP, PAGE_WIDTH - INDENT);
    return panel_write(&page, writer, INDENT);
}

static void write_variant(Writer *writer, const Compared *compared, size_t i) {
    const VariantOutput *variant = &compared->variants[i];
    const Shape *shape = &variant->preview.shape;
    writer_styled(writer, STYLE_BOLD, "  %-*s ", NAME_WIDTH, title_of(compared, i).text);
    if (shape_equal(shape, &compared->right.shape))
        writer_add(writer, "%" PRId64 " of %" PRId64 " values differ%s, by up to %s",
                   variant->differing, shape_count(shape), variant->differing == 1 ? "s" : "",
                   number_text(variant->largest, 3).text);
    else
        writer_add(writer, "the shape is %s", shape_text(shape).text);
    if (variant->matches_stored)
        writer_styled(writer, STYLE_GOOD, "; matches the expected output");
    writer_end_line(writer);
    writer_add(writer, "    with ");
    writer_wrapped(writer, sizeof "    with", variant->said);
}

static bool write_ids(Scope *scope, Writer *writer, const char *heading, const Strings *ids) {
    Text text = {.scope = scope};
    text_add(&text, "%s", ids->count ? heading : "");
    text_join(&text, ids->items, ids->count, ", ");
    const char *line = text_finish(&text);
    if (line && *line) {
        writer_end_line(writer);
        writer_wrapped(writer, 0, line);
    }
    return line != NULL;
}

static bool write_twins(Scope *scope, Writer *writer, const Compared *compared, bool every) {
    bool headed = false;
    for (size_t first = 0; first < compared->count; first++) {
        Text text = {.scope = scope};
        size_t count = 0;
        for (size_t i = first; i < compared->count; i++)
            if (compared->variants[i].twin == first && (every || leads_its_cause(compared, i)))
                text_add(&text, "%s%s", count++ ? " = " : "", title_of(compared, i).text);
        const char *line = text_finish(&text);
        if (!line)
            return false;
        if (count > 1 && !headed) {
            writer_end_line(writer);
            writer_line(writer, "This data cannot tell these from each other:");
            headed = true;
        }
        if (count > 1)
            writer_line(writer, "  %s", line);
    }
    return true;
}

bool write_compared(Scope *scope, Writer *writer, const CompareTask *task,
                    const Compared *compared) {
    bool every = task->causes.count > 0;
    size_t unshown = 0;
    write_subject(writer, &compared->surveyed, &compared->subject, task->choice.node != NULL);
    if (compared->subject.stored)
        writer_line(writer, "  The expected output %s ONNX's reading.",
                    compared->right_matches_stored ? "matches" : "differs from");
    writer_end_line(writer);
    if (!write_previews(scope, writer, compared, every))
        return false;
    if (compared->count)
        writer_end_line(writer);
    for (size_t i = 0; i < compared->count; i++)
        if (every || leads_its_cause(compared, i))
            write_variant(writer, compared, i);
        else
            unshown++;
    if (unshown)
        writer_line(writer, "  --with CAUSE also shows the other variants of a cause (%zu in all).",
                    unshown);
    return write_twins(scope, writer, compared, every) &&
           write_ids(scope, writer,
                     "This data cannot tell these from ONNX's reading: ", &compared->hidden) &&
           write_ids(scope, writer, "These do not apply to this node: ", &compared->inapplicable);
}

static json_t *json_of_variant(const Compared *compared, size_t index) {
    const VariantOutput *variant = &compared->variants[index];
    const Shape *shape = &variant->preview.shape;
    json_t *twins = json_array();
    for (size_t i = 0; i < compared->count; i++)
        if (i != index && compared->variants[i].twin == variant->twin)
            twins = json_push(twins, json_string(compared->variants[i].cause->id));
    return json_pack(
        "{ss so sI so so sb so}", "cause", variant->cause->id, "shape", json_of_shape(shape),
        "differing", (json_int_t)variant->differing, "largest_difference",
        shape_equal(shape, &compared->right.shape) ? json_of_number(variant->largest) : json_null(),
        "message", json_of_text(variant->said), "matches_stored", variant->matches_stored,
        "same_as", twins);
}

json_t *json_of_compared(const Compared *compared) {
    json_t *readings = json_array();
    for (size_t i = 0; i < compared->count;) {
        json_t *first = json_of_variant(compared, i++), *variants = json_array();
        while (i < compared->count && !leads_its_cause(compared, i))
            variants = json_push(variants, json_of_variant(compared, i++));
        readings = json_push(readings, json_put(first, "other_variants", variants));
    }
    json_t *document = json_of_subject(&compared->surveyed, &compared->subject);
    document = json_put(document, "readings", readings);
    document =
        json_put(document, "hidden", json_of_texts(compared->hidden.items, compared->hidden.count));
    return json_put(document, "inapplicable",
                    json_of_texts(compared->inapplicable.items, compared->inapplicable.count));
}
