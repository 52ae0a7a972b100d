// What the mock adapter can do wrong.
#ifndef CONVCHECK_TESTS_ADAPTER_FAULTS_H
#define CONVCHECK_TESTS_ADAPTER_FAULTS_H

#include "graph/survey.h"
#include "mistakes/cause.h"

typedef struct {
    int number; // of the request, from 1
    Graph graph;
    Survey survey;
    Bindings inputs, outputs;
    const char *first_output; // the path to write it to
} Job;

// Strikes after the outputs are computed, and before they are written.
typedef struct {
    const char *name;
    bool (*strike)(Scope *scope, Job *job);
} Fault;

const Fault *fault_find(const char *name);

// Computes the outputs, making that mistake (may be NULL) in every conv that it applies to.
bool evaluate_job(Scope *scope, Job *job, const Cause *cause);

#endif
