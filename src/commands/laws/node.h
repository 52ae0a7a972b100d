// The laws of one conv of a case.
#ifndef CONVCHECK_COMMANDS_LAWS_NODE_H
#define CONVCHECK_COMMANDS_LAWS_NODE_H

#include "commands/case_part.h"
#include "commands/laws/laws.h"

// `runtime` is NULL for the reference. The figures are the table of shifts and the examples. A law
// that cannot be tried is no failure.
bool examine_node(Scope *scope, PartMaker *maker, const ConvSite *site, Adapter *runtime,
                  bool with_figures, NodeLaws *node);

#endif
