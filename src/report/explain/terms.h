// The terms of one element, laid out for reading.
#ifndef CONVCHECK_REPORT_EXPLAIN_TERMS_H
#define CONVCHECK_REPORT_EXPLAIN_TERMS_H

#include "report/panel.h"
#include "tasks/explain.h"

// A Conv's windows as grids, and other terms as a list; many channels only by their sums.
void panel_terms(Panel *panel, const Derivation *derivation, int width);

#endif
