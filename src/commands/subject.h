// One conv of a case with values for its operands: what explain, compare and laws work on.
#ifndef CONVCHECK_COMMANDS_SUBJECT_H
#define CONVCHECK_COMMANDS_SUBJECT_H

#include "formats/cases/source.h"
#include "graph/survey.h"

typedef struct {
    const char *path;
    const char *case_name, *node; // optional
    DataOptions data;
} SubjectChoice;

// A case whose nodes are all valid.
typedef struct {
    Case test_case;
    Survey survey;
} SurveyedCase;

typedef struct {
    const ConvSite *site;
    const Node *node;
    ConvProblem problem;  // with data, dequantized
    const Tensor *stored; // the conv's own stored output, in any shape; or NULL
    // Operands that the case has no values for hold seeded small integers instead.
    bool seeded_x, seeded_w, seeded_b;
    bool sizes_chosen; // X has a size that the model leaves open, so a small one was taken
} Subject;

// Surveys its case, and fails if a node is invalid.
bool case_survey(Scope *scope, SurveyedCase *surveyed);

bool subject_open_case(Scope *scope, const SubjectChoice *choice, SurveyedCase *surveyed);

// The conv that has this name, or whose output has. Without a name: the first conv whose output is
// stored, else the first. The error lists the convs, or says that the name is ambiguous.
bool subject_find_site(Scope *scope, const SurveyedCase *surveyed, const char *name,
                       const ConvSite **site);

// Evaluates what the operands depend on, as far as the case has data for that. `with_outer_pad` is
// as for site_problem.
bool subject_of_site(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                     bool with_outer_pad, Subject *subject);

// The node's inputs as its operator takes them, so still quantized; seeded like the problem's.
// Fills in all of the subject but its problem.
bool subject_operands(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                      Subject *subject, Bindings *given);

// Fails with ERROR_LIMIT if computing the whole output would pass the limit on work.
bool subject_require_affordable(Scope *scope, const Subject *subject);

// "X holds seeded values, ...": a sentence without its full stop; empty if nothing is seeded.
Snippet subject_seeding_text(const Subject *subject);

#endif
