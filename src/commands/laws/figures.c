#include "commands/laws/figures.h"

#include "commands/panel.h"
#include "mistakes/rule.h"

enum { MOST_LINES = 12, MOST_COLUMNS = 12, DIGITS = 3, GAP = 4 };

static int64_t size_from_end(const Shape *shape, int position) {
    return shape->rank < position ? 1 : shape->dim[shape->rank - position];
}

bool can_draw(const Shape *shape) {
    int64_t columns = size_from_end(shape, 1);
    return columns && columns <= MOST_COLUMNS && shape_count(shape) / columns <= MOST_LINES;
}

// Planes stand one below the other.
static Panel tensor_panel(Scope *scope, const Exhibit *exhibit) {
    const Tensor *tensor = &exhibit->tensor;
    size_t count = tensor_count(tensor), columns = (size_t)size_from_end(&tensor->shape, 1);
    size_t rows = (size_t)size_from_end(&tensor->shape, 2);
    Snippet *cells = scope_alloc_raw(scope, count, sizeof *cells);
    for (size_t i = 0; cells && i < count; i++)
        cells[i] = number_text(tensor_at(tensor, i), DIGITS);
    Panel grid = {.scope = scope}, panel = grid;
    panel_grid(&grid, cells, count, columns);
    panel.failed = grid.failed;
    panel_line(&panel, "%s", exhibit->label);
    for (size_t i = 0; i < grid.count; i++) {
        if (i && i % rows == 0)
            panel_gap(&panel);
        panel_line(&panel, "%s", grid.lines[i]);
    }
    return panel;
}

static bool draw_parts(Scope *scope, Writer *writer, int indent, const Panel *parts, size_t count) {
    Panel all = {.scope = scope};
    panel_gap(&all);
    panel_flow(&all, parts, count, GAP, PAGE_WIDTH - indent);
    panel_gap(&all);
    return panel_write(&all, writer, indent);
}

bool draw_exhibits(Scope *scope, Writer *writer, int indent, const Exhibit *exhibits,
                   size_t count) {
    Panel *parts = scope_alloc(scope, count, sizeof *parts);
    for (size_t i = 0; parts && i < count; i++)
        parts[i] = tensor_panel(scope, &exhibits[i]);
    return parts && draw_parts(scope, writer, indent, parts, count);
}

// The table's first nine rows are those of the grid.
static Panel border_grid(Scope *scope, const ShiftTable *table, int border) {
    enum { SHIFTS = 3, SIDE = SHIFTS + 1 }; // -1, 0 and 1, and the labels
    Snippet cells[SIDE * SIDE] = {{"v"}};
    for (int row = 0; row < SHIFTS; row++) {
        Snippet *line = cells + (ptrdiff_t)(row + 1) * SIDE;
        cells[row + 1] = snippet_format("%d", row - 1);
        line[0] = snippet_format("%d:", row - 1);
        for (int column = 0; column < SHIFTS; column++)
            line[column + 1] =
                number_text(table->rows[row * SHIFTS + column].error[border], DIGITS);
    }
    Panel panel = {.scope = scope};
    panel_line(&panel, "%s border", table->padded ? border_name((Border)border) : "any");
    panel_grid(&panel, cells, COUNT_OF(cells), SIDE);
    return panel;
}

static Panel shift_list(Scope *scope, const ShiftTable *table, int rank, size_t borders) {
    size_t columns = 1 + borders, count = (table->count + 1) * columns;
    Snippet *cells = scope_alloc_raw(scope, count, sizeof *cells), *cell = cells;
    if (cells) {
        *cell++ = snippet_format("v");
        for (size_t border = 0; border < borders; border++)
            *cell++ =
                snippet_format(" %s", table->padded ? border_name((Border)border) : "any border");
    }
    for (size_t i = 0; cells && i < table->count; i++) {
        *cell++ = ints_text(table->rows[i].input, (size_t)rank);
        for (size_t border = 0; border < borders; border++)
            *cell++ = number_text(table->rows[i].error[border], DIGITS);
    }
    Panel panel = {.scope = scope};
    panel_grid(&panel, cells, count, columns);
    return panel;
}

bool draw_shift_table(Scope *scope, Writer *writer, int indent, const ShiftTable *table, int rank) {
    size_t borders = table->padded ? BORDER_COUNT : 1;
    Panel parts[BORDER_COUNT];
    if (rank != 2) {
        parts[0] = shift_list(scope, table, rank, borders);
        return draw_parts(scope, writer, indent, parts, 1);
    }
    for (size_t border = 0; border < borders; border++)
        parts[border] = border_grid(scope, table, (int)border);
    return draw_parts(scope, writer, indent, parts, borders);
}
