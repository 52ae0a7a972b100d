// How the reports of `explain` and `compare` introduce their conv.
#ifndef CONVCHECK_REPORT_SUBJECT_H
#define CONVCHECK_REPORT_SUBJECT_H

#include "report/json_value.h"
#include "report/writer.h"
#include "tasks/subject.h"

// `named` tells whether the user picked the node.
void write_subject(Writer *writer, const SurveyedCase *surveyed, const Subject *subject,
                   bool named);

// {"schema", "path", "name", "node", "op", "seeded", "shape"}
json_t *json_of_subject(const SurveyedCase *surveyed, const Subject *subject);

#endif
