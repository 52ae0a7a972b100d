// Worker threads, started on first need.
#ifndef CONVCHECK_BASE_POOL_H
#define CONVCHECK_BASE_POOL_H

#include "base/scope.h"

enum { MAX_THREADS = 256 };

// Gives the scope's context `threads` threads (0: one per usable processor) until it closes.
bool pool_start(Scope *scope, int threads);

// How many tasks can run at once; `worker` is always below this.
int parallel_width(const Scope *scope);

// Runs task(job, index, worker) for each index below count, in any order, and waits for all.
// A task must not use the caller's scope or context.
typedef void ParallelTask(void *job, size_t index, int worker);
void parallel_for(const Scope *scope, size_t count, ParallelTask *task, void *job);

// The same for tasks of `size` elements each, of which a thread takes several if they are small.
void parallel_for_sized(const Scope *scope, size_t count, size_t size, ParallelTask *task,
                        void *job);

// Runs task(job, begin, end) over pieces of [0, count), each `grain` long but the last.
typedef void RangeTask(void *job, size_t begin, size_t end);
void parallel_ranges(const Scope *scope, size_t count, size_t grain, RangeTask *task, void *job);

// The sum, or the largest, of measure(job, begin, end) over pieces of [0, count), each a multiple
// of `grain` long but the last; 0 without any. The pieces do not depend on the threads.
typedef double RangeMeasure(const void *job, size_t begin, size_t end);
double parallel_sum(const Scope *scope, size_t count, size_t grain, RangeMeasure *measure,
                    const void *job);
double parallel_largest(const Scope *scope, size_t count, size_t grain, RangeMeasure *measure,
                        const void *job);

#endif
