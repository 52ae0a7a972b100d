#include "judge/pictures.h"

#include "mistakes/replay.h"

#include <inttypes.h>

// The last two axes at an element, or the whole of a tensor that has fewer.
typedef struct {
    int64_t first, rows, columns;
    Snippet caption;
} Plane;

static Plane plane_through(const Shape *shape, const int64_t *at) {
    int leading = (int)max_i64(shape->rank - 2, 0);
    int64_t corner[MAX_RANK] = {0};
    Plane plane = {.rows = shape->rank > 1 ? shape->dim[leading] : 1,
                   .columns = shape->rank > 0 ? shape->dim[shape->rank - 1] : 1,
                   .caption = {"["}};
    for (int axis = 0; axis < shape->rank; axis++) {
        corner[axis] = axis < leading ? min_i64(at[axis], shape->dim[axis] - 1) : 0;
        snippet_add(&plane.caption, "%s%s", axis ? "," : "",
                    axis < leading ? snippet_format("%" PRId64, corner[axis]).text : ":");
    }
    snippet_add(&plane.caption, "]");
    plane.first = shape_offset(shape, corner);
    return plane;
}

// Each cell shows the largest magnitude among its elements, so that a thin wrong border stays seen.
static bool draw(Scope *scope, const Tensor *tensor, const Tensor *minus, const int64_t *at,
                 Picture *picture) {
    if (!tensor_count(tensor))
        return true;
    Plane plane = plane_through(&tensor->shape, at);
    int64_t rows = min_i64(plane.rows, PICTURE_SIDE),
            columns = min_i64(plane.columns, PICTURE_SIDE);
    float *cells = scope_alloc(scope, (size_t)(rows * columns), sizeof *cells);
    for (int64_t i = 0; cells && i < plane.rows * plane.columns; i++) {
        double value = tensor_at(tensor, (size_t)(plane.first + i));
        double other = minus ? tensor_at(minus, (size_t)(plane.first + i)) : 0;
        value = distance(value, other) == 0 ? 0 : dtype_round(DTYPE_FLOAT32, value - other);
        float *cell = &cells[i / plane.columns * rows / plane.rows * columns +
                             i % plane.columns * columns / plane.columns];
        if (isnan(value) || fabs(value) > fabsf(*cell))
            *cell = (float)value;
    }
    *picture = (Picture){(int)rows, (int)columns, cells, text_copy(scope, plane.caption.text)};
    return cells && picture->caption;
}

bool picture_output(Scope *scope, const Output *output, OutputResult *result) {
    const Tensor *reference = &output->computed.tensor;
    const int64_t *at = result->worst.index;
    return draw(scope, output->stored, NULL, at, &result->stored) &&
           draw(scope, reference, NULL, at, &result->reference) &&
           (output->state != OUTPUT_COMPARED ||
            draw(scope, output->stored, reference, at, &result->difference));
}

typedef struct {
    Scope *scope;
    const Survey *survey;
    CaseResult *result;
} Kernels;

static bool draw_kernel(void *state, Scope *scratch, const Evaluation *at) {
    const Kernels *kernels = state;
    const Strings *named = &kernels->result->explanations[0].nodes;
    const ConvSite *site = survey_site(kernels->survey, (int)at->next);
    ConvSummary *summary = &kernels->result->convs[site - kernels->survey->sites];
    ConvProblem problem;
    bool is_named = false, present = false;
    for (size_t i = 0; i < named->count; i++)
        is_named |= text_equal(named->items[i], summary->node);
    return !is_named || (evaluation_next_conv(at, scratch, false, &problem, &present) &&
                         (!present || draw(kernels->scope, &problem.w, NULL, (int64_t[MAX_RANK]){0},
                                           &summary->kernel)));
}

bool picture_explained(Scope *scope, Scope *scratch, const Outputs *outputs, const Mistake *mistake,
                       CaseResult *result) {
    const Setup *setup = outputs->setup;
    Outputs replayed;
    if (!outputs_compute(scratch, setup, NULL, mistake, &replayed))
        return false;
    for (size_t i = 0; i < replayed.count; i++) {
        const Output *output = &replayed.items[i];
        for (size_t j = 0; output->state == OUTPUT_COMPARED && j < result->output_count; j++) {
            OutputResult *shown = &result->outputs[j];
            if (shown->mismatched &&
                text_equal(shown->name, setup->graph->values[output->value].name) &&
                !draw(scope, output->stored, &output->computed.tensor, shown->worst.index,
                      &shown->explained_difference))
                return false;
        }
    }
    return setup_visit_convs(scope->context, setup, NULL, draw_kernel,
                             &(Kernels){scope, setup->survey, result});
}

bool summarise_convs(Scope *scope, const Graph *graph, const Survey *survey, CaseResult *result) {
    result->convs = scope_alloc(scope, survey->site_count, sizeof(ConvSummary));
    for (size_t i = 0; result->convs && i < survey->site_count; i++) {
        const ConvProblem *problem = &survey->sites[i].problem;
        const Node *node = &graph->nodes[survey->sites[i].node];
        ConvSummary *summary = &result->convs[i];
        *summary =
            (ConvSummary){.node = text_copy(scope, node->name),
                          .op = text_copy(scope, node->op),
                          .attributes = text_copy(scope, conv_spec_text(&problem->spec).text),
                          .x = problem->x.shape,
                          .w = problem->w.shape,
                          .y = conv_output_shape(&problem->plan)};
        if (!summary->node || !summary->op || !summary->attributes)
            return false;
    }
    return result->convs != NULL;
}
