#include "judge/judge.h"
#include "mistakes/effect.h"
#include "mistakes/replay.h"
#include "suite/draw.h"
#include "suite/generate.h"
#include "suite/model.h"
#include "support/testing.h"

#include <limits.h>
#include <math.h>
#include <string.h>

// The first request, with the right outputs stored.
static bool recipe_case(Scope *scope, const Recipe *recipe, uint64_t seed, Case *out) {
    Requests requests;
    if (!recipe_requests(scope, recipe, seed, &requests))
        return false;
    *out = requests.items[0];
    return case_store_outputs(scope, out);
}

static Suite make_suite(Scope *scope, DType type, uint64_t seed, int64_t random_count) {
    const char *filters[] = {"attributes", "random"};
    SuiteOptions options = {type, seed, random_count, .filters = {COUNT_OF(filters), filters}};
    Suite suite;
    assert_ok(scope, suite_generate(scope, &options, &suite));
    return suite;
}

// The node as a reader of the model finds it, with its data.
static ConvProblem problem_of(Scope *scope, const Recipe *recipe, Case *test_case) {
    Survey survey;
    ConvProblem problem;
    assert_ok(scope, recipe_case(scope, recipe, 0, test_case));
    assert_ok(scope, graph_survey(scope, test_case->graph, &test_case->inputs, &survey));
    assert_ok(scope, survey_require_valid(scope, test_case->graph, &survey));
    assert_int_equal(survey.sites[0].corners, recipe_corners(recipe));
    assert_ok(scope, site_problem(scope, test_case->graph, &survey, survey.sites,
                                  &test_case->inputs, false, &problem));
    return problem;
}

static bool occurs(const Suite *suite, bool transposed, int rank, Features features) {
    for (size_t i = 0; i < suite->count; i++) {
        const Recipe *recipe = &suite->cases[i].recipe;
        if (recipe->transposed == transposed && recipe->rank == rank &&
            (recipe_features(recipe) & features) == features)
            return true;
    }
    return false;
}

// Of the 12 features of Conv, 3 groupings and 5 paddings exclude each other: 66 - 3 - 10 pairs.
// ConvTranspose has 2 more features: 91 - 13.
static void every_pair_and_corner_occurs_at_every_rank(void **state) {
    Suite suite = make_suite(*state, DTYPE_FLOAT32, 0, 0);
    for (int rank = 1; rank <= 3; rank++) {
        int pairs[2] = {0};
        for (int transposed = 0; transposed <= 1; transposed++)
            for (Feature a = 0; a < PAIRED_FEATURES; a++)
                for (Feature b = 0; b < a; b++)
                    pairs[transposed] += features_go_together(transposed, 1U << a | 1U << b) &&
                                         occurs(&suite, transposed, rank, 1U << a | 1U << b);
        assert_int_equal(pairs[0], 53);
        assert_int_equal(pairs[1], 78);
        for (Feature corner = FEATURE_FIRST_CORNER; corner < FEATURE_COUNT; corner++)
            assert_true(occurs(&suite, false, rank, (Features)1 << corner) ||
                        occurs(&suite, true, rank, (Features)1 << corner));
    }
}

static void names_are_unique_and_mark_the_corners(void **state) {
    Suite suite;
    assert_ok(*state, suite_generate(*state, &(SuiteOptions){DTYPE_FLOAT32, 3, 200, .large = true},
                                     &suite));
    for (size_t i = 0; i < suite.count; i++) {
        const SuiteCase *made = &suite.cases[i];
        require(strlen(made->name) <= NAME_MAX);
        for (size_t j = 0; j < i; j++)
            require(!text_equal(made->name, suite.cases[j].name));
        for (WarningId id = 0; id < CORNER_COUNT; id++)
            assert_int_equal(strstr(made->name, warning_at(id)->id) != NULL,
                             recipe_corners(&made->recipe) >> id & 1);
    }
}

