// The `fix` command: writes a model whose hazardous or wrong nodes are rewritten.
#ifndef CONVCHECK_COMMANDS_FIX_FIX_H
#define CONVCHECK_COMMANDS_FIX_FIX_H

#include "commands/subject.h"
#include "formats/onnx/edit.h"
#include "judge/judge.h"

typedef struct {
    SubjectChoice choice;
    const char *output;
    Strings causes; // none: make the nodes that stand on a corner explicit
    bool all_nodes; // or every conv
    JudgeOptions judge;
} FixTask;

// A node that had to change.
typedef struct {
    int index;
    const char *node;
    Strings reasons;     // ids of warnings or causes
    bool rewritten;      // or else left as it was
    const char *message; // what it became, or why it was left
} NodeChange;

typedef struct {
    const char *path;
    const char *data_path; // NULL without external data
    size_t change_count, shape_count;
    NodeChange *changes;
    const ShapeEdit *shapes; // declarations that changed
    const char *checked;     // how the new model was checked, in sentences
} Fixed;

// Leaves no file behind unless the result passes its check.
bool task_fix(Scope *scope, const FixTask *task, Fixed *fixed);

#endif
