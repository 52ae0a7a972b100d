// Says what a pass vouches for, and what it does not.
#ifndef CONVCHECK_JUDGE_COVERAGE_FINDINGS_H
#define CONVCHECK_JUDGE_COVERAGE_FINDINGS_H

#include "diagnose/blind_spots.h"
#include "judge/findings.h"

// Fills in the result's coverage, and warns once for each reason that leaves convs out.
// A worked case gets no warning, since it says itself what it tests.
bool report_coverage(Findings *findings, const Coverage *coverage, bool worked);

// Fills in the result's coverage from the options' precedent.
bool report_precedent(Findings *findings);

// Adds a sentence on why no conv is vouched for.
void describe_uncovered(const Coverage *coverage, Text *text);

bool report_blind_spots(Findings *findings, const BlindPlaces *places);

#endif
