// The options that choose a suite, for a command whose settings begin with a SuiteOptions.
#ifndef CONVCHECK_CLI_SUITE_OPTIONS_H
#define CONVCHECK_CLI_SUITE_OPTIONS_H

#include "commands/option.h"
#include "suite/generate.h"

#define SUITE_OPTION_ROWS                                                                         \
    {"seed", "N", read_seed, offsetof(SuiteOptions, seed),                                        \
     .help = "decides the values and the random cases (default 0)"},                              \
        {"count",                                                                                 \
         "N",                                                                                     \
         read_integer,                                                                            \
         offsetof(SuiteOptions, random_count),                                                    \
         "random cases beyond the suite's fixed ones (default 0)",                                \
         .high = MAX_RANDOM_CASES},                                                               \
        {"large", NULL, read_flag, offsetof(SuiteOptions, large),                                 \
         .help = "add cases with offsets past 2^31, which take minutes and gigabytes"},           \
        {"filter", "TERMS", read_list, offsetof(SuiteOptions, filters),                           \
         .help =                                                                                  \
             "take cases by family, feature or part of the name, as in kernels,depthwise,!bias; " \
             "repeatable"},                                                                       \
        {"shard", "I/N", read_shard, offsetof(SuiteOptions, shard),                               \
         .help = "take the Ith of N stable shares of the cases"},                                 \
    {                                                                                             \
        "dtype", DTYPE_NAMES, read_dtype, offsetof(SuiteOptions, type),                           \
            .help = "the type of the suite's cases (default float32)"                             \
    }

#endif
