// The grids of numbers in the text report of `laws`.
#ifndef CONVCHECK_COMMANDS_LAWS_FIGURES_H
#define CONVCHECK_COMMANDS_LAWS_FIGURES_H

#include "commands/laws/laws.h"
#include "report/writer.h"

// Whether a tensor of this shape is small enough to draw.
bool can_draw(const Shape *shape);

// Side by side.
bool draw_exhibits(Scope *scope, Writer *writer, int indent, const Exhibit *exhibits, size_t count);

// For each border, a 3x3 grid if there are two axes, else a list.
bool draw_shift_table(Scope *scope, Writer *writer, int indent, const ShiftTable *table, int rank);

#endif
