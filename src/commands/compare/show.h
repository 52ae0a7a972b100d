// The report of `compare`.
#ifndef CONVCHECK_COMMANDS_COMPARE_SHOW_H
#define CONVCHECK_COMMANDS_COMPARE_SHOW_H

#include "commands/compare/compare.h"
#include "report/json_value.h"
#include "report/writer.h"

// Shows one variant of each cause, or all of those that the task picks.
bool write_compared(Scope *scope, Writer *writer, const CompareTask *task,
                    const Compared *compared);

json_t *json_of_compared(const Compared *compared);

#endif
