// What the process's control groups allow it.
#ifndef CONVCHECK_BASE_CGROUP_H
#define CONVCHECK_BASE_CGROUP_H

// Each is the tightest limit of the process's own group and those above it, in version 1 or 2, or
// infinity. `root` goes before /proc and /sys, and is "" outside tests.
double cgroup_memory(const char *root);     // bytes
double cgroup_processors(const char *root); // processor time per unit of time; may be a fraction

#endif
