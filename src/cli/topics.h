// Help on causes, warnings, findings and verdicts, from their tables.
#ifndef CONVCHECK_CLI_TOPICS_H
#define CONVCHECK_CLI_TOPICS_H

#include "conv/warnings.h"
#include "mistakes/cause.h"
#include "report/glossary.h"
#include "report/json_value.h"
#include "report/writer.h"

void topic_cause(Writer *writer, const Cause *cause);
void topic_warning(Writer *writer, const Warning *warning);
void topic_entry(Writer *writer, const GlossaryEntry *entry);
void topic_verdicts(Writer *writer);
void topic_findings(Writer *writer);
void topic_causes(Writer *writer);
void topic_warnings(Writer *writer);

// docs/causes.md: every cause and every warning.
void topic_markdown(Writer *writer);

json_t *json_of_entry(const GlossaryEntry *entry);
json_t *json_of_cause(const Cause *cause);
json_t *json_of_warning(const Warning *warning);

#endif
