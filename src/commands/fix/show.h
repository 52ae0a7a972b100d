// The report of `fix`.
#ifndef CONVCHECK_COMMANDS_FIX_SHOW_H
#define CONVCHECK_COMMANDS_FIX_SHOW_H

#include "commands/fix/fix.h"
#include "report/json_value.h"
#include "report/writer.h"

void write_fixed(Writer *writer, const Fixed *fixed);
json_t *json_of_fixed(const Fixed *fixed);

#endif
