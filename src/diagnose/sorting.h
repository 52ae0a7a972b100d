// Sorting, for medians and quartiles.
#ifndef CONVCHECK_DIAGNOSE_SORTING_H
#define CONVCHECK_DIAGNOSE_SORTING_H

#include <stdlib.h>

static inline int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline void sort_doubles(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
}

#endif
