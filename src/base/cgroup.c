#include "base/cgroup.h"

#include "base/text.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

// The file's number, divided by a second one if it has that. "max" and -1 mean no limit.
static double read_limit(const char *folder, const char *name) {
    char line[64] = "", *rest = NULL;
    FILE *file = open_in(folder, name);
    if (!file)
        return INFINITY;
    bool read = fgets(line, sizeof line, file) != NULL;
    fclose(file);
    double amount = strtod(line, &rest), period = strtod(rest, NULL);
    return read && amount > 0 ? amount / (period > 0 ? period : 1) : INFINITY;
}

typedef double GroupLimit(const char *folder, bool unified);

static double memory_of(const char *folder, bool unified) {
    return read_limit(folder, unified ? "memory.max" : "memory.limit_in_bytes");
}

static double processors_of(const char *folder, bool unified) {
    double quota = read_limit(folder, unified ? "cpu.max" : "cpu.cfs_quota_us");
    return unified || isinf(quota) ? quota : quota / read_limit(folder, "cpu.cfs_period_us");
}

// A container often sees its own group at the top, under a path that only the host has.
static double tightest_above(const char *top, const char *group, bool unified, GroupLimit *of) {
    char folder[PATH_MAX];
    double tightest = INFINITY;
    (void)snprintf(folder, sizeof folder, "%s%s/", top, text_equal(group, "/") ? "" : group);
    for (char *end; (end = strrchr(folder + strlen(top), '/'));) {
        *end = '\0';
        tightest = fmin(tightest, of(folder, unified));
    }
    return tightest;
}

// A line is "4:cpu,cpuacct:/a/b", or "0::/a/b" in version 2.
static double tightest(const char *root, const char *controller, GroupLimit *of) {
    char line[PATH_MAX];
    double limit = INFINITY;
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups)
        return limit;
    while (fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *listed = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        bool unified = group && !*listed;
        if (unified || (group && strstr(snippet_format(",%s,", listed).text,
                                        snippet_format(",%s,", controller).text))) {
            Snippet top = snippet_format("%s/sys/fs/cgroup/%s", root, unified ? "." : controller);
            limit = fmin(limit, tightest_above(top.text, group, unified, of));
        }
    }
    fclose(groups);
    return limit;
}

double cgroup_memory(const char *root) {
    return tightest(root, "memory", memory_of);
}

double cgroup_processors(const char *root) {
    return tightest(root, "cpu", processors_of);
}
