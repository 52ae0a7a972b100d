#include "commands/laws/figures.h"
#include "commands/laws/show.h"
#include "report/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// A law's name and answer take up the margin.
enum { MARGIN = 25, LAW_INDENT = 4, LAW_WIDTH = 11 };
enum { INDICES_SHOWN = 8, ELEMENTS_SHOWN = 4, WIDEST_NAME = 48 };

static void write_answer(Writer *writer, const Law *law, int width) {
    static const char *const WORDS[] = {
        [HOLDS_UNDECIDED] = "undecided", [HOLDS_YES] = "holds", [HOLDS_NO] = "fails"};
    Style style = law->broken               ? STYLE_BAD
                  : law->unchecked          ? STYLE_WARN
                  : law->holds == HOLDS_YES ? STYLE_GOOD
                                            : STYLE_PLAIN;
    writer_styled(writer, style, "%-*s", width, law->broken ? "BROKEN" : WORDS[law->holds]);
}

static void write_law_line(Writer *writer, LawId id, const Law *law) {
    writer_add(writer, "%*s%-*s", LAW_INDENT, "", LAW_WIDTH, law_name(id));
    write_answer(writer, law, MARGIN - LAW_INDENT - LAW_WIDTH);
    Snippet measured = snippet_format("%s (residual %.2g)", law->message, law->residual);
    writer_wrapped(writer, MARGIN, isnan(law->residual) ? law->message : measured.text);
}

static Snippet axis_name(int axis, int rank, size_t count) {
    const char *s = plural((int64_t)count);
    if (axis == 1)
        return snippet_format("channel%s", s);
    if (rank == 4)
        return snippet_format("%s%s", axis == 2 ? "row" : "column", s);
    return rank == 3 ? snippet_format("position%s", s) : snippet_format("axis %d at", axis);
}

static void write_unseen(Writer *writer, const NodeLaws *node) {
    Snippet said = {""};
    for (int axis = 1; axis < node->x.rank; axis++) {
        const UnseenIndices *indices = &node->unseen.along[axis];
        if (indices->count)
            snippet_add(&said, "%s %s", *said.text ? ";" : "No output sees",
                        axis_name(axis, node->x.rank, indices->count).text);
        for (size_t i = 0; i < indices->count && i < INDICES_SHOWN; i++)
            snippet_add(&said, "%s %" PRId64, i ? "," : "", indices->items[i]);
        if (indices->count > INDICES_SHOWN)
            snippet_add(&said, " and %zu more", indices->count - INDICES_SHOWN);
    }
    if (*said.text)
        writer_paragraph(writer, MARGIN, snippet_format("%s.", said.text).text);
}

static void list_witness(Writer *writer, const Witness *witness) {
    Snippet said = snippet_format("The witness is zero%s", witness->count ? " but for" : "");
    for (size_t i = 0; i < witness->count && i < ELEMENTS_SHOWN; i++) {
        int64_t at[MAX_RANK];
        shape_index(&witness->shape, witness->offsets[i], at);
        snippet_add(&said, "%s X%s = %.4g", i ? "," : "",
                    ints_text(at, (size_t)witness->shape.rank).text, witness->values[i]);
    }
    if (witness->count > ELEMENTS_SHOWN)
        snippet_add(&said, " and %zu more (--format json lists them)",
                    witness->count - ELEMENTS_SHOWN);
    writer_paragraph(writer, MARGIN, snippet_format("%s.", said.text).text);
}

// The witness, then the worked example.
static bool write_figures(Scope *scope, Writer *writer, const Law *law) {
    Exhibit *all = scope_alloc(scope, law->exhibit_count + 1, sizeof *all);
    size_t count = 0;
    if (!all)
        return false;
    if (law->witness.present && can_draw(&law->witness.shape)) {
        all[0].label = "witness";
        if (!witness_tensor(scope, &law->witness, &all[count++].tensor))
            return false;
    } else if (law->witness.present) {
        list_witness(writer, &law->witness);
    }
    bool drawable = true;
    for (size_t i = 0; i < law->exhibit_count; i++)
        drawable &= can_draw(&law->exhibits[i].tensor.shape);
    for (size_t i = 0; drawable && i < law->exhibit_count; i++)
        all[count++] = law->exhibits[i];
    return !count || draw_exhibits(scope, writer, MARGIN, all, count);
}

