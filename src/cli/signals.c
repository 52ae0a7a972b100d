#include "cli/signals.h"

#include "base/context.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_bool cancelled;
static atomic_int caught;
static atomic_bool lost_pages, goes_on;
static size_t page_size;

static void cancel(int number) {
    caught = number;
    cancelled = true;
}

// Unlike SIG_IGN, a handler is not inherited by the adapters that we start.
static void let_the_write_fail(int number) {
    (void)number;
}

// A mapped file has shrunk. Zeros in the page's place let whichever thread read it go on to where
// the work can be discarded.
static void replace_lost_page(int number, siginfo_t *fault, void *registers) {
    (void)registers;
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            MAP_FAILED)
        signals_die(number);
    if (!goes_on)
        lost_pages = cancelled = true;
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
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    const struct sigaction fault = {.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &fault, NULL);
    return &cancelled;
}

void signals_outlast_lost_pages(void) {
    goes_on = true;
}

bool signals_lost_pages(void) {
    return lost_pages;
}

int signals_caught(void) {
    return caught;
}

void signals_die(int number) {
    signal(number, SIG_DFL);
    raise(number);
}
