// T as a dense matrix.
#include "base/file.h"
#include "commands/laws/geometry.h"
#include "commands/laws/node.h"
#include "conv/definition.h"
#include "formats/cases/folder.h"
#include "formats/tensor_file.h"

#include <inttypes.h>
#include <libgen.h>

typedef struct {
    const Tensor *w;
    double *row;
} Row;

static void enter_term(void *state, const ConvTerm *term) {
    const Row *row = state;
    if (term->x_offset >= 0)
        row->row[term->x_offset] = tensor_at(row->w, (size_t)term->w_offset);
}

static bool build_matrix(Scope *scope, const ConvProblem *problem, Tensor *matrix) {
    int64_t rows = count_outputs(&problem->plan), columns = count_inputs(&problem->plan);
    if ((double)rows * (double)columns > MAX_MATRIX_ENTRIES)
        return fail(scope, ERROR_LIMIT,
                    "its matrix has %" PRId64 " x %" PRId64 " entries, but the limit is %d", rows,
                    columns, MAX_MATRIX_ENTRIES);
    double *values = scope_alloc(scope, (size_t)(rows * columns), sizeof *values);
    Shape shape = conv_output_shape(&problem->plan);
    int64_t at[MAX_RANK] = {0};
    for (int64_t i = 0; values && columns && i < rows; i++) {
        conv_visit_terms(&problem->plan, at, enter_term, &(Row){&problem->w, values + i * columns});
        index_next(shape.rank, shape.dim, at);
    }
    *matrix = tensor_wrap(DTYPE_FLOAT64, SHAPE(rows, columns), values);
    return values != NULL;
}

// Whether a case would read the file as its model or as part of a data set.
static bool is_case_data(Scope *scope, const Graph *graph, const char *file) {
    char *copy = text_copy(scope, file);
    Folder folder = {0};
    if (copy && folder_list(scope, dirname(copy), &folder))
        for (size_t i = 0; i < folder.count; i++)
            if (file_same(folder.entries[i].path, file))
                return true;
    return file_same(graph->file, file);
}

bool task_laws_matrix(Scope *scope, const SubjectChoice *choice, const char *file,
                      WrittenMatrix *written) {
    SubjectChoice inputs_only = *choice;
    inputs_only.data.inputs_only = true;
    SurveyedCase surveyed;
    const ConvSite *site = NULL;
    PartMaker maker;
    CasePart part;
    Subject subject;
    Tensor matrix;
    if (!subject_open_case(scope, &inputs_only, &surveyed) ||
        !subject_find_site(scope, &surveyed, choice->node, &site) ||
        !part_maker_start(scope, &surveyed, &maker) || !part_of_site(scope, &maker, site, &part) ||
        !subject_of_site(scope, &part.surveyed, part.site, false, &subject))
        return false;
    if (is_case_data(scope, surveyed.test_case.graph, file))
        return fail(scope, ERROR_INPUT, "%s: is part of a case, so it is not replaced", file);
    if (!build_matrix(scope, &subject.problem, &matrix))
        return fail_at_node(scope, surveyed.test_case.graph, subject.node);
    *written = (WrittenMatrix){subject.node->name, matrix.shape, subject.problem.x.shape,
                               conv_output_shape(&subject.problem.plan), subject.seeded_w};
    return tensor_file_write(scope, file, "", &matrix);
}
