#include "cli/signals.h"

#include "base/context.h"

#include <signal.h>

static atomic_bool cancelled;
static atomic_int caught;

static void cancel(int number) {
    caught = number;
    cancelled = true;
}

// Unlike SIG_IGN, a handler is not inherited by the adapters that we start.
static void let_the_write_fail(int number) {
    (void)number;
}

atomic_bool *signals_catch(void) {
    static const int ENDINGS[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction once = {.sa_handler = cancel, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        struct sigaction before;
        if (sigaction(ENDINGS[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) // nohup
            sigaction(ENDINGS[i], &once, NULL);
    }
    const struct sigaction always = {.sa_handler = let_the_write_fail};
    sigaction(SIGPIPE, &always, NULL);
    sigaction(SIGXFSZ, &always, NULL);
    return &cancelled;
}

int signals_caught(void) {
    return caught;
}

void signals_die(int number) {
    signal(number, SIG_DFL);
    raise(number);
}
