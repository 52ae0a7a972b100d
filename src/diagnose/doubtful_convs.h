// Replays of the convs that coverage's estimates leave in doubt.
#ifndef CONVCHECK_DIAGNOSE_DOUBTFUL_CONVS_H
#define CONVCHECK_DIAGNOSE_DOUBTFUL_CONVS_H

#include "diagnose/coverage.h"

bool vouches_for(const ConvCoverage *conv);

// Whether its gradient says that next to nothing of it reaches the outputs.
bool is_hopeless(const ConvCoverage *conv);

// Whether knowing all the noise might settle more convs than replays could.
bool many_are_close(const Coverage *coverage);

// What fails here leaves convs unsettled.
void replay_doubtful(Coverage *coverage);

#endif
