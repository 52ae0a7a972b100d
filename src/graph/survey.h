// A quick pass over a graph that works out shapes and validates every conv, computing only the
// small values that shapes depend on.
#ifndef CONVCHECK_GRAPH_SURVEY_H
#define CONVCHECK_GRAPH_SURVEY_H

#include "conv/problem.h"
#include "graph/outer_pad.h"

// One valid conv node.
typedef struct {
    int node;
    int x, w, b;         // values; b may be ABSENT
    ConvProblem problem; // shapes only; spec.rank is UNKNOWN if nothing reveals it
    unsigned corners;    // a bit for each WarningId
    unsigned untested;   // a bit for each ConvRule
    bool declared_shape_differs;
    OuterPad outer_pad;
} ConvSite;

typedef struct {
    int node;
    const char *message; // the value and the rule, without the place
} Violation;

typedef struct {
    Tensor *tensors; // for each value, its type and shape as far as they are known
    size_t site_count, violation_count;
    ConvSite *sites; // in the graph's order
    Violation *violations;
    int foreign_conv; // a node that is a convolution of a kind we do not know, or ABSENT
    double work;      // multiply-adds, or their equivalent, in one evaluation
    double peak_bytes;
} Survey;

// Inputs may lack data, or be left out: their declared shapes then serve.
bool graph_survey(Scope *scope, const Graph *graph, const Bindings *inputs, Survey *survey);

// The site of a node, or NULL if it is no valid conv.
const ConvSite *survey_site(const Survey *survey, int node);

// Fails with ERROR_INVALID and the first violation, if there is one.
bool survey_require_valid(Scope *scope, const Graph *graph, const Survey *survey);

// Fails with ERROR_LIMIT if an evaluation would pass the context's limits.
bool survey_require_affordable(Scope *scope, const Graph *graph, const Survey *survey);

#endif
