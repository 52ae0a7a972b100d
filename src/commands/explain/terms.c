#include "commands/explain/terms.h"

#include <inttypes.h>

enum { GRID_DIGITS = 4, SUM_DIGITS = 6 };
enum { MOST_GRID_TAPS = 125, MOST_GRID_COLUMNS = 11, MOST_GRIDS = 4, TAPS_IN_ALL_GRIDS = 64 };
enum { MOST_LISTED = 36, LISTED_IN_PART = 12, FIRST_SUMS = 6, LAST_SUMS = 2 };

typedef enum { FIELD_X, FIELD_W, FIELD_PRODUCT, FIELD_SUM, FIELD_COUNT } Field;

static Snippet field_text(const Term *term, Field field) {
    const double values[] = {term->x, term->w, term->product, term->sum};
    Snippet number = number_text(values[field], GRID_DIGITS);
    return field == FIELD_X && term->in_padding ? snippet_format("(%s)", number.text) : number;
}

// "x[0,2,-1..1,0..4 by 2]", from a channel's first and last term.
static Snippet window_text(const ConvPlan *plan, const Term *first, const Term *last) {
    const int64_t *from = first->read.x_index, *to = last->read.x_index;
    Snippet text = snippet_format("x[%" PRId64 ",%" PRId64, from[0], from[1]);
    for (int i = 0; i < plan->rank; i++) {
        snippet_add(&text, ",%" PRId64, from[i + 2]);
        if (to[i + 2] != from[i + 2])
            snippet_add(&text, "..%" PRId64, to[i + 2]);
        if (to[i + 2] != from[i + 2] && plan->axis[i].dilation > 1)
            snippet_add(&text, " by %" PRId64, plan->axis[i].dilation);
    }
    snippet_add(&text, "]");
    return text;
}

// Planes of a kernel with more than two axes are set apart by an empty row.
static Panel field_grid(Scope *scope, const ConvPlan *plan, const Term *terms, size_t taps,
                        Field field) {
    static const char *const TITLES[] = {"window", "kernel", "products", "running sum"};
    static const char *const SIGNS[] = {"", "×  ", "=  ", "→  "};
    size_t columns = (size_t)plan->axis[plan->rank - 1].kernel;
    size_t plane = plan->rank > 1 ? columns * (size_t)plan->axis[plan->rank - 2].kernel : taps;
    size_t count = taps + (taps / plane - 1) * columns;
    Snippet *cells = scope_alloc(scope, count, sizeof *cells);
    for (size_t i = 0; cells && i < taps; i++)
        cells[i + i / plane * columns] = field_text(&terms[i], field);
    Panel numbers = {.scope = scope}, grid = {.scope = scope};
    panel_grid(&numbers, cells, count, columns);
    int indent = field == FIELD_X ? 0 : 3;
    panel_line(&grid, "%*s%s", indent, "", TITLES[field]);
    for (size_t row = 0; row < numbers.count; row++)
        if (row == (numbers.count - 1) / 2)
            panel_line(&grid, "%s%s", SIGNS[field], numbers.lines[row]);
        else
            panel_line(&grid, "%*s%s", indent, "", numbers.lines[row]);
    grid.failed |= numbers.failed;
    return grid;
}

static void add_grids(Panel *panel, const ConvPlan *plan, const Term *terms, size_t taps,
                      int width) {
    Panel grids[FIELD_COUNT];
    int needed = 0;
    for (Field field = FIELD_X; field < FIELD_COUNT; field++) {
        grids[field] = field_grid(panel->scope, plan, terms, taps, field);
        needed += grids[field].width + 2;
    }
    panel_line(panel, "%s × w[%" PRId64 ",%" PRId64 "]",
               window_text(plan, terms, &terms[taps - 1]).text, terms->read.w_index[0],
               terms->read.w_index[1]);
    if (needed - 2 <= width) {
        panel_flow(panel, grids, FIELD_COUNT, 2, width);
    } else {
        panel_flow(panel, grids, 2, 2, width);
        panel_gap(panel);
        panel_flow(panel, grids + 2, 2, 2, width);
    }
    panel_gap(panel);
}

// "0.5 × x[0,2,1.25,-0.5]"
static Snippet moved_text(const ConvProblem *problem, const Term *term) {
    Snippet text = {""};
    if (problem->deformation.has_mask)
        snippet_add(&text, "%s × ", number_text(term->moved.mask, GRID_DIGITS).text);
    snippet_add(&text, "x[%" PRId64 ",%" PRId64, term->read.x_index[0], term->read.x_index[1]);
    for (int i = 0; i < problem->plan.rank; i++)
        snippet_add(&text, ",%s", number_text(term->moved.position[i], GRID_DIGITS).text);
    snippet_add(&text, "]");
    return text;
}

