#include "commands/compare/compare.h"

#include "commands/subject_mistake.h"
#include "mistakes/effect.h"

typedef struct {
    Scope *scope;
    Compared *compared;
    Baseline baseline; // if the subject has an expected output
    Tensor right;
    double negligible; // a difference that the order of the sums can make
    size_t fingerprint_count;
    Fingerprint *fingerprints; // one for each alternative
} Comparer;

static bool differs_at(const Comparer *comparer, const int64_t *index, int rank, double value) {
    const Shape *shape = &comparer->right.shape;
    bool inside = rank == shape->rank;
    for (int i = 0; inside && i < rank; i++)
        inside = index[i] < shape->dim[i];
    return !inside || distance(tensor_at(&comparer->right, (size_t)shape_offset(shape, index)),
                               value) > comparer->negligible;
}

static void take_preview(const Comparer *comparer, const Tensor *y, Preview *preview) {
    const Shape *shape = &y->shape;
    int64_t rows = shape->rank > 1 ? shape->dim[shape->rank - 2] : 1;
    int64_t columns = shape->rank > 0 ? shape->dim[shape->rank - 1] : 1;
    int64_t planes = rows && columns ? shape_count(shape) / (rows * columns) : 0, index[MAX_RANK];
    *preview = (Preview){.shape = *shape,
                         .planes = (int)min_i64(planes, PREVIEW_PLANES),
                         .rows = (int)min_i64(rows, PREVIEW_ROWS),
                         .columns = (int)min_i64(columns, PREVIEW_COLUMNS)};
    for (int plane = 0; plane < preview->planes; plane++)
        for (int row = 0; row < preview->rows; row++)
            for (int column = 0; column < preview->columns; column++) {
                int64_t offset = (plane * rows + row) * columns + column;
                double value = preview->values[plane][row][column] = tensor_at(y, (size_t)offset);
                shape_index(shape, offset, index);
                preview->differs[plane][row][column] =
                    differs_at(comparer, index, shape->rank, value);
            }
}

// An output whose errors are half the expected values' size is not worth a replay.
static bool matches_expected(Scope *scratch, const Comparer *comparer, const Mistake *mistake,
                             const Tensor *y, bool *matches) {
    const Subject *subject = &comparer->compared->subject;
    Comparison comparison;
    Pair pair;
    *matches = false;
    if (!subject->stored || !shape_equal(&subject->stored->shape, &y->shape))
        return true;
    if (!pair_make(scratch, y, subject->stored, &pair))
        return false;
    if (mistake->count && 2 * pair_residual(&pair) > finite_rms(pair.stored, pair.count))
        return true;
    if (!subject_compare(scratch, &comparer->baseline, subject, mistake, matches, &comparison))
        return false;
    *matches = *matches && !comparison.mismatched;
    return true;
}

static void measure(const Comparer *comparer, const Tensor *y, VariantOutput *alternative) {
    const double *values = tensor_doubles(y), *right = tensor_doubles(&comparer->right);
    if (!shape_equal(&y->shape, &comparer->right.shape)) {
        alternative->differing = shape_count(&y->shape);
        return;
    }
    for (size_t i = 0, count = tensor_count(y); i < count; i++) {
        double gap = distance(values[i], right[i]);
        alternative->differing += gap > comparer->negligible;
        alternative->largest = fmax(alternative->largest, gap);
    }
}

static bool is_repeat(const Comparer *comparer, const Cause *cause, const Fingerprint *print) {
    for (size_t i = 0; i < comparer->fingerprint_count; i++)
        if (comparer->compared->alternatives[i].cause == cause &&
            fingerprints_agree(&comparer->fingerprints[i], print))
            return true;
    return false;
}

static bool try_variant(Comparer *comparer, Scope *scratch, Variant step, bool *applies) {
    Compared *compared = comparer->compared;
    const Subject *subject = &compared->subject;
    step.stored = subject->stored;
    step.place = node_place((size_t)subject->site->node);
    Mistake mistake = {.count = 1, .variants = {step}};
    VariantOutput found = {.cause = step.cause};
    MistakenConv conv;
    if (!mistake_prepare(scratch, &mistake, &subject->problem, &conv))
        return false;
    // An inverse variant is a guess, and only worth showing if it is right.
    bool guess = variant_is_inverse(&step);
    *applies |= conv.possible && !guess;
    if (!conv.possible || (guess && !shape_equal(&conv.y.shape, &subject->stored->shape)) ||
        conv_is_unchanged(&conv, &subject->problem))
        return true;
    if (!mistake_finish(scratch, &mistake, &conv))
        return false;
    Fingerprint print = fingerprint_of(&conv.y);
    measure(comparer, &conv.y, &found);
    if (!found.differing || is_repeat(comparer, step.cause, &print))
        return true;
    if (!matches_expected(scratch, comparer, &mistake, &conv.y, &found.matches_stored))
        return false;
    if (guess && !found.matches_stored)
        return true;
    found.said = mistake_text(comparer->scope, &mistake, &conv);
    take_preview(comparer, &conv.y, &found.preview);
    if (!found.said || !APPEND(comparer->scope, compared->alternatives, compared->count) ||
        !APPEND(comparer->scope, comparer->fingerprints, comparer->fingerprint_count))
        return false;
    compared->alternatives[compared->count - 1] = found;
    comparer->fingerprints[compared->count - 1] = print;
    return true;
}

