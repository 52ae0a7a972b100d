// Jobs that run side by side must give what they would give alone.
#include "base/pool.h"
#include "commands/check/batch.h"
#include "support/network.h"

// More than a hurried job may hold, and far less than the default limit. It is never touched.
enum { WANTED = 48 << 20 };

// Can do without the memory, as coverage can. Odd jobs ask in a context of their own, as a tape
// does.
static bool run_frugally(const void *state, size_t index, Collector *collector) {
    (void)state;
    Context *context = collector->scope->context, own = context_for_worker(context);
    Scope scratch = scope_open(index % 2 ? &own : context), holder = scope_open(context);
    bool fits = scope_alloc_raw(&scratch, WANTED, 1);
    scope_close(&scratch);
    return collect(collector, &holder,
                   &(CaseResult){.verdict = fits ? VERDICT_PASS : VERDICT_UNCHECKED});
}

static void a_job_that_gets_by_with_less_is_run_again_alone(void **state) {
    Scope *scope = *state;
    RunResult run = {0};
    assert_ok(scope, pool_start(scope, 2) && batch_run(&(Batch){4, .run = run_frugally},
                                                       &(Collector){scope, .run = &run}));
    assert_int_equal(run.case_count, 4);
    for (size_t i = 0; i < run.case_count; i++)
        assert_int_equal(run.cases[i].verdict, VERDICT_PASS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_job_that_gets_by_with_less_is_run_again_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
