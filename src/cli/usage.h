// What --help prints.
#ifndef CONVCHECK_CLI_USAGE_H
#define CONVCHECK_CLI_USAGE_H

#include "cli/command.h"

extern const char USAGE_PURPOSE[], USAGE_STATUSES[];

void usage_overview(Writer *writer);
void usage_of_command(Writer *writer, const Command *command);

// "-o, --output DIR"
Snippet usage_of_option(const Option *option);

// One line of a two-column list; a long term gets a line of its own.
void usage_row(Writer *writer, int width, const char *term, const char *meaning);

#endif
