// The report of `explain`.
#ifndef CONVCHECK_COMMANDS_EXPLAIN_SHOW_H
#define CONVCHECK_COMMANDS_EXPLAIN_SHOW_H

#include "commands/explain/explain.h"
#include "report/json_value.h"
#include "report/writer.h"

// Small sums as grids, and large ones in part. `named` tells whether the user picked the node.
bool write_explained(Scope *scope, Writer *writer, const Explained *explained, bool named);

// Every term.
json_t *json_of_explained(const Explained *explained);

#endif
