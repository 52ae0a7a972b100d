// The reports of `laws`.
#ifndef CONVCHECK_COMMANDS_LAWS_SHOW_H
#define CONVCHECK_COMMANDS_LAWS_SHOW_H

#include "commands/laws/laws.h"
#include "report/json_value.h"
#include "report/writer.h"

// A conv that is not shown in full gets a line.
bool write_case_laws(Scope *scope, Writer *writer, const CaseLaws *laws);

json_t *json_of_case_laws(Scope *scope, const CaseLaws *laws);

#endif
