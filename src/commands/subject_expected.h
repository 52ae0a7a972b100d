// Holding a case, or one conv of it, against what is expected, as `check` does.
#ifndef CONVCHECK_COMMANDS_SUBJECT_EXPECTED_H
#define CONVCHECK_COMMANDS_SUBJECT_EXPECTED_H

#include "commands/subject.h"
#include "diagnose/baseline.h"

// Evaluates and compares. The case and the options must outlast the baseline.
bool subject_baseline(Scope *scope, const SurveyedCase *surveyed, const JudgeOptions *options,
                      Baseline *baseline);

// How the subject's own output compares, under a mistake that may have no variants. Where the
// shapes differ, `compared` is false.
bool subject_compare(Scope *scope, const Baseline *baseline, const Subject *subject,
                     const Mistake *mistake, bool *compared, Comparison *comparison);

typedef struct {
    bool differs; // the model as it is does, from the expected outputs
    bool found;   // a mistake with the causes asked for reproduces them
    Mistake mistake;
    Precision precision; // the arithmetic within which it does
    const char *doubt;   // optional: why the data does not establish it
    Mistake other;       // unless found: what reproduces them instead, if anything does
    int node;            // the one that was named, or ABSENT
    // For a conv's causes: the named conv, else the first that the mistake reaches, else the usual
    // one.
    const ConvSite *site;
} Diagnosed;

// Looks for a mistake with just these causes; in that node, if one is named. `baseline` is NULL if
// nothing is expected. Without `rivals` it is quicker, but no other cause casts a doubt.
bool subject_diagnose(Scope *scope, const SurveyedCase *surveyed, const Baseline *baseline,
                      const Mistake *causes, const char *node, bool rivals, Diagnosed *diagnosed);

#endif
