// Blocks of text that can stand side by side: grids of numbers, and panels made of them.
#ifndef CONVCHECK_COMMANDS_PANEL_H
#define CONVCHECK_COMMANDS_PANEL_H

#include "base/text.h"
#include "report/writer.h"

enum { PAGE_WIDTH = 100 };

// `Panel panel = {.scope = scope}`. Holds no text from a user's file. A failure sticks until the
// panel, or one that it became part of, is written.
typedef struct {
    Scope *scope;
    size_t count;
    const char **lines;
    int width;
    bool failed;
} Panel;

void panel_line(Panel *panel, const char *format, ...) PRINTF_LIKE(2, 3);
void panel_gap(Panel *panel);

// Adds `count` cells in rows of `columns`, each column aligned to the right.
void panel_grid(Panel *panel, const Snippet *cells, size_t count, size_t columns);

// Adds the parts side by side, going on below where they would pass `width`.
void panel_flow(Panel *panel, const Panel *parts, size_t count, int gap, int width);

// Colours each word that ends in '*'.
bool panel_write(const Panel *panel, Writer *writer, int indent);

// Whole numbers in full, and others to that many digits.
Snippet number_text(double value, int digits);

#endif
