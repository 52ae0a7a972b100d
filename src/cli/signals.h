// Ending cleanly on Ctrl-C, a termination request, a closed pipe or a file that shrinks.
#ifndef CONVCHECK_CLI_SIGNALS_H
#define CONVCHECK_CLI_SIGNALS_H

#include <stdatomic.h>
#include <stdbool.h>

// The first such signal sets the returned flag; a second ends the process at once. Writing to a
// closed pipe, or past a file size limit, becomes an error of that write.
atomic_bool *signals_catch(void);

// Whether the flag was set because a mapped file shrank. What it lost reads as zeros.
bool signals_lost_pages(void);

// For a command that asks files_unchanged after each case: a file that shrinks sets no flag.
void signals_outlast_lost_pages(void);

// The signal that set the flag, or 0.
int signals_caught(void);

// Ends the process by that signal, as shells and `make` expect of an interrupted program.
void signals_die(int number);

#endif
