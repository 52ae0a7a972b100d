#include "commands/subject.h"

#include "base/random.h"
#include "base/spelling.h"
#include "commands/case_choice.h"
#include "graph/ops/conv.h"
#include "mistakes/replay.h"

enum { LIST_LENGTH = 1000 }; // of the convs' names in an error, which holds twice that

enum { DIGITS = 9, SMALL_SIZE = 5 };
enum { SEED_OF_X = 1, SEED_OF_W, SEED_OF_B };

bool case_survey(Scope *scope, SurveyedCase *surveyed) {
    const Case *test_case = &surveyed->test_case;
    return graph_survey(scope, test_case->graph, &test_case->inputs, &surveyed->survey) &&
           survey_require_valid(scope, test_case->graph, &surveyed->survey);
}

bool subject_open_case(Scope *scope, const SubjectChoice *choice, SurveyedCase *surveyed) {
    return case_choose(scope, choice->path, choice->case_name, &choice->data,
                       &surveyed->test_case) &&
           case_survey(scope, surveyed);
}

static bool fail_without_site(Scope *scope, const SurveyedCase *surveyed, const char *name) {
    const Graph *graph = surveyed->test_case.graph;
    const Survey *survey = &surveyed->survey;
    if (!survey->site_count)
        return fail(scope, survey->foreign_conv == ABSENT ? ERROR_INPUT : ERROR_UNSUPPORTED,
                    "%s: has no convolution%s", surveyed->test_case.path,
                    survey->foreign_conv == ABSENT ? "" : " of a kind that is supported");
    Text names = {.scope = scope};
    Spelling spelling = {.typed = name};
    size_t count = 0;
    for (size_t i = 0; i < survey->site_count; i++) {
        const char *own = graph->nodes[survey->sites[i].node].name;
        spelling_offer(&spelling, own);
        if (names.length < LIST_LENGTH)
            text_add(&names, "%s%.120s", count++ ? ", " : "", own);
    }
    if (count < survey->site_count)
        text_add(&names, " and %zu more", survey->site_count - count);
    const char *listed = text_finish(&names);
    return listed && fail(scope, ERROR_INPUT, "%s: has no conv called \"%.200s\"; it has %s%s",
                          surveyed->test_case.path, name, listed, spelling_hint(&spelling).text);
}

// The higher, the better the node fits the name; 0 if it does not.
static int fitness(const Case *test_case, const Node *node, const char *name) {
    if (!name)
        return bindings_find(&test_case->stored, node->outputs[0]) ? 2 : 1;
    if (text_equal(node->name, name))
        return 2;
    return text_equal(test_case->graph->values[node->outputs[0]].name, name);
}

bool subject_find_site(Scope *scope, const SurveyedCase *surveyed, const char *name,
                       const ConvSite **site) {
    const Case *test_case = &surveyed->test_case;
    const Graph *graph = test_case->graph;
    const char *output = NULL, *rival = NULL; // of the best, and of one that fits as well
    int best = 0;
    for (size_t i = 0; i < surveyed->survey.site_count; i++) {
        const ConvSite *candidate = &surveyed->survey.sites[i];
        const Node *node = &graph->nodes[candidate->node];
        const char *own = graph->values[node->outputs[0]].name;
        int fit = fitness(test_case, node, name);
        if (fit > best) {
            best = fit;
            *site = candidate;
            output = own;
            rival = NULL;
        } else if (name && fit && fit == best && !text_equal(own, output) &&
                   !text_equal(name, output)) {
            rival = own;
        }
    }
    if (rival)
        return fail(scope, ERROR_INPUT,
                    "%s: several convs are called \"%.200s\"; name one by its output, such as "
                    "%.200s or %.200s",
                    test_case->path, name, output, rival);
    return best || fail_without_site(scope, surveyed, name);
}

static bool has_input_data(const Case *test_case) {
    for (size_t i = 0; i < test_case->inputs.count; i++)
        if (test_case->inputs.items[i].tensor.data)
            return true;
    return !test_case->graph->input_count;
}

