#include "commands/compare/compare.h"

#include "commands/gap.h"
#include "commands/option.h"
#include "commands/subject_mistake.h"
#include "conv/compute.h"
#include "mistakes/conv_call.h"
#include "mistakes/effect.h"

typedef struct {
    Scope *scope;
    Compared *compared;
    const JudgeOptions *options;
    Baseline *baseline; // once a variant has needed it
    Target target;
    Tensor right;
    double rms, negligible; // of that
    double *spare; // as large as the right output: fresh pages would cost more than the conv
} Comparer;

// No tolerance that lets a case pass allows an element this share of its own size and the rms.
static const double GROSS_ERROR = 0.25;

// How many evenly spread elements are looked at for such an error.
enum { GLANCES = 64 };

static double distance_at(const Tensor *right, const int64_t *index, int rank, double value) {
    const Shape *shape = &right->shape;
    bool inside = rank == shape->rank;
    for (int i = 0; inside && i < rank; i++)
        inside = index[i] < shape->dim[i];
    return inside ? distance(tensor_at(right, (size_t)shape_offset(shape, index)), value)
                  : INFINITY;
}

static void take_preview(const Tensor *right, const Tensor *y, double ignored, Preview *preview) {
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
                    distance_at(right, index, shape->rank, value) > ignored;
            }
}

// Spares most variants a replay. `suspect` is the offset of a likely error.
static bool is_grossly_off(const Comparer *comparer, const Tensor *y, size_t suspect) {
    const JudgeOptions *options = comparer->options;
    const Tensor *stored = comparer->compared->subject.stored;
    size_t count = tensor_count(y);
    for (size_t i = 0; count && i <= GLANCES; i++) {
        size_t at = i < GLANCES ? i * count / GLANCES : suspect;
        double size = fabs(tensor_at(y, at)),
               error = fabs(tensor_at(stored, at) - tensor_at(y, at));
        double allowed = options->fixed_tolerance ? options->atol + options->rtol * size
                                                  : GROSS_ERROR * (size + comparer->rms);
        if (isfinite(error) && error > allowed)
            return true;
    }
    return false;
}

static bool matches_expected(Scope *scope, const Baseline *baseline, const Subject *subject,
                             const Mistake *mistake, bool *matches) {
    Comparison comparison;
    if (!subject_compare(scope, baseline, subject, mistake, matches, &comparison))
        return false;
    *matches = *matches && !comparison.mismatched;
    return true;
}

static bool replay(Scope *scratch, Comparer *comparer, const Mistake *mistake, bool *matches) {
    const Compared *compared = comparer->compared;
    if (!comparer->baseline &&
        !((comparer->baseline = scope_alloc(comparer->scope, 1, sizeof(Baseline))) &&
          subject_baseline(comparer->scope, &compared->surveyed, comparer->options,
                           comparer->baseline)))
        return false;
    return matches_expected(scratch, comparer->baseline, &compared->subject, mistake, matches);
}

static bool compute_variant(Scope *scratch, const Comparer *comparer, const Mistake *mistake,
                            MistakenConv *conv) {
    if (conv->reworked || mistake->variants[0].cause->stage == STAGE_ARITHMETIC ||
        tensor_count(&conv->y) > tensor_count(&comparer->right))
        return mistake_finish(scratch, mistake, conv);
    ConvProblem plain = conv->problem;
    conv->y = tensor_wrap(conv->y.type, conv->y.shape, comparer->spare);
    return conv_spell_out_border(scratch, &plain) &&
           conv_compute(scratch, &plain.plan, &plain.x, &plain.w, plain.has_bias ? &plain.b : NULL,
                        comparer->spare);
}

// Gives the offset of the largest difference.
static size_t measure(const Comparer *comparer, const Tensor *y, VariantOutput *output) {
    if (!shape_equal(&y->shape, &comparer->right.shape)) {
        output->differing = shape_count(&y->shape);
        output->fingerprint = fingerprint_of(y);
        return 0;
    }
    Gaps gaps = gaps_between(&comparer->right, y, comparer->negligible);
    output->differing = gaps.count;
    output->largest = gaps.largest;
    output->fingerprint = (Fingerprint){y->shape, gaps.mixed,
                                        (double)tensor_count(y) * comparer->rms + fabs(gaps.mixed)};
    return gaps.offset;
}

static bool is_repeat(const Compared *compared, const VariantOutput *output) {
    for (size_t i = 0; i < compared->count; i++)
        if (compared->variants[i].cause == output->cause &&
            fingerprints_agree(&compared->variants[i].fingerprint, &output->fingerprint))
            return true;
    return false;
}

