// The JSON report's parts. schemas/report.schema.json describes them.
#ifndef CONVCHECK_REPORT_JSON_H
#define CONVCHECK_REPORT_JSON_H

#include "judge/result.h"
#include "report/json_value.h"

json_t *json_of_case(const CaseResult *result);

#endif
