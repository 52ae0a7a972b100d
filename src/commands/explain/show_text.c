#include "commands/explain/show.h"
#include "commands/explain/terms.h"
#include "commands/subject_show.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { INDENT = 2, GAP = 6, VALUE_DIGITS = 7 };

// Where an axis's pads come from.
static Snippet pads_origin(const ConvProblem *problem, int i) {
    const ConvSpec *spec = &problem->spec;
    const ConvAxis *axis = &problem->plan.axis[i];
    int64_t extra = spec->output_padding[i];
    Snippet text = {""};
    if (conv_pads_computed(spec)) {
        int64_t total = conv_computed_total(spec, &problem->plan, i);
        snippet_add(&text, "%s asks for %" PRId64 " output%s, a total of %" PRId64,
                    spec->has_output_shape ? "output_shape" : auto_pad_name(spec->auto_pad),
                    axis->out, plural(axis->out), total);
        if (total < 0)
            snippet_add(&text, spec->transposed ? ", so the end grows" : ", which counts as 0");
        else if (total % 2)
            snippet_add(&text, ", the odd one at the %s",
                        spec->auto_pad == AUTO_PAD_SAME_UPPER ? "end" : "beginning");
    } else {
        bool given = spec->pads_begin[i] || spec->pads_end[i];
        snippet_add(&text, given ? "as given" : "none given");
    }
    if (extra)
        snippet_add(&text, "; output_padding takes %" PRId64 " off the end's", extra);
    return text;
}

static void add_axes(Panel *panel, const ConvProblem *problem) {
    static const char *const TITLES[] = {"axis", " input", " kernel", " stride", " dilation"};
    enum { COLUMNS = COUNT_OF(TITLES) + 2 };
    const ConvPlan *plan = &problem->plan;
    Snippet cells[(MAX_SPATIAL + 1) * COLUMNS];
    Panel parts[] = {{.scope = panel->scope}, {.scope = panel->scope}};
    for (size_t column = 0; column < COUNT_OF(TITLES); column++)
        cells[column] = snippet_format("%s", TITLES[column]);
    cells[COLUMNS - 2] = snippet_format(plan->transposed ? "  cropped" : "    pads");
    cells[COLUMNS - 1] = snippet_format(" output");
    panel_gap(&parts[1]);
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        const int64_t numbers[] = {i + 2, axis->in, axis->kernel, axis->stride, axis->dilation};
        Snippet *row = cells + (i + 1) * COLUMNS;
        for (size_t column = 0; column < COUNT_OF(numbers); column++)
            row[column] = snippet_format("%" PRId64, numbers[column]);
        row[COLUMNS - 2] = snippet_format(" %" PRId64 ", %" PRId64, axis->pad_begin, axis->pad_end);
        row[COLUMNS - 1] = snippet_format("%" PRId64, axis->out);
        panel_line(&parts[1], "%s", pads_origin(problem, i).text);
    }
    panel_grid(&parts[0], cells, (size_t)(plan->rank + 1) * COLUMNS, COLUMNS);
    panel_flow(panel, parts, COUNT_OF(parts), 3, INT32_MAX);
}

static Snippet channels_text(int64_t first, int64_t count) {
    if (count == 1)
        return snippet_format("channel %" PRId64, first);
    return snippet_format("channels %" PRId64 "..%" PRId64, first, first + count - 1);
}

static bool meets_padding(const Derivation *derivation) {
    for (size_t i = 0; i < derivation->term_count; i++)
        if (derivation->terms[i].in_padding)
            return true;
    return false;
}

static void write_element(Writer *writer, const Explained *explained) {
    const ConvPlan *plan = &explained->subject.problem.plan;
    const Index *at = &explained->at;
    int64_t inputs = plan->in_channels / plan->groups, outputs = plan->out_channels / plan->groups;
    int64_t group = at->values[1] / outputs;
    writer_styled(writer, STYLE_BOLD, "y%s", ints_text(at->values, (size_t)at->count).text);
    writer_line(writer, "%s%s", explained->why_here ? ", " : "",
                explained->why_here ? explained->why_here : "");
    if (plan->groups > 1)
        writer_line(writer, "  Group %" PRId64 " of %" PRId64 " joins input %s to output %s.",
                    group, plan->groups, channels_text(group * inputs, inputs).text,
                    channels_text(group * outputs, outputs).text);
    else if (inputs > 1)
        writer_line(writer, "  There is one group, so it sums over all %" PRId64 " input channels.",
                    inputs);
    if (explained->subject.problem.deformation.present)
        writer_line(writer, "  Each tap reads X at its place plus its offsets, by linear "
                            "interpolation; off the array X is 0.");
    if (meets_padding(&explained->right) || meets_padding(&explained->wrong))
        writer_line(writer, "  Values in parentheses are padding.");
}

