// A command is one file, command_NAME.c, that defines a Command, and one row in commands.c.
#ifndef CONVCHECK_CLI_COMMAND_H
#define CONVCHECK_CLI_COMMAND_H

#include "cli/console.h"
#include "commands/option.h"
#include "commands/subject.h"
#include "judge/judge.h"
#include "report/report.h"
#include "report/status.h"

// Options that commands share. Every command also has --format, --threads and the limits.
typedef enum {
    GROUP_DATA = 1,       // --input, --expect, --shape
    GROUP_CASE = 2,       // --case
    GROUP_TOLERANCE = 4,  // --rtol, --atol, --precision
    GROUP_JUDGING = 8,    // --search-time, --blind-spots, --ignore
    GROUP_REPORTING = 16, // --report, --baseline, --quiet, --strict, --layers, and every --format
    GROUP_RUNTIME = 32,   // --runtime, --python, --timeout, and those for onnxruntime
} OptionGroup;

typedef enum {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_JUNIT,
    FORMAT_SARIF,
    FORMAT_GITHUB,
    FORMAT_HTML,
} Format;

// Zero or NULL where an option was not given; cli/runtime.h makes sense of it.
typedef struct {
    const char *shipped, *python, *provider, *optimization;
    Strings provider_options;
    double timeout;
} RuntimeChoice;

typedef struct Command Command;

// What the command line says.
typedef struct {
    const Command *command;
    Strings operands;
    Strings program; // what follows "--", if the command takes that; items[count] is NULL
    Strings given;   // the names of the options that appeared
    void *settings;  // the command's own options

    bool help;
    Format format;
    int64_t threads;
    size_t max_memory;
    double max_work;
    int reference; // 0 is the fast path

    DataOptions data;
    const char *case_name;
    JudgeOptions judge; // complete: includes `ignored`, and `pictures` if a report needs them
    Strings ignored;
    Strings reports;
    const char *baseline;
    const char *config; // the configuration file, once one has been read
    bool quiet, strict, layers;
    RuntimeChoice runtime;

    Console *console;
    Status status; // for a command that runs to its end to set
} Invocation;

enum { ANY_NUMBER = INT32_MAX };

struct Command {
    const char *name;
    const char *usage;       // what follows the name: "MODEL -o DIR"
    const char *summary;     // one line, without a full stop
    const char *description; // one paragraph
    const char *examples;    // whole commands, one a line
    size_t min_operands, max_operands;
    bool takes_program;
    unsigned groups;
    const char *formats;   // optional: replaces "text|json", and begins with those
    const Option *options; // optional; their offsets lie in the settings
    const void *defaults;  // the settings before any option is read
    size_t settings_size;
    // On false, the recorded error is shown, and decides the exit status.
    bool (*run)(Scope *scope, Invocation *invocation);
};

// Ends with NULL.
extern const Command *const COMMANDS[];

const Command *command_find(const char *name);

bool option_given(const Invocation *invocation, const char *name);

// The case that the first operand, --case and the data options name. `node` may be NULL.
SubjectChoice invocation_choice(const Invocation *invocation, const char *node);

// Whether the command line or the configuration names that file as one to read.
bool invocation_reads(const Invocation *invocation, const char *path);

#endif
