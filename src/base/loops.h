// What loops over many elements share.
#ifndef CONVCHECK_BASE_LOOPS_H
#define CONVCHECK_BASE_LOOPS_H

#include <limits.h> // for __GLIBC__

// Elements in one piece of parallel work: enough to outweigh handing it to a thread.
enum { GRAIN = 16384 };

// The same for a loop that only moves memory.
enum { LIGHT_GRAIN = 2 * GRAIN };

// Builds a function for wider vectors too; the loader picks. The results are the same.
// Two pointers to such a function need not be equal.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(__SANITIZE_THREAD__)
#define WIDE __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDE
#endif

#endif
