// The report of `fix`.
#ifndef CONVCHECK_REPORT_FIX_H
#define CONVCHECK_REPORT_FIX_H

#include "report/json_value.h"
#include "report/writer.h"
#include "tasks/fix/fix.h"

void write_fixed(Writer *writer, const Fixed *fixed);
json_t *json_of_fixed(const Fixed *fixed);

#endif
