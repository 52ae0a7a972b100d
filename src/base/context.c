#include "base/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// Several times what a large image decoder or a 3-D U-Net needs, and minutes on two cores.
static const double DEFAULT_MAX_WORK = 4e12;

// A cgroup's limit in bytes; SIZE_MAX if the file is absent or says "max".
static size_t container_limit(const char *path) {
    char line[32] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return SIZE_MAX;
    size_t limit = fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0;
    fclose(file);
    return limit ? limit : SIZE_MAX;
}

static size_t usable_memory(void) {
    static const char *const LIMITS[] = {"/sys/fs/cgroup/memory.max",
                                         "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < COUNT_OF(LIMITS); i++) {
        size_t limit = container_limit(LIMITS[i]);
        memory = limit < memory ? limit : memory;
    }
    return memory;
}

Context context_default(void) {
    return (Context){.max_memory = usable_memory() / 2, .max_work = DEFAULT_MAX_WORK};
}

Context context_for_worker(const Context *parent) {
    return (Context){.max_memory = parent->max_memory,
                     .max_work = parent->max_work,
                     .plain = parent->plain,
                     .cancel = parent->cancel};
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
