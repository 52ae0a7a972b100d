// How the reports of `explain` and `compare` introduce their conv.
#ifndef CONVCHECK_COMMANDS_SUBJECT_SHOW_H
#define CONVCHECK_COMMANDS_SUBJECT_SHOW_H

#include "commands/subject.h"
#include "report/json_value.h"
#include "report/writer.h"

// `named` tells whether the user picked the node.
void write_subject(Writer *writer, const SurveyedCase *surveyed, const Subject *subject,
                   bool named);

// {"schema", "path", "name", "node", "op", "seeded", "shape"}
json_t *json_of_subject(const SurveyedCase *surveyed, const Subject *subject);

#endif
