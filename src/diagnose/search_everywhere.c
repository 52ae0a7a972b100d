// A runtime's mistake: one reading in every node of one operator, or of both.
#include "diagnose/search.h"
#include "mistakes/replay.h"

// Past these, a variant's number means different things in different nodes.
enum { COMMON_VARIANTS = 32 };

struct CensusRow {
    size_t nodes[2]; // of Conv and of ConvTranspose
    bool outer_pads;
    int rarity;
};

static bool count_problem(Scope *scratch, CensusRow *rows, const ConvProblem *problem,
                          bool with_pad) {
    ConvProblem bare = problem_without_data(problem);
    Target target = target_of_conv(problem);
    for (VariantCursor cursor = {.most = RAREST}; next_variant(&target, &cursor);) {
        if (cursor.variant.number >= COMMON_VARIANTS) {
            cursor.end = 0;
            continue;
        }
        Mistake mistake = mistake_of(cursor.variant.cause, cursor.variant.number);
        MistakenConv conv;
        if (!mistake_prepare(scratch, &mistake, &bare, &conv))
            return false;
        if (!conv.possible)
            continue;
        CensusRow *row =
            &rows[cause_position(cursor.variant.cause) * COMMON_VARIANTS + cursor.variant.number];
        int rarity = cursor.rarity;
        row->rarity = row->nodes[0] + row->nodes[1] ? (int)min_i64(row->rarity, rarity) : rarity;
        row->nodes[problem->plan.transposed]++;
        row->outer_pads |= with_pad;
    }
    return true;
}

static bool count_conv(void *rows, Scope *scratch, const Evaluation *at) {
    for (int with_pad = 0; with_pad <= 1; with_pad++) {
        ConvProblem problem;
        bool present = false;
        if (!evaluation_next_conv(at, scratch, with_pad, &problem, &present) ||
            (present && !count_problem(scratch, rows, &problem, with_pad)))
            return false;
    }
    return true;
}

bool search_take_census(Search *search, Census *census) {
    census->rows = scope_alloc(search->scope, cause_count() * COMMON_VARIANTS, sizeof(CensusRow));
    return census->rows && setup_visit_convs(search->scope->context, search->baseline->setup, NULL,
                                             count_conv, census->rows);
}

static bool try_row(Search *search, const CensusRow *row, Mistake mistake) {
    static const char *const OPS[] = {"Conv", "ConvTranspose", NULL};
    int first = row->nodes[0] && row->nodes[1] ? 2 : row->nodes[1] > 0;
    for (int op = first; op >= (first == 2 ? 0 : first); op--)
        for (int with_pad = row->outer_pads; with_pad >= 0 && search_goes_on(search); with_pad--) {
            mistake.variants[0].place = (Place){AT_EVERY_NODE, .op = OPS[op]};
            mistake.variants[0].with_outer_pad = with_pad;
            if (!search_try_everywhere(search, &mistake))
                return false;
        }
    return true;
}

bool search_everywhere(Search *search, const Census *census, int rarity) {
    size_t count = census->rows ? cause_count() * COMMON_VARIANTS : 0;
    for (size_t i = 0; i < count; i++) {
        const CensusRow *row = &census->rows[i];
        if (row->nodes[0] + row->nodes[1] < 2 || row->rarity != rarity)
            continue;
        if (!scope_progress(search->scope, "trying each cause in every node", i, count) ||
            !try_row(search, row,
                     mistake_of(cause_at(i / COMMON_VARIANTS), (int)(i % COMMON_VARIANTS))))
            return false;
    }
    return true;
}