static bool try_variant(Comparer *comparer, Scope *scratch, Variant variant, bool *applies) {
    Compared *compared = comparer->compared;
    const Subject *subject = &compared->subject;
    variant.stored = subject->stored;
    variant.place = node_place((size_t)subject->site->node);
    Mistake mistake = mistake_with((Mistake){0}, variant);
    const ConvProblem *problem = target_conv(&comparer->target, variant.with_outer_pad);
    VariantOutput found = {.cause = variant.cause};
    MistakenConv conv;
    if (!mistake_prepare(scratch, &mistake, problem, &conv))
        return false;
    // An inverse variant is a guess, and only worth showing if it is right.
    bool guess = variant_is_inverse(&variant);
    bool fits = subject->stored && shape_equal(&conv.y.shape, &subject->stored->shape);
    *applies |= conv.possible && !guess;
    if (!conv.possible || (guess && !fits) || conv_is_unchanged(&conv, problem))
        return true;
    if (!compute_variant(scratch, comparer, &mistake, &conv))
        return false;
    size_t furthest = measure(comparer, &conv.y, &found);
    if (!found.differing || is_repeat(compared, &found))
        return true;
    if (fits && !is_grossly_off(comparer, &conv.y, furthest) &&
        !replay(scratch, comparer, &mistake, &found.matches_stored))
        return false;
    if (guess && !found.matches_stored)
        return true;
    found.said = mistake_text(comparer->scope, &mistake, &conv);
    take_preview(&comparer->right, &conv.y, comparer->negligible, &found.preview);
    return found.said && PUSH(comparer->scope, compared->variants, compared->count, found);
}

static void put_match_first(Compared *compared, size_t first) {
    VariantOutput *variants = compared->variants;
    for (size_t i = first + 1; i < compared->count; i++)
        if (variants[i].matches_stored && !variants[first].matches_stored) {
            VariantOutput match = variants[i];
            variants[i] = variants[first];
            variants[first] = match;
        }
}

static bool try_cause(Comparer *comparer, const Cause *cause, bool asked_for) {
    Compared *compared = comparer->compared;
    size_t first = compared->count;
    bool applies = false, ok = true;
    // A fitted cause has hundreds of rare variants; of pads-shifted, this leaves the shifts by one.
    enum { RAREST_FITTED = 2 };
    VariantCursor cursor = {cause->fitted ? RAREST_FITTED : RAREST - 1, cause,
                            .forward = !compared->subject.stored || compared->right_matches_stored};
    while (ok && next_variant(&comparer->target, &cursor)) {
        Scope scratch = scope_open(comparer->scope->context);
        ok = try_variant(comparer, &scratch, cursor.variant, &applies);
        scope_close(&scratch);
    }
    put_match_first(compared, first);
    if (!ok || compared->count > first || (!applies && !asked_for))
        return ok;
    return strings_add(comparer->scope, applies ? &compared->hidden : &compared->inapplicable,
                       cause->id);
}

static void find_twins(Compared *compared) {
    VariantOutput *variants = compared->variants;
    for (size_t i = 0; i < compared->count; i++)
        while (variants[i].twin < i && !fingerprints_agree(&variants[variants[i].twin].fingerprint,
                                                           &variants[i].fingerprint))
            variants[i].twin++;
}

// Frees the comparison before the variants take room: few of them need it.
static bool judge_right(Context *context, const JudgeOptions *options, Compared *compared) {
    Scope scratch = scope_open(context);
    Baseline baseline;
    bool ok = subject_baseline(&scratch, &compared->surveyed, options, &baseline) &&
              matches_expected(&scratch, &baseline, &compared->subject, &(Mistake){0},
                               &compared->right_matches_stored);
    scope_close(&scratch);
    return ok;
}

// A Pad before the conv may be what an exporter made of its padding, so both forms are tried.
static bool open_conv(Comparer *comparer, const ConvSite *site) {
    const SurveyedCase *surveyed = &comparer->compared->surveyed;
    Subject *subject = &comparer->compared->subject;
    Target *target = &comparer->target;
    Bindings given;
    bool ok = subject_operands(comparer->scope, surveyed, site, subject, &given);
    target->conv_count = site->outer_pad.node == ABSENT ? 1 : 2;
    for (int with_pad = 0; ok && with_pad < target->conv_count; with_pad++)
        ok = site_problem(comparer->scope, surveyed->test_case.graph, &surveyed->survey, site,
                          &given, with_pad, &target->convs[with_pad]);
    subject->problem = target->convs[0];
    return ok;
}

static bool compute_right(Comparer *comparer) {
    Scope *scope = comparer->scope;
    Compared *compared = comparer->compared;
    const Subject *subject = &compared->subject;
    const Tensor *right = &comparer->right, *stored = subject->stored;
    if (!subject_require_affordable(scope, subject) ||
        (stored && !judge_right(scope->context, comparer->options, compared)) ||
        !conv_solve(scope, &subject->problem, &comparer->right))
        return false;
    comparer->rms = finite_rms(tensor_doubles(right), tensor_count(right));
    comparer->negligible = gap_negligible(right);
    comparer->spare = scope_alloc_raw(scope, tensor_count(right), sizeof(double));
    take_preview(right, right, 0, &compared->right);
    if (stored)
        take_preview(right, stored, gap_visible(right, stored), &compared->stored);
    return comparer->spare != NULL;
}

static bool is_listed(const Strings *ids, const Cause *cause) {
    for (size_t i = 0; i < ids->count; i++)
        if (text_equal(ids->items[i], cause->id))
            return true;
    return false;
}

bool task_compare(Scope *scope, const CompareTask *task, Compared *compared) {
    Comparer comparer = {.scope = scope, .compared = compared, .options = &task->judge};
    const ConvSite *site = NULL;
    *compared = (Compared){0};
    if (!require_conv_causes(scope, &task->causes) ||
        !subject_open_case(scope, &task->choice, &compared->surveyed) ||
        !subject_find_site(scope, &compared->surveyed, task->choice.node, &site) ||
        !open_conv(&comparer, site) || !compute_right(&comparer))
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
    find_twins(compared);
    return true;
}