static void add_result(Panel *panel, const Derivation *derivation) {
    Snippet sum = number_text(derivation->sum, VALUE_DIGITS);
    if (derivation->summed && derivation->problem.has_bias)
        panel_line(panel, "%s + bias %s = %s", sum.text,
                   number_text(derivation->bias, VALUE_DIGITS).text,
                   number_text(derivation->sum + derivation->bias, VALUE_DIGITS).text);
    else if (derivation->summed)
        panel_line(panel, "no bias, so the value is %s", sum.text);
    if (!derivation->has_value)
        panel_line(panel, "Y is %s here, and has no such element.",
                   shape_text(&derivation->shape).text);
    else if (derivation->reworked)
        panel_line(panel, "Y is then changed, which leaves %s here",
                   number_text(derivation->value, VALUE_DIGITS).text);
}

static Panel derivation_panel(Scope *scope, const char *title, const Derivation *derivation,
                              int width) {
    Panel panel = {.scope = scope};
    if (title) {
        panel_line(&panel, "%s", title);
        panel_gap(&panel);
    }
    if (derivation->summed)
        panel_terms(&panel, derivation, width);
    add_result(&panel, derivation);
    return panel;
}

static void add_derivations(Panel *page, const Explained *explained) {
    enum { WIDTH = PAGE_WIDTH - INDENT };
    bool two = explained->mistake.count > 0;
    Snippet title = snippet_format("AS %s", mistake_ids_text(&explained->mistake).text);
    Panel panels[2] = {
        derivation_panel(page->scope, two ? "ONNX" : NULL, &explained->right, WIDTH)};
    if (two)
        panels[1] = derivation_panel(page->scope, title.text, &explained->wrong, WIDTH);
    if (two && panels[0].width + GAP + panels[1].width > WIDTH) {
        // Folded grids side by side are easier to compare than whole ones far apart.
        Panel folded[] = {
            derivation_panel(page->scope, "ONNX", &explained->right, (WIDTH - GAP) / 2),
            derivation_panel(page->scope, title.text, &explained->wrong, (WIDTH - GAP) / 2)};
        if (folded[0].width + GAP + folded[1].width <= WIDTH) {
            panels[0] = folded[0];
            panels[1] = folded[1];
        }
    }
    panel_flow(page, panels, 1 + two, GAP, WIDTH);
}

static void write_value(Writer *writer, const char *label, const Derivation *derivation,
                        const Explained *explained, int width) {
    if (!derivation->has_value)
        return;
    writer_add(writer, "  %-*s  ", width, label);
    writer_styled(writer, STYLE_BOLD, "%s", number_text(derivation->value, VALUE_DIGITS).text);
    if (derivation->agrees)
        writer_styled(writer, STYLE_GOOD, "  (agrees with the expected value)");
    else if (explained->has_stored && isfinite(explained->stored - derivation->value) &&
             explained->stored != derivation->value)
        writer_styled(writer, STYLE_BAD, "  (the expected value is %s %s)",
                      number_text(fabs(explained->stored - derivation->value), 3).text,
                      explained->stored > derivation->value ? "higher" : "lower");
    writer_end_line(writer);
}

static void write_values(Writer *writer, const Explained *explained) {
    const Tensor *stored = explained->subject.stored;
    Snippet label = snippet_format("as %s", mistake_ids_text(&explained->mistake).text);
    int width = (int)max_i64((int64_t)strlen(label.text), sizeof "the model gives" - 1);
    if (!stored && !explained->mistake.count)
        return;
    writer_end_line(writer);
    write_value(writer, "the model gives", &explained->right, explained, width);
    write_value(writer, label.text, &explained->wrong, explained, width);
    if (explained->has_stored)
        writer_line(writer, "  %-*s  %s", width, "expected",
                    number_text(explained->stored, VALUE_DIGITS).text);
    if (stored && !shape_equal(&stored->shape, &explained->right.shape))
        writer_line(writer, "  The expected output has the shape %s, not %s.",
                    shape_text(&stored->shape).text, shape_text(&explained->right.shape).text);
}

static bool write_mistake(Scope *scope, Writer *writer, const Explained *explained) {
    const char *text = text_format(
        scope, "%s computes it with %s.%s", mistake_ids_text(&explained->mistake).text,
        explained->said, explained->diagnosed ? " That reproduces every expected value." : "");
    if (!text)
        return false;
    writer_paragraph(writer, INDENT, text);
    return true;
}

bool write_explained(Scope *scope, Writer *writer, const Explained *explained, bool named) {
    const Subject *subject = &explained->subject;
    Panel axes = {.scope = scope}, page = {.scope = scope};
    add_axes(&axes, &subject->problem);
    add_derivations(&page, explained);
    write_subject(writer, &explained->surveyed, subject, named || explained->diagnosed);
    if (explained->with_outer_pad)
        writer_line(writer, "  The node %s before it counts as its padding.",
                    explained->surveyed.test_case.graph->nodes[subject->site->outer_pad.node].name);
    writer_end_line(writer);
    if (!panel_write(&axes, writer, INDENT))
        return false;
    writer_end_line(writer);
    write_element(writer, explained);
    if (explained->mistake.count && !write_mistake(scope, writer, explained))
        return false;
    writer_end_line(writer);
    if (!panel_write(&page, writer, INDENT))
        return false;
    write_values(writer, explained);
    return true;
}
