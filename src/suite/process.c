// Between us and the command stands a keeper process. It inherits the command's orphans and is
// told when we die, so it can end them all even if they left the group or we were killed.
#include "suite/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// The first three are numbered as the child's streams.
enum { INPUT, OUTPUT, ERRORS, LAUNCH, ENDED, PIPE_COUNT };
enum { READ_END, WRITE_END };

// From here to process_start, code runs after a fork, where only system calls are safe.

static _Noreturn void send_and_end(int pipe_end, int number) {
    _exit(write(pipe_end, &number, sizeof number) < 0);
}

static _Noreturn void become(const char *const *command, int pipes[PIPE_COUNT][2]) {
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int stream = INPUT; stream <= ERRORS; stream++) {
        dup2(pipes[stream][stream == INPUT ? READ_END : WRITE_END], stream);
        fcntl(stream, F_SETFD, 0); // dup2 does nothing if the pipe already has that number
    }
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(command[0], (char *const *)command);
    send_and_end(pipes[LAUNCH][WRITE_END], errno);
}

static bool kill_first_child(void) {
    char list[16] = "";
    int file = open("/proc/thread-self/children", O_RDONLY);
    ssize_t length = file < 0 ? 0 : read(file, list, sizeof list - 1);
    if (file >= 0)
        close(file);
    pid_t child = 0;
    for (ssize_t i = 0; i < length && list[i] != ' '; i++)
        child = child * 10 + (list[i] - '0');
    return child > 0 && kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child;
}

// The child is left unreaped, so that its number cannot go to another process before it is killed.
static void await_child_or_stop(pid_t child) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    siginfo_t exited = {0};
    while (!exited.si_pid && sigwaitinfo(&awaited, NULL) != SIGTERM)
        waitid(P_PID, (id_t)child, &exited, WEXITED | WNOHANG | WNOWAIT);
}

static _Noreturn void keep(const char *const *command, int pipes[PIPE_COUNT][2], pid_t parent) {
    setpgid(0, 0);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    pid_t child = getppid() == parent ? fork() : -1;
    if (child < 0)
        send_and_end(pipes[LAUNCH][WRITE_END], errno);
    if (child == 0)
        become(command, pipes);
    for (int i = 0; i < ENDED; i++)
        close(pipes[i][WRITE_END]);
    await_child_or_stop(child);
    int status = 0;
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    while (kill_first_child())
        continue;
    send_and_end(pipes[ENDED][WRITE_END], status);
}

// The keeper is born with every signal blocked, so it never runs one of our handlers.
static pid_t fork_keeper(const char *const *command, int pipes[PIPE_COUNT][2]) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid(), keeper = fork();
    if (keeper == 0)
        keep(command, pipes, parent);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return keeper;
}

// 0 if the pipe is closed without one.
static int receive_number(int pipe_end) {
    int number = 0;
    while (read(pipe_end, &number, sizeof number) < 0 && errno == EINTR)
        continue;
    return number;
}

static int without_blocking(int pipe_end) {
    fcntl(pipe_end, F_SETFL, O_NONBLOCK);
    return pipe_end;
}

bool process_start(Scope *scope, const char *const *command, Process *process) {
    int pipes[PIPE_COUNT][2], count = 0;
    while (count < PIPE_COUNT && pipe2(pipes[count], O_CLOEXEC) == 0)
        count++;
    pid_t keeper = count == PIPE_COUNT ? fork_keeper(command, pipes) : -1;
    if (keeper < 0) {
        error_set(scope, ERROR_INPUT, "cannot run %s: %s", command[0], strerror(errno));
        while (count--)
            close(pipes[count][READ_END]), close(pipes[count][WRITE_END]);
        return false;
    }
    for (int i = OUTPUT; i < PIPE_COUNT; i++)
        close(pipes[i][WRITE_END]);
    *process = (Process){.keeper = keeper,
                         .input = without_blocking(pipes[INPUT][WRITE_END]),
                         .output = without_blocking(pipes[OUTPUT][READ_END]),
                         .errors = without_blocking(pipes[ERRORS][READ_END]),
                         .unread = pipes[INPUT][READ_END],
                         .ended = pipes[ENDED][READ_END]};
    int failure = receive_number(pipes[LAUNCH][READ_END]);
    close(pipes[LAUNCH][READ_END]);
    if (!failure)
        return true;
    process_stop(process, 0);
    return fail(scope, ERROR_INPUT, "cannot run %s: %s", command[0], strerror(failure));
}

bool process_has_unread_input(const Process *process) {
    int bytes = 0;
    return ioctl(process->unread, FIONREAD, &bytes) == 0 && bytes > 0;
}

Snippet process_stop(Process *process, double seconds) {
    if (!process->keeper)
        return (Snippet){""};
    close(process->input);
    poll(&(struct pollfd){.fd = process->ended, .events = POLLIN}, 1, (int)(seconds * 1000));
    kill(process->keeper, SIGTERM);
    int status = receive_number(process->ended);
    while (waitpid(process->keeper, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(process->output), close(process->errors), close(process->unread), close(process->ended);
    *process = (Process){0};
    if (WIFSIGNALED(status))
        return snippet_format("was ended by signal %d (%s)", WTERMSIG(status),
                              strsignal(WTERMSIG(status)));
    return snippet_format("exited with status %d", WEXITSTATUS(status));
}
