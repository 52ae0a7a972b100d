// Documents for other programs, printed from the tables of commands and options.
#ifndef CONVCHECK_CLI_MANUAL_H
#define CONVCHECK_CLI_MANUAL_H

#include "report/writer.h"

// convcheck.1
void manual_page(Writer *writer);

// A script for bash, which zsh's bashcompinit also reads.
void manual_completion(Writer *writer);

#endif
