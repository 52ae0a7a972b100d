// Near ties in a selection may reorder or replace rows; nothing else may.
#include "support/network.h"

enum { BOXES = 8 };

// Boxes 1 and 2 tie, and so do 5 and 6, of which only one fits. Box 4's score is on the threshold
// if that is asked for. Each kept box gives a row: its number and its score.
static CaseResult judge_rows(Scope *scope, double threshold, const int *kept, int64_t count) {
    static const double SCORES[BOXES] = {9, 8, 8, 7, 6, 5, 5, 1};
    Network network = network_start(scope);
    Tensor boxes = counting_tensor(scope, SHAPE(1, BOXES, 4)),
           numbers = counting_tensor(scope, SHAPE(1, 1, BOXES));
    Tensor stored = counting_tensor(scope, SHAPE(count, 2));
    int x = network_input(&network, "x", tensor_wrap(DTYPE_FLOAT32, numbers.shape, SCORES));
    int scores =
        PLAIN_NODE(&network, "scores", "Conv",
                   INPUTS(x, network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 0.3F))));
    int picks =
        PLAIN_NODE(&network, "picks", "NonMaxSuppression",
                   INPUTS(network_constant(&network, "boxes", boxes), scores,
                          network_constant(&network, "most", INDICES(6)),
                          network_constant(&network, "overlap", VECTOR(0.5)),
                          network_constant(&network, "least", VECTOR((float)(threshold * 0.3F)))));
    int last = network_constant(&network, "last", INDICES(-1));
    int table =
        NODE(&network, "table", "Concat",
             INPUTS(PLAIN_NODE(&network, "a", "Unsqueeze",
                               INPUTS(network_constant(&network, "numbers", numbers), last)),
                    PLAIN_NODE(&network, "b", "Unsqueeze", INPUTS(scores, last))),
             WITH_INT("axis", -1));
    for (int64_t row = 0; row < count; row++) {
        values_of(stored)[2 * row] = kept[row];
        values_of(stored)[2 * row + 1] = (float)(SCORES[kept[row]] * 0.3F);
    }
    network_store(&network, PLAIN_NODE(&network, "rows", "GatherND", INPUTS(table, picks)), stored);
    return network_judge(&network, NULL);
}

#define EXPECT(verdict, threshold, ...)                                          \
    do {                                                                         \
        const int kept[] = {__VA_ARGS__};                                        \
        CaseResult result = judge_rows(*state, threshold, kept, COUNT_OF(kept)); \
        assert_verdict(result, verdict);                                         \
    } while (0)

static void ties_may_reorder_replace_or_add_rows(void **state) {
    EXPECT(VERDICT_PASS, 0, 0, 1, 2, 3, 4, 5);
    EXPECT(VERDICT_PASS, 0, 0, 2, 1, 3, 4, 6);
    EXPECT(VERDICT_PASS, 6, 0, 1, 2, 3);
    EXPECT(VERDICT_PASS, 6, 0, 2, 1, 3, 4);
}

static void rows_that_do_not_tie_may_not(void **state) {
    EXPECT(VERDICT_FAIL, 0, 1, 0, 2, 3, 4, 5);
    EXPECT(VERDICT_FAIL, 0, 0, 1, 2, 7, 4, 5);
    EXPECT(VERDICT_FAIL, 0, 0, 1, 2, 4, 5);
    EXPECT(VERDICT_FAIL, 6.5, 0, 1, 2, 3, 4);
}

static void a_tie_admits_only_its_own_outcomes(void **state) {
    EXPECT(VERDICT_UNCHECKED, 0, 0, 1, 2, 3, 4, 7);
    EXPECT(VERDICT_UNCHECKED, 0, 0, 1, 2, 3, 4, 4);
    EXPECT(VERDICT_UNCHECKED, 0, 0, 1, 2, 3, 4);
}

// The best two of many scores that are one rounding apart pick from a second conv's outputs, which
// are 1.6% apart.
static Verdict judge_crowd(Scope *scope, double factor) {
    enum { CROWD = 64 };
    Network network = network_start(scope);
    Tensor near = counting_tensor(scope, SHAPE(1, 1, CROWD)),
           apart = counting_tensor(scope, near.shape);
    for (int i = 0; i < CROWD; i++)
        values_of(near)[i] = 1 + i * 0x1p-23;
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 0.3F));
    int scores =
        PLAIN_NODE(&network, "scores", "Conv", INPUTS(network_input(&network, "x", near), w));
    int sizes =
        PLAIN_NODE(&network, "sizes", "Conv", INPUTS(network_input(&network, "z", apart), w));
    int picks = PLAIN_NODE(
        &network, "picks", "NonMaxSuppression",
        INPUTS(network_constant(&network, "boxes", counting_tensor(scope, SHAPE(1, CROWD, 4))),
               scores, network_constant(&network, "most", INDICES(2))));
    int rows = PLAIN_NODE(&network, "rows", "GatherND", INPUTS(sizes, picks));
    Tensor stored = network_compute(&network, rows);
    for (int row = 0; row < 2; row++)
        values_of(stored)[row] *= factor;
    network_store(&network, rows, stored);
    return network_judge(&network, NULL).verdict;
}

