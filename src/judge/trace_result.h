// What a trace shows, in a result.
#ifndef CONVCHECK_JUDGE_TRACE_RESULT_H
#define CONVCHECK_JUDGE_TRACE_RESULT_H

#include "diagnose/trace/differences.h"
#include "judge/result.h"

// For outputs that were compared, unless quantization rounds: lets the stretches vouch for those
// that the whole graph's noise drowns. Refuses a trace of other inputs, and takes back the partings
// of one that may be.
bool trace_reconcile(Scope *scope, const Case *test_case, Located *located, Outputs *outputs);

// Fills in the result's trace, with a diagnosis of each divergence.
bool record_trace(Scope *scope, const Case *test_case, const Located *located, CaseResult *result);

// Gives the verdict of a case that has divergences, or else only a trace to pass by.
void conclude_from_trace(const Graph *graph, const Located *located, Text *message,
                         CaseResult *result);

// For a case without a divergence: whether the inputs leave it open that the sides are the same.
// The result then has its verdict.
bool conclude_left_open(const Graph *graph, const Located *located, Text *message,
                        CaseResult *result);

// In trace_wording.c. Each adds sentences.
void describe_difference(const Difference *difference, Text *text);
void describe_loss(const Graph *graph, const Matched *layer, Text *text);
void describe_unexercised(const Unexercised *unexercised, Text *text);
void describe_doubt(const Graph *graph, const Parting *parting, Text *text);
void describe_hidden(const Graph *graph, const Indices *nodes, Text *text);
void describe_narrowing(const Graph *graph, const Located *located, Text *text);

#endif
