#include "base/context.h"

#include "base/cgroup.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

// Several times what a large image decoder or a 3-D U-Net needs, and minutes on two cores.
static const double DEFAULT_MAX_WORK = 4e12;

static size_t usable_memory(void) {
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(installed, cgroup_memory(""));
}

Context context_default(void) {
    return (Context){.max_memory = usable_memory() / 2, .max_work = DEFAULT_MAX_WORK};
}

Context context_for_worker(const Context *parent) {
    return (Context){.max_memory = parent->max_memory,
                     .max_work = parent->max_work,
                     .plain = parent->plain,
                     .copy_files = parent->copy_files,
                     .cancel = parent->cancel,
                     .gave_up = parent->gave_up};
}

void context_give_up(const Context *context) {
    if (context->gave_up)
        atomic_store(context->gave_up, true);
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
