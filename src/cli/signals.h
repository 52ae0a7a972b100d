// Ending cleanly on Ctrl-C, a termination request or a closed pipe.
#ifndef CONVCHECK_CLI_SIGNALS_H
#define CONVCHECK_CLI_SIGNALS_H

#include <stdatomic.h>

// The first such signal sets the returned flag; a second ends the process at once. Writing to a
// closed pipe, or past a file size limit, becomes an error of that write.
atomic_bool *signals_catch(void);

// The signal that set the flag, or 0.
int signals_caught(void);

// Ends the process by that signal, as shells and `make` expect of an interrupted program.
void signals_die(int number);

#endif