// Binds each of the node's inputs, with data if the case gives any. `runs` is false in a branch
// that the case's input does not take.
static bool gather_operands(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                            Bindings *operands, bool *runs) {
    const Case *test_case = &surveyed->test_case;
    const Node *node = &test_case->graph->nodes[site->node];
    Evaluation evaluation = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < node->input_count; i++)
        ok = node->inputs[i] == ABSENT || bindings_find(operands, node->inputs[i]) ||
             bindings_add(scope, operands, node->inputs[i], &(Tensor){0});
    // X comes first. Without inputs, wanting it would only compute the weights upstream.
    size_t unwanted = !has_input_data(test_case);
    Bindings wanted = {operands->count - unwanted, operands->items + unwanted};
    EvaluationOptions options = {.resume = &test_case->stored, .activity = "evaluating"};
    ok = ok &&
         evaluation_start_for(&evaluation, scope->context, test_case->graph, &test_case->inputs,
                              &wanted, options) &&
         evaluation_advance(&evaluation, (size_t)site->node);
    for (size_t i = 0; ok && i < operands->count; i++)
        operands->items[i].tensor = evaluation_take(&evaluation, operands->items[i].value, scope);
    *runs = ok && !evaluation_skips(&evaluation, node);
    evaluation_close(&evaluation);
    return ok;
}

// Deals the digits 1 to 9 in shuffled rounds, so that no small kernel or window is symmetric.
static bool seed_values(Scope *scope, Tensor *tensor, uint64_t seed, bool with_signs) {
    Random random = {seed};
    double deck[DIGITS] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, *values = tensor_alloc(scope, tensor);
    with_signs &= dtype_lowest(tensor->type) < 0;
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++) {
        int64_t dealt = (int64_t)(i % DIGITS), drawn = random_between(&random, dealt, DIGITS - 1);
        double digit = deck[drawn];
        deck[drawn] = deck[dealt];
        deck[dealt] = digit;
        values[i] = with_signs && random_bits(&random) % 3 == 0 ? -digit : digit;
    }
    return values != NULL;
}

// Room for a few windows, or as many as fill the output_shape.
static int64_t small_size(const ConvSpec *spec, const ConvAxis *axis, int i) {
    if (spec->has_output_shape)
        return ceil_div(spec->output_shape[i], axis->stride);
    if (spec->transposed)
        return SMALL_SIZE - 1 + (spec->pads_begin[i] + spec->pads_end[i]) / axis->stride;
    return max_i64(conv_span(axis), SMALL_SIZE - 2) + 2 * axis->stride;
}

// A Pad before the conv gets the seeded values, and adds its border to them.
static bool seed_input(Scope *scope, const ConvSite *site, Tensor *x, bool *sizes_chosen) {
    const ConvPlan *plan = &site->problem.plan;
    const OuterPad *pad = &site->outer_pad;
    int64_t begin[MAX_RANK] = {0}, end[MAX_RANK] = {0};
    *x = tensor_declare(x->type ? x->type : site->problem.w.type, conv_input_shape(plan));
    x->shape.dim[0] = plan->batch == UNKNOWN ? 1 : plan->batch;
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        begin[i + 2] = pad->node == ABSENT ? 0 : pad->begin[i];
        end[i + 2] = pad->node == ABSENT ? 0 : pad->end[i];
        *sizes_chosen |= axis->in == UNKNOWN;
        x->shape.dim[i + 2] = axis->in == UNKNOWN ? small_size(&site->problem.spec, axis, i)
                                                  : axis->in - begin[i + 2] - end[i + 2];
    }
    return shape_check(scope, &x->shape) && seed_values(scope, x, SEED_OF_X, false) &&
           (pad->node == ABSENT || tensor_pad(scope, x, begin, end, pad->border, 0, x));
}