static void take_magnitudes(Scope *scope, Tensor *tensor) {
    double *values = tensor->data ? tensor_detach(scope, tensor) : NULL;
    for (size_t i = 0; values && i < tensor_count(tensor); i++) {
        require(values[i] == floor(values[i]));
        values[i] = fabs(values[i]);
    }
}

// A type of p significant bits holds every integer up to 2^p, and no partial sum passes the sum of
// the magnitudes.
static void every_partial_sum_is_exact(void **state) {
    static const struct {
        DType type;
        double limit;
    } TYPES[] = {{DTYPE_BFLOAT16, 256}, {DTYPE_FLOAT16, 2048}, {DTYPE_FLOAT32, 16777216}};
    Scope *scope = *state, scratch = scope_open(scope->context);
    for (size_t t = 0; t < COUNT_OF(TYPES); t++) {
        Suite suite = make_suite(scope, TYPES[t].type, t, 100);
        for (size_t i = 0; i < suite.count; i++) {
            Case test_case;
            Tensor sums;
            ConvProblem problem = problem_of(&scratch, &suite.cases[i].recipe, &test_case);
            require(tensor_count(&problem.w) == 1 || !tensor_is_constant(&problem.w));
            take_magnitudes(&scratch, &problem.x);
            take_magnitudes(&scratch, &problem.w);
            take_magnitudes(&scratch, &problem.b);
            assert_ok(scope, conv_solve(&scratch, &problem, &sums));
            for (size_t j = 0; j < tensor_count(&sums); j++)
                require(tensor_at(&sums, j) <= TYPES[t].limit);
            scope_close(&scratch);
        }
    }
}

static bool catches(Scope *scope, Case test_case, const Cause *cause) {
    JudgeOptions options = judge_defaults();
    CaseResult result;
    test_case.catches = &cause->id;
    test_case.catch_count = 1;
    assert_ok(scope, judge_case(scope, &test_case, &options, &result));
    return result.verdict == VERDICT_PASS;
}

// Whether it changes the output of some node of that operator, apart from the suite.
static bool applies(Scope *scope, const Cause *cause, bool transposed) {
    Random random = {1};
    Scope scratch = scope_open(scope->context);
    bool changes = false;
    for (int i = 0; !changes && i < 400; i++) {
        Recipe recipe = draw_any_recipe(&random, DTYPE_FLOAT32);
        Case test_case;
        MistakenConv conv;
        ConvProblem problem = problem_of(&scratch, &recipe, &test_case);
        Mistake mistake = mistake_of(cause, 0);
        if (recipe.transposed == transposed)
            assert_ok(scope, mistake_changes_output(&scratch, &mistake, &problem, &conv, &changes));
        scope_close(&scratch);
    }
    return changes;
}

static void every_cause_is_exposed_for_each_operator(void **state) {
    Scope *scope = *state, scratch = scope_open(scope->context);
    Suite suite = make_suite(scope, DTYPE_FLOAT32, 0, 0);
    int exposures = 0;
    for (size_t c = 0; c < cause_count(); c++)
        for (int transposed = 0; transposed <= 1; transposed++) {
            const Cause *cause = cause_at(c);
            if (cause->stage != STAGE_ARITHMETIC && !applies(scope, cause, transposed))
                continue;
            bool caught = false;
            for (size_t i = 0; !caught && i < suite.count; i++) {
                Case test_case;
                if (suite.cases[i].recipe.transposed != transposed)
                    continue;
                assert_ok(scope, recipe_case(&scratch, &suite.cases[i].recipe, 0, &test_case));
                caught = catches(&scratch, test_case, cause);
                scope_close(&scratch);
            }
            if (!caught)
                test_failed(__FILE__, __LINE__, cause->id);
            exposures++;
        }
    assert_true(exposures > 60);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(every_pair_and_corner_occurs_at_every_rank),
        SCOPED_TEST(names_are_unique_and_mark_the_corners),
        SCOPED_TEST(every_partial_sum_is_exact),
        SCOPED_TEST(every_cause_is_exposed_for_each_operator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
