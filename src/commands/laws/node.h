// The laws of one conv of a case.
#ifndef CONVCHECK_COMMANDS_LAWS_NODE_H
#define CONVCHECK_COMMANDS_LAWS_NODE_H

#include "commands/laws/laws.h"

// As subject_of_site, but without evaluating the network before the node: X is seeded unless the
// case gives it.
bool gather_subject(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                    bool with_outer_pad, Subject *subject);

// `runtime` is NULL for the reference. A law that cannot be tried is no failure.
bool examine_node(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                  Adapter *runtime, NodeLaws *node);

#endif
