#include "base/pool.h"

#include "base/cgroup.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>

// Nodes follow each other within microseconds, and waking a sleeping thread takes longer.
static const double SPIN_SECONDS = 2e-4;

typedef struct {
    Pool *pool;
    pthread_t thread;
    int number;
} Worker;

struct Pool {
    Context *context;
    int width, started;
    pthread_mutex_t lock;
    pthread_cond_t wake, idle;
    bool stopping;
    bool open;              // workers may still join the current job
    atomic_uint generation; // counts jobs
    atomic_int busy;        // workers inside the current job
    ParallelTask *task;
    void *job;
    size_t count;
    atomic_size_t next;
    Worker workers[];
};

static void take_tasks(Pool *pool, int worker) {
    for (size_t index; (index = atomic_fetch_add(&pool->next, 1)) < pool->count;)
        pool->task(pool->job, index, worker);
}

static void *work(void *argument) {
    const Worker *worker = argument;
    Pool *pool = worker->pool;
    for (unsigned seen = 0;;) {
        double until = clock_seconds() + SPIN_SECONDS;
        while (atomic_load(&pool->generation) == seen && clock_seconds() < until)
            sched_yield(); // on a busy machine, others can use the time
        pthread_mutex_lock(&pool->lock);
        while (atomic_load(&pool->generation) == seen)
            pthread_cond_wait(&pool->wake, &pool->lock);
        seen = atomic_load(&pool->generation);
        bool stopping = pool->stopping, joining = pool->open;
        atomic_fetch_add(&pool->busy, joining);
        pthread_mutex_unlock(&pool->lock);
        if (stopping)
            return NULL;
        if (!joining)
            continue;
        take_tasks(pool, worker->number);
        pthread_mutex_lock(&pool->lock);
        if (atomic_fetch_sub(&pool->busy, 1) == 1)
            pthread_cond_signal(&pool->idle);
        pthread_mutex_unlock(&pool->lock);
    }
}

static void pool_stop(void *resource) {
    Pool *pool = resource;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    atomic_fetch_add(&pool->generation, 1);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_cond_destroy(&pool->idle);
    pthread_mutex_destroy(&pool->lock);
    pool->context->pool = NULL;
}

static int usable_processors(void) {
    cpu_set_t usable;
    int count = sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
    return (int)fmax(1, fmin(count, ceil(cgroup_processors(""))));
}

bool pool_start(Scope *scope, int threads) {
    int width = (int)min_i64(threads ? threads : usable_processors(), MAX_THREADS);
    Pool *pool = scope_alloc(scope, 1, sizeof *pool + (size_t)width * sizeof(Worker));
    if (!pool)
        return false;
    pool->context = scope->context;
    pool->width = width;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    pthread_cond_init(&pool->idle, NULL);
    scope->context->pool = pool;
    return scope_defer(scope, pool_stop, pool);
}

int parallel_width(const Scope *scope) {
    return scope->context->pool ? scope->context->pool->width : 1;
}

// The caller works too, so a thread that cannot start only costs speed.
static void start_workers(Pool *pool, size_t wanted) {
    while (pool->started + 1 < pool->width && (size_t)pool->started + 1 < wanted) {
        Worker *worker = &pool->workers[pool->started];
        *worker = (Worker){.pool = pool, .number = pool->started + 1};
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            return;
        pool->started++;
    }
}

static void wait_for_workers(Pool *pool) {
    double until = clock_seconds() + SPIN_SECONDS;
    while (atomic_load(&pool->busy) && clock_seconds() < until)
        continue;
    pthread_mutex_lock(&pool->lock);
    pool->open = false;
    while (atomic_load(&pool->busy))
        pthread_cond_wait(&pool->idle, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void parallel_for(const Scope *scope, size_t count, ParallelTask *task, void *job) {
    if (count < 2 || parallel_width(scope) < 2) {
        for (size_t index = 0; index < count; index++)
            task(job, index, 0);
        return;
    }
    Pool *pool = scope->context->pool;
    start_workers(pool, count);
    pthread_mutex_lock(&pool->lock);
    pool->task = task;
    pool->job = job;
    pool->count = count;
    atomic_store(&pool->next, 0);
    pool->open = true;
    atomic_fetch_add(&pool->generation, 1);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    take_tasks(pool, 0);
    wait_for_workers(pool);
}

typedef struct {
    ParallelTask *task;
    void *job;
    size_t count, together;
} Bundles;

static void run_bundle(void *job, size_t bundle, int worker) {
    const Bundles *bundles = job;
    size_t first = bundle * bundles->together;
    for (size_t index = first; index < first + bundles->together && index < bundles->count; index++)
        bundles->task(bundles->job, index, worker);
}

void parallel_for_sized(const Scope *scope, size_t count, size_t size, ParallelTask *task,
                        void *job) {
    enum { ELEMENTS_PER_BUNDLE = 4096 }; // some microseconds, which repay handing them over
    Bundles bundles = {task, job, count, 1 + ELEMENTS_PER_BUNDLE / (size + 1)};
    parallel_for(scope, (count + bundles.together - 1) / bundles.together, run_bundle, &bundles);
}

typedef struct {
    RangeTask *task;
    void *job;
    size_t count, grain;
} Ranges;

static void run_range(void *job, size_t index, int worker) {
    (void)worker;
    const Ranges *ranges = job;
    size_t begin = index * ranges->grain, left = ranges->count - begin;
    ranges->task(ranges->job, begin, begin + (left < ranges->grain ? left : ranges->grain));
}

void parallel_ranges(const Scope *scope, size_t count, size_t grain, RangeTask *task, void *job) {
    Ranges ranges = {task, job, count, grain ? grain : 1};
    parallel_for(scope, (count + ranges.grain - 1) / ranges.grain, run_range, &ranges);
}

typedef struct {
    RangeMeasure *measure;
    const void *job;
    size_t count, piece;
    double results[MAX_THREADS];
} Measures;

static void measure_piece(void *job, size_t index, int worker) {
    (void)worker;
    Measures *all = job;
    size_t begin = index * all->piece, left = all->count - begin;
    all->results[index] =
        all->measure(all->job, begin, begin + (left < all->piece ? left : all->piece));
}

static double measure_all(const Scope *scope, size_t count, size_t grain, RangeMeasure *measure,
                          const void *job, bool adds) {
    Measures measures = {measure, job, count, .piece = grain * (count / grain / MAX_THREADS + 1)};
    size_t pieces = (count + measures.piece - 1) / measures.piece;
    parallel_for(scope, pieces, measure_piece, &measures);
    double all = 0;
    for (size_t i = 0; i < pieces; i++)
        all = adds || i == 0 ? all + measures.results[i] : fmax(all, measures.results[i]);
    return all;
}

double parallel_sum(const Scope *scope, size_t count, size_t grain, RangeMeasure *measure,
                    const void *job) {
    return measure_all(scope, count, grain, measure, job, true);
}

double parallel_largest(const Scope *scope, size_t count, size_t grain, RangeMeasure *measure,
                        const void *job) {
    return measure_all(scope, count, grain, measure, job, false);
}