static bool seed_operand(Scope *scope, const Graph *graph, Binding *operand, Subject *subject) {
    const ConvSite *site = subject->site;
    const ConvProblem *bare = &site->problem;
    Tensor *tensor = &operand->tensor;
    if (!shape_known(&bare->w.shape))
        return fail(scope, ERROR_INPUT,
                    "its weights %s have the shape %s; fix that with --shape, or give --input",
                    graph->values[site->w].name, shape_text(&bare->w.shape).text);
    if (operand->value == site->x) {
        subject->seeded_x = true;
        return seed_input(scope, site, tensor, &subject->sizes_chosen);
    }
    bool is_w = operand->value == site->w;
    if (!is_w && operand->value != site->b)
        return fail(scope, ERROR_UNSUPPORTED, "there are no values for its input %s",
                    graph->values[operand->value].name);
    *(is_w ? &subject->seeded_w : &subject->seeded_b) = true;
    *tensor = tensor_declare(tensor->type ? tensor->type : bare->x.type,
                             is_w ? bare->w.shape : SHAPE(bare->plan.out_channels));
    return seed_values(scope, tensor, is_w ? SEED_OF_W : SEED_OF_B, true);
}

bool subject_operands(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                      Subject *subject, Bindings *given) {
    const Case *test_case = &surveyed->test_case;
    const Node *node = &test_case->graph->nodes[site->node];
    bool runs = false;
    *subject = (Subject){.site = site, .node = node};
    *given = (Bindings){0};
    if (!gather_operands(scope, surveyed, site, given, &runs))
        return false;
    for (size_t i = 0; i < given->count; i++)
        if (!given->items[i].tensor.data &&
            !seed_operand(scope, test_case->graph, &given->items[i], subject))
            return fail_at_node(scope, test_case->graph, node);
    // Their shapes may decide what a Pad before the node adds.
    for (size_t i = 0; runs && i < test_case->inputs.count; i++) {
        const Binding *input = &test_case->inputs.items[i];
        if (!bindings_find(given, input->value) &&
            !bindings_add(scope, given, input->value, &input->tensor))
            return false;
    }
    const Tensor *stored = bindings_find(&test_case->stored, node->outputs[0]);
    bool seeded = subject->seeded_x || subject->seeded_w || subject->seeded_b;
    if (stored && stored->data && !seeded && conv_is_bare(operator_find(node)))
        subject->stored = stored;
    return true;
}

bool subject_of_site(Scope *scope, const SurveyedCase *surveyed, const ConvSite *site,
                     bool with_outer_pad, Subject *subject) {
    Bindings given;
    return subject_operands(scope, surveyed, site, subject, &given) &&
           site_problem(scope, surveyed->test_case.graph, &surveyed->survey, site, &given,
                        with_outer_pad, &subject->problem);
}

bool subject_require_affordable(Scope *scope, const Subject *subject) {
    Shape output = conv_output_shape(&subject->problem.plan);
    double work = (double)shape_count(&output) * (double)conv_terms(&subject->problem.plan);
    return work <= scope->context->max_work ||
           fail(scope, ERROR_LIMIT,
                "%.300s: needs %.3g multiply-adds, but the limit is %.3g (--max-work)",
                subject->node->name, work, scope->context->max_work);
}

Snippet subject_seeding_text(const Subject *subject) {
    static const char *const SEEDED[] = {NULL,           "X holds",        "W holds",
                                         "X and W hold", "B holds",        "X and B hold",
                                         "W and B hold", "X, W and B hold"};
    const char *seeded = SEEDED[subject->seeded_x + 2 * subject->seeded_w + 4 * subject->seeded_b];
    if (!seeded)
        return (Snippet){""};
    Snippet text = snippet_format("%s seeded values, as the case gives none", seeded);
    if (subject->sizes_chosen)
        snippet_add(&text, "; X's size is open, so it is taken as %s (--shape fixes it)",
                    shape_text(&subject->problem.x.shape).text);
    return text;
}
