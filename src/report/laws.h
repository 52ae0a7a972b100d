// The reports of `laws`.
#ifndef CONVCHECK_REPORT_LAWS_H
#define CONVCHECK_REPORT_LAWS_H

#include "report/json_value.h"
#include "report/writer.h"
#include "tasks/laws.h"

// A lone conv is shown in full, unless `brief` is set; otherwise each gets a line.
bool write_case_laws(Scope *scope, Writer *writer, const CaseLaws *laws, bool brief);

json_t *json_of_case_laws(Scope *scope, const CaseLaws *laws);

#endif