static void add_list(Panel *panel, const Derivation *derivation, size_t count, bool with_sums) {
    enum { COLUMNS = 10 };
    const ConvProblem *problem = &derivation->problem;
    size_t rank = (size_t)problem->plan.rank + 2;
    Snippet *cells = scope_alloc(panel->scope, count * COLUMNS, sizeof *cells);
    for (size_t i = 0; cells && i < count; i++) {
        const Term *term = &derivation->terms[i];
        Snippet *row = cells + i * COLUMNS;
        row[0] = problem->deformation.present ? moved_text(problem, term)
                 : term->in_padding           ? snippet_format("padding")
                                    : snippet_format("x%s", ints_text(term->x_index, rank).text);
        row[1] = snippet_format("× w%s", ints_text(term->w_index, rank).text);
        row[3] = field_text(term, FIELD_X);
        row[4] = snippet_format("×");
        row[5] = field_text(term, FIELD_W);
        row[6] = snippet_format("=");
        row[7] = field_text(term, FIELD_PRODUCT);
        if (with_sums) {
            row[8] = snippet_format(" sum");
            row[9] = field_text(term, FIELD_SUM);
        }
    }
    panel_grid(panel, cells, count * COLUMNS, COLUMNS);
}

static void add_channel_sums(Panel *panel, const Term *terms, size_t channels, size_t taps) {
    enum { COLUMNS = 3 };
    Snippet cells[(FIRST_SUMS + LAST_SUMS + 2) * COLUMNS] = {
        {"input channel"}, {"  its sum"}, {"  running sum"}};
    Snippet *row = cells + COLUMNS;
    for (size_t channel = 0; channel < channels; channel++, row += COLUMNS) {
        if (channel == FIRST_SUMS && channels > FIRST_SUMS + LAST_SUMS + 1) {
            row[0] = snippet_format("%zu more", channels - FIRST_SUMS - LAST_SUMS);
            channel = channels - LAST_SUMS - 1;
            continue;
        }
        const Term *own = terms + channel * taps;
        double sum = 0;
        for (size_t i = 0; i < taps; i++)
            sum += own[i].product;
        row[0] = snippet_format("%" PRId64, own->read.x_index[1]);
        row[1] = snippet_format("  %s", number_text(sum, SUM_DIGITS).text);
        row[2] = snippet_format("  %s", number_text(own[taps - 1].sum, SUM_DIGITS).text);
    }
    panel_grid(panel, cells, (size_t)(row - cells), COLUMNS);
    panel_gap(panel);
}

// Gives the number of terms that it showed.
static size_t add_details(Panel *panel, const Derivation *derivation, size_t taps, int width) {
    const ConvPlan *plan = &derivation->problem.plan;
    size_t count = derivation->term_count;
    if (plan->transposed || derivation->problem.deformation.present || taps == 1 ||
        taps > MOST_GRID_TAPS || plan->axis[plan->rank - 1].kernel > MOST_GRID_COLUMNS) {
        size_t shown = count <= MOST_LISTED ? count : LISTED_IN_PART;
        add_list(panel, derivation, shown, width > PAGE_WIDTH / 2);
        panel_gap(panel);
        return shown;
    }
    size_t shown = count <= MOST_GRIDS * taps && count <= TAPS_IN_ALL_GRIDS ? count : taps;
    for (size_t first = 0; first < shown; first += taps)
        add_grids(panel, plan, derivation->terms + first, taps, width);
    return shown;
}

void panel_terms(Panel *panel, const Derivation *derivation, int width) {
    const ConvPlan *plan = &derivation->problem.plan;
    size_t count = derivation->term_count, channels = (size_t)(plan->in_channels / plan->groups);
    if (!count) {
        panel_line(panel, "No window reaches this element.");
        return;
    }
    size_t taps = count / channels;
    if (plan->transposed && taps == 1)
        panel_line(panel, "One window reaches this element:");
    else if (plan->transposed)
        panel_line(panel, "%zu windows overlap here%s:", taps, channels > 1 ? ", per channel" : "");
    size_t shown = add_details(panel, derivation, taps, width);
    if (shown == count)
        return;
    panel_line(panel, "and %zu more terms (--format json has all)", count - shown);
    panel_gap(panel);
    if (channels > 1)
        add_channel_sums(panel, derivation->terms, channels, taps);
}
