#include "cli/command.h"

extern const Command COMMAND_CHECK;
extern const Command COMMAND_DIFF;
extern const Command COMMAND_RUN;
extern const Command COMMAND_EXPLAIN;
extern const Command COMMAND_COMPARE;
extern const Command COMMAND_LAWS;
extern const Command COMMAND_FIX;
extern const Command COMMAND_SUITE;
extern const Command COMMAND_TEST;
extern const Command COMMAND_HELP;

// In the order of `convcheck help`. The first is the default.
const Command *const COMMANDS[] = {
    &COMMAND_CHECK,   //
    &COMMAND_DIFF,    //
    &COMMAND_RUN,     //
    &COMMAND_EXPLAIN, //
    &COMMAND_COMPARE, //
    &COMMAND_LAWS,    //
    &COMMAND_FIX,     //
    &COMMAND_SUITE,   //
    &COMMAND_TEST,    //
    &COMMAND_HELP,    //
    NULL,
};

const Command *command_find(const char *name) {
    for (const Command *const *command = COMMANDS; *command; command++)
        if (text_equal((*command)->name, name))
            return *command;
    return NULL;
}
