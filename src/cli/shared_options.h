// The options that commands share, and all the options of one command.
#ifndef CONVCHECK_CLI_SHARED_OPTIONS_H
#define CONVCHECK_CLI_SHARED_OPTIONS_H

#include "cli/command.h"

enum { MAX_OPTIONS = 64 };

// The command's own come first. The offsets of the others lie in the Invocation.
typedef struct {
    size_t count, own_count, common_start;
    Option items[MAX_OPTIONS];
} OptionList;

OptionList command_options(const Command *command);

#endif