static bool write_law(Scope *scope, Writer *writer, const NodeLaws *node, LawId id) {
    const Law *law = &node->laws[id];
    write_law_line(writer, id, law);
    if (id == LAW_INJECTIVE && law->holds == HOLDS_NO && !law->broken) {
        write_unseen(writer, node);
        writer_paragraph(writer, MARGIN,
                         snippet_format("T maps %s to zero, and so does T*T: %s does not undo "
                                        "this %s.",
                                        law->witness.present ? "the witness" : "a non-zero X",
                                        node->spec.transposed ? "Conv" : "ConvTranspose",
                                        node->spec.transposed ? "ConvTranspose" : "Conv")
                             .text);
    }
    if (!write_figures(scope, writer, law))
        return false;
    if (id != LAW_SHIFT || !node->shifts.count)
        return true;
    writer_paragraph(writer, MARGIN,
                     snippet_format("e(v) = max |T(shift X) - shift(TX)|, for a shift by v%s, "
                                    "on %s:",
                                    node->spec.rank == 2 ? " (down, across)" : "",
                                    node->shifts.input)
                         .text);
    return draw_shift_table(scope, writer, MARGIN, &node->shifts, node->spec.rank);
}

static void write_note(Writer *writer, const char *note) {
    writer_styled(writer, STYLE_DIM, "    note: ");
    writer_wrapped(writer, (int)strlen("    note: "), note);
}

static bool write_node(Scope *scope, Writer *writer, const NodeLaws *node) {
    Snippet attributes = conv_spec_text(&node->spec);
    writer_styled(writer, STYLE_BOLD, "  %s", node->name);
    writer_line(writer, ": %s, X %s, W %s, Y %s%s%s", node->op, shape_text(&node->x).text,
                shape_text(&node->w).text, shape_text(&node->y).text, *attributes.text ? ", " : "",
                attributes.text);
    for (size_t i = 0; i < node->notes.count; i++)
        write_note(writer, node->notes.items[i]);
    if (node->checkerboard)
        write_note(writer, node->checkerboard);
    for (int id = 0; id < LAW_COUNT; id++)
        if (!write_law(scope, writer, node, (LawId)id))
            return false;
    return true;
}

static void write_row(Writer *writer, const NodeLaws *node, int width) {
    double residual = NAN;
    writer_add(writer, "  %-*s  ", width, node->name);
    for (int id = 0; id < LAW_COUNT; id++) {
        const Law *law = &node->laws[id];
        write_answer(writer, law, (int)strlen("undecided "));
        residual = fmax(residual, law->residual);
    }
    writer_line(writer, isnan(residual) ? "-" : "%.2g", residual);
    const char *previous = "";
    for (int id = 0; id < LAW_COUNT; id++) {
        const Law *law = &node->laws[id];
        if ((law->broken || law->unchecked) && !text_equal(law->message, previous)) {
            write_law_line(writer, (LawId)id, law);
            previous = law->message;
        }
    }
    if (node->checkerboard)
        write_note(writer, node->checkerboard);
}

static void write_table(Writer *writer, const CaseLaws *laws) {
    int width = (int)strlen("node");
    for (size_t i = 0; i < laws->node_count; i++)
        width = (int)max_i64(width, min_i64((int64_t)strlen(laws->nodes[i].name), WIDEST_NAME));
    writer_styled(writer, STYLE_DIM, "  %-*s  ", width, "node");
    for (int id = 0; id < LAW_COUNT; id++)
        writer_styled(writer, STYLE_DIM, "%-10s", law_name((LawId)id));
    writer_styled(writer, STYLE_DIM, "residual");
    writer_end_line(writer);
    for (size_t i = 0; i < laws->node_count; i++)
        write_row(writer, &laws->nodes[i], width);
    if (laws->node_count > 1)
        writer_line(writer,
                    "  --node NAME gives the reasons, the witness and the table of shifts.");
}

bool write_case_laws(Scope *scope, Writer *writer, const CaseLaws *laws) {
    if (!text_report_case(scope, writer, &laws->result, &(ReportOptions){0}))
        return false;
    if (laws->node_count == 1 && laws->in_full)
        return write_node(scope, writer, &laws->nodes[0]);
    if (laws->node_count)
        write_table(writer, laws);
    return true;
}
