// The `run` command: writes a model's inputs and reference outputs as a data set.
#ifndef CONVCHECK_COMMANDS_RUN_RUN_H
#define CONVCHECK_COMMANDS_RUN_RUN_H

#include "formats/cases/source.h"
#include "graph/survey.h"

typedef struct {
    const char *path;
    const char *case_name; // optional; by default a model's first data set
    const char *folder;
    DataOptions data;
    bool random;
    uint64_t seed;
    bool npy, float64, every_conv, trace, force;
} RunTask;

typedef struct {
    const char *path, *name;
    DType type;
    Shape shape;
} WrittenTensor;

typedef struct {
    size_t count;
    WrittenTensor *items;
} WrittenTensors;

// Fails unless the case can be evaluated. With a seed, makes up the inputs that it lacks.
bool run_prepare(Scope *scope, const uint64_t *seed, Case *test_case, Survey *survey);

bool task_run(Scope *scope, const RunTask *task, WrittenTensors *written);

#endif
