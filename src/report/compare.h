// The report of `compare`.
#ifndef CONVCHECK_REPORT_COMPARE_H
#define CONVCHECK_REPORT_COMPARE_H

#include "report/json_value.h"
#include "report/writer.h"
#include "tasks/compare.h"

// Shows one variant of each cause, or all of those that the task picks.
bool write_compared(Scope *scope, Writer *writer, const CompareTask *task,
                    const Compared *compared);

json_t *json_of_compared(const Compared *compared);

#endif