static void rows_that_ties_decide_must_still_be_rows_of_the_model(void **state) {
    assert_int_equal(judge_crowd(*state, 1), VERDICT_PASS);
    assert_int_not_equal(judge_crowd(*state, 1.008), VERDICT_PASS);
}

// Every score is the same, so any five are the best, in any order.
static void a_flat_map_may_give_any_rows(void **state) {
    Network network = network_start(*state);
    Tensor x = counting_tensor(*state, SHAPE(1, 1, 576));
    for (size_t i = 0; i < tensor_count(&x); i++)
        values_of(x)[i] = 0.7F;
    int scores = PLAIN_NODE(&network, "scores", "Conv",
                            INPUTS(network_input(&network, "x", x),
                                   network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 0.3F))));
    int picks = PLAIN_NODE(
        &network, "picks", "NonMaxSuppression",
        INPUTS(network_constant(&network, "boxes", counting_tensor(*state, SHAPE(1, 576, 4))),
               scores, network_constant(&network, "most", INDICES(5))));
    network_store(&network, picks,
                  TYPED(DTYPE_INT64, SHAPE(5, 3), 0, 0, 3, 0, 0, 4, 0, 0, 0, 0, 0, 2, 0, 0, 1));
    assert_int_not_equal(network_judge(&network, NULL).verdict, VERDICT_FAIL);
}

// The best 3 of 4 values in each of many lines, each stored in a rotation of its own. The values of
// line n are 4n + 1 to 4n + 4, times 0.3; the first line's best is stored as `best`.
static Verdict judge_open_lines(Scope *scope, bool interleaved, double best) {
    enum { LINES = 1500, LENGTH = 4, K = 3 }; // more rows than are paired in one line
    Network network = network_start(scope);
    Tensor x = counting_tensor(scope, interleaved ? SHAPE(1, 1, LENGTH, LINES)
                                                  : SHAPE(1, 1, LINES, LENGTH));
    Tensor stored =
        counting_tensor(scope, interleaved ? SHAPE(1, 1, K, LINES) : SHAPE(1, 1, LINES, K));
    for (int line = 0; line < LINES; line++) {
        for (int i = 0; i < LENGTH; i++)
            values_of(x)[interleaved ? i * LINES + line : line * LENGTH + i] =
                LENGTH * line + i + 1;
        for (int i = 0; i < K; i++)
            values_of(stored)[interleaved ? i * LINES + line : line * K + i] =
                (float)(LENGTH * (line + 1) - (line + i) % K) * 0.3F;
    }
    values_of(stored)[0] = (float)best * 0.3F;
    int scores =
        PLAIN_NODE(&network, "scores", "Conv",
                   INPUTS(network_input(&network, "x", x),
                          network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1, 1), 0.3F))));
    int top =
        NODE(&network, "top", "TopK", INPUTS(scores, network_constant(&network, "k", INDICES(K))),
             WITH_INT("sorted", 0), WITH_INT("axis", interleaved ? 2 : -1));
    network_store(&network, top, stored);
    return network_judge(&network, NULL).verdict;
}

static void each_line_of_an_open_order_has_its_own(void **state) {
    for (int interleaved = 0; interleaved < 2; interleaved++) {
        assert_int_equal(judge_open_lines(*state, interleaved, 4), VERDICT_PASS);
        assert_int_equal(judge_open_lines(*state, interleaved, 1), VERDICT_FAIL);
        assert_int_equal(judge_open_lines(*state, interleaved, 3), VERDICT_FAIL);
    }
}

// Ones and a last 2, times 0.3, are all kept, and stored in that order.
static Verdict judge_open_line(Scope *scope, int count) {
    Network network = network_start(scope);
    Tensor x = counting_tensor(scope, SHAPE(1, 1, count)), stored = counting_tensor(scope, x.shape);
    for (int i = 0; i < count; i++) {
        values_of(x)[i] = i + 1 < count ? 1 : 2;
        values_of(stored)[i] = values_of(x)[i] * 0.3F;
    }
    int scores = PLAIN_NODE(&network, "scores", "Conv",
                            INPUTS(network_input(&network, "x", x),
                                   network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 0.3F))));
    int k = network_constant(&network, "k", INDICES(count));
    network_store(&network, NODE(&network, "top", "TopK", INPUTS(scores, k), WITH_INT("sorted", 0)),
                  stored);
    CaseResult result = network_judge(&network, NULL);
    if (result.verdict == VERDICT_UNCHECKED)
        assert_contains(result.message, "more rows than can be paired");
    return result.verdict;
}

static void an_open_order_of_too_many_rows_is_unchecked(void **state) {
    assert_int_equal(judge_open_line(*state, 100), VERDICT_PASS);
    assert_int_equal(judge_open_line(*state, 4097), VERDICT_UNCHECKED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(ties_may_reorder_replace_or_add_rows),
        SCOPED_TEST(a_tie_admits_only_its_own_outcomes),
        SCOPED_TEST(rows_that_ties_decide_must_still_be_rows_of_the_model),
        SCOPED_TEST(a_flat_map_may_give_any_rows),
        SCOPED_TEST(rows_that_do_not_tie_may_not),
        SCOPED_TEST(each_line_of_an_open_order_has_its_own),
        SCOPED_TEST(an_open_order_of_too_many_rows_is_unchecked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
