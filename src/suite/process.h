// A child process with pipes, none of whose descendants can outlive it or us.
#ifndef CONVCHECK_SUITE_PROCESS_H
#define CONVCHECK_SUITE_PROCESS_H

#include "base/text.h"

#include <sys/types.h>

// Zeroed when nothing runs. Our ends of the pipes do not block.
typedef struct {
    pid_t keeper;
    int input, output, errors;
    int unread; // the child's end of `input`: while we hold it, a write cannot raise SIGPIPE
    int ended;  // becomes readable once the child and its descendants are gone
} Process;

// Runs the command, which ends with NULL, without a shell and in a process group of its own.
bool process_start(Scope *scope, const char *const *command, Process *process);

// Whether some of what was written to its input is still waiting there.
bool process_has_unread_input(const Process *process);

// Ends its input, gives it that long to exit, and kills what is left. Says how it ended: "exited
// with status 1".
Snippet process_stop(Process *process, double seconds);

#endif