static void put_match_first(Comparer *comparer, size_t first) {
    VariantOutput *alternatives = comparer->compared->alternatives;
    for (size_t i = first + 1; i < comparer->compared->count; i++)
        if (alternatives[i].matches_stored && !alternatives[first].matches_stored) {
            VariantOutput alternative = alternatives[i];
            Fingerprint print = comparer->fingerprints[i];
            alternatives[i] = alternatives[first];
            alternatives[first] = alternative;
            comparer->fingerprints[i] = comparer->fingerprints[first];
            comparer->fingerprints[first] = print;
        }
}

static bool try_cause(Comparer *comparer, const Cause *cause, bool asked_for) {
    Compared *compared = comparer->compared;
    size_t first = compared->count;
    bool applies = false, ok = true;
    Target target = target_of_conv(&compared->subject.problem);
    // Of pads-shifted, only the shifts by one.
    VariantCursor cursor = {cause->fitted ? 2 : RAREST - 1, cause,
                            .forward = !compared->subject.stored};
    while (ok && next_variant(&target, &cursor)) {
        Scope scratch = scope_open(comparer->scope->context);
        ok = try_variant(comparer, &scratch, cursor.variant, &applies);
        scope_close(&scratch);
    }
    put_match_first(comparer, first);
    if (!ok || compared->count > first || (!applies && !asked_for))
        return ok;
    Strings *list = applies ? &compared->hidden : &compared->inapplicable;
    const char **added = APPEND(comparer->scope, list->items, list->count);
    if (added)
        *added = cause->id;
    return added != NULL;
}

static void find_twins(const Comparer *comparer) {
    for (size_t i = 0; i < comparer->fingerprint_count; i++) {
        size_t twin = 0;
        while (twin < i &&
               !fingerprints_agree(&comparer->fingerprints[twin], &comparer->fingerprints[i]))
            twin++;
        comparer->compared->alternatives[i].twin = twin;
    }
}

static bool compute_right(Comparer *comparer, const JudgeOptions *options) {
    Compared *compared = comparer->compared;
    const Subject *subject = &compared->subject;
    const Tensor *right = &comparer->right;
    if (!subject_require_affordable(comparer->scope, subject) ||
        !conv_solve(comparer->scope, &subject->problem, &comparer->right) ||
        (subject->stored &&
         !subject_baseline(comparer->scope, &compared->surveyed, options, &comparer->baseline)) ||
        !matches_expected(comparer->scope, comparer, &(Mistake){0}, right,
                          &compared->right_matches_stored))
        return false;
    comparer->negligible = 1e-11 * finite_rms(tensor_doubles(right), tensor_count(right));
    take_preview(comparer, right, &compared->right);
    if (subject->stored) {
        // Stored values are rounded, so only a visible difference is marked.
        Comparer lenient = *comparer;
        lenient.negligible *= 1e11 * fmax(1e-4, 8 * dtype_roundoff(subject->stored->type));
        take_preview(&lenient, subject->stored, &compared->stored);
    }
    return true;
}

static bool is_listed(const Strings *ids, const Cause *cause) {
    for (size_t i = 0; i < ids->count; i++)
        if (text_equal(ids->items[i], cause->id))
            return true;
    return false;
}

bool task_compare(Scope *scope, const CompareTask *task, Compared *compared) {
    Comparer comparer = {.scope = scope, .compared = compared};
    const ConvSite *site = NULL;
    *compared = (Compared){0};
    for (size_t i = 0; i < task->causes.count; i++)
        if (!conv_cause_require(scope, task->causes.items[i]))
            return false;
    if (!subject_open_case(scope, &task->choice, &compared->surveyed) ||
        !subject_find_site(scope, &compared->surveyed, task->choice.node, &site) ||
        !subject_of_site(scope, &compared->surveyed, site, false, &compared->subject) ||
        !compute_right(&comparer, &task->judge))
        return false;
    for (size_t i = 0; i < cause_count(); i++) {
        const Cause *cause = cause_at(i);
        bool asked_for = is_listed(&task->causes, cause);
        bool is_convention = !cause->fitted && cause->stage != STAGE_ARITHMETIC;
        if ((task->causes.count ? asked_for : is_convention) &&
            !(scope_progress(scope, "trying each cause", i, cause_count()) &&
              try_cause(&comparer, cause, asked_for)))
            return false;
    }
    find_twins(&comparer);
    return true;
}
