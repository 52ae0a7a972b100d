// The `compare` command: one conv under each variant of each cause.
#ifndef CONVCHECK_COMMANDS_COMPARE_COMPARE_H
#define CONVCHECK_COMMANDS_COMPARE_COMPARE_H

#include "commands/subject_expected.h"
#include "mistakes/effect.h"

typedef struct {
    SubjectChoice choice;
    Strings causes; // none: every convention
    JudgeOptions judge;
} CompareTask;

enum { PREVIEW_PLANES = 4, PREVIEW_ROWS = 8, PREVIEW_COLUMNS = 10 };

// The top left corner of an output's first planes. A plane spans the last two axes, or the
// channels and the one spatial axis.
typedef struct {
    Shape shape; // of the whole output
    int planes, rows, columns;
    double values[PREVIEW_PLANES][PREVIEW_ROWS][PREVIEW_COLUMNS];
    bool differs[PREVIEW_PLANES][PREVIEW_ROWS][PREVIEW_COLUMNS]; // from the right output there
} Preview;

// One variant of a cause, whose output is not the right one.
typedef struct {
    const Cause *cause;
    const char *said;
    int64_t differing; // every element, if the shape is another
    double largest;    // difference; only if the shape is the same
    bool matches_stored;
    Fingerprint fingerprint;
    size_t twin; // the first variant that gives this output; its own index if none does
    Preview preview;
} VariantOutput;

typedef struct {
    SurveyedCase surveyed;
    Subject subject;
    Preview right, stored; // the latter only if the subject has one
    bool right_matches_stored;
    // By cause. Within one, the variant that matches the stored output comes first.
    size_t count;
    VariantOutput *variants;
    Strings hidden;       // causes that apply, but give the right output on this data
    Strings inapplicable; // among those that were asked for
} Compared;

bool task_compare(Scope *scope, const CompareTask *task, Compared *compared);

#endif
