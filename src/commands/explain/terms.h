// The terms of one element, laid out for reading.
#ifndef CONVCHECK_COMMANDS_EXPLAIN_TERMS_H
#define CONVCHECK_COMMANDS_EXPLAIN_TERMS_H

#include "commands/explain/explain.h"
#include "commands/panel.h"

// A Conv's windows as grids, and other terms as a list; many channels only by their sums.
void panel_terms(Panel *panel, const Derivation *derivation, int width);

#endif
