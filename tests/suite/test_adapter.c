#include "suite/adapter.h"
#include "support/command.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#define START(scope, timeout, ...) start(scope, timeout, (const char *const[]){__VA_ARGS__, NULL})

static Adapter *start(Scope *scope, double timeout, const char *const *command) {
    Adapter *adapter = adapter_start(scope, &(AdapterOptions){"mock", command, .timeout = timeout});
    assert_ok(scope, adapter);
    return adapter;
}

// [1,2,3] with the kernel [1,10] gives [1+20, 2+30].
static bool run_pair(Scope *scope, Adapter *adapter, Answer *answer) {
    Tensor x = FLOATS(SHAPE(1, 1, 3), 1, 2, 3), w = FLOATS(SHAPE(1, 1, 2), 1, 10);
    Case test_case;
    assert_ok(scope, case_of_node(scope, "Conv", NULL, 0, &x, &w, NULL, NULL, &test_case));
    return adapter_run(scope, adapter, &test_case, NULL, answer);
}

static void expect(Scope *scope, Adapter *adapter, AnswerKind kind, const char *message) {
    Answer answer;
    assert_ok(scope, run_pair(scope, adapter, &answer));
    assert_string_equal(answer_name(answer.kind), answer_name(kind));
    assert_contains(answer.message, message);
    if (kind == ANSWER_OUTPUTS)
        assert_tensor(answer.outputs.items[0].tensor, FLOATS(SHAPE(1, 1, 2), 21, 32), 0);
    else
        assert_int_equal(answer.outputs.count, 0);
}

static void each_fault_costs_one_case(void **state) {
    static const struct {
        const char *fault;
        AnswerKind kind;
        const char *message;
    } FAULTS[] = {{"refuse", ANSWER_REFUSED, "refused it: not in this build"},
                  {"error", ANSWER_ERROR, "error: cannot write output_0.pb"},
                  {"crash", ANSWER_CRASH, "signal 9 (Killed): last words"},
                  {"hang", ANSWER_HANG, "within 1 s"},
                  {"babble", ANSWER_GARBLED, "tuning kernels"},
                  {"answer-twice", ANSWER_GARBLED, "other than an answer"},
                  {"write-nothing", ANSWER_GARBLED, "output_0.pb: No such file"},
                  {"write-garbage", ANSWER_GARBLED, "unusable: output_0.pb"},
                  {"flood-errors", ANSWER_OUTPUTS, ""}};
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++) {
        const char *const command[] = {MOCK_ADAPTER, FAULTS[i].fault, "request=2", NULL};
        Adapter *adapter = start(*state, FAULTS[i].kind == ANSWER_HANG ? 1 : 60, command);
        expect(*state, adapter, ANSWER_OUTPUTS, "");
        expect(*state, adapter, FAULTS[i].kind, FAULTS[i].message);
        expect(*state, adapter, ANSWER_OUTPUTS, "");
        scope_close(*state);
    }
}

static void a_banner_costs_only_the_first_case(void **state) {
    Adapter *adapter = START(*state, 60, "sh", "-c", "echo loading; exec \"$0\"", MOCK_ADAPTER);
    expect(*state, adapter, ANSWER_GARBLED, "loading");
    expect(*state, adapter, ANSWER_OUTPUTS, "");
}

static void an_unknown_status_is_garbled(void **state) {
    Adapter *adapter = START(*state, 60, "sh", "-c", "read r; echo '{\"status\": \"OK\"}'; cat");
    expect(*state, adapter, ANSWER_GARBLED, "\"OK\"");
}

static void starting_does_not_count_against_the_timeout(void **state) {
    Adapter *adapter = START(*state, 1, "sh", "-c", "sleep 1.2; exec \"$0\"", MOCK_ADAPTER);
    expect(*state, adapter, ANSWER_OUTPUTS, "");
}

static void an_adapter_that_exits_between_cases_is_restarted(void **state) {
    Adapter *adapter = START(*state, 60, "sh", "-c", "head -n 1 | \"$0\"", MOCK_ADAPTER);
    for (int i = 0; i < 3; i++)
        expect(*state, adapter, ANSWER_OUTPUTS, "");
}

static void a_crash_on_the_first_case_is_no_failure_to_start(void **state) {
    Adapter *adapter = START(*state, 60, MOCK_ADAPTER, "crash");
    expect(*state, adapter, ANSWER_CRASH, "last words");
    assert_false(adapter_is_unusable(adapter));
}

static void an_adapter_that_cannot_start_ends_the_run(void **state) {
    Scope *scope = *state;
    AdapterOptions missing = {"mock", (const char *const[]){"no-such-adapter", NULL},
                              .timeout = 60};
    assert_fails(scope, adapter_start(scope, &missing), ERROR_INPUT,
                 "cannot run no-such-adapter: No such file");
    Adapter *adapter = START(scope, 60, MOCK_ADAPTER, "nonsense");
    Answer answer;
    assert_fails(scope, run_pair(scope, adapter, &answer), ERROR_INPUT,
                 "mock cannot start: no fault is called nonsense");
    assert_true(adapter_is_unusable(adapter));
}

static void no_descendant_outlives_the_scope(void **state) {
    Scope *scope = *state, inner = scope_open(scope->context);
    const char *folder = temporary_folder(scope);
    const char *script = "cd \"$1\"; sleep 100 & echo $! > pids; "
                         "(setsid sleep 100 & echo $! >> pids); echo $$ >> pids; exec \"$0\"";
    expect(scope, START(&inner, 60, "sh", "-c", script, MOCK_ADAPTER, folder), ANSWER_OUTPUTS, "");
    scope_close(&inner);
    char *pids = (char *)read_text_file(scope, text_format(scope, "%s/pids", folder));
    for (int i = 0; i < 3; i++) {
        pid_t pid = (pid_t)strtol(pids, &pids, 10);
        require(pid > 0 && kill(pid, 0) == -1 && errno == ESRCH);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(each_fault_costs_one_case),
        SCOPED_TEST(a_banner_costs_only_the_first_case),
        SCOPED_TEST(an_unknown_status_is_garbled),
        SCOPED_TEST(starting_does_not_count_against_the_timeout),
        SCOPED_TEST(an_adapter_that_exits_between_cases_is_restarted),
        SCOPED_TEST(a_crash_on_the_first_case_is_no_failure_to_start),
        SCOPED_TEST(an_adapter_that_cannot_start_ends_the_run),
        SCOPED_TEST(no_descendant_outlives_the_scope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
