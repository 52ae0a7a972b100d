// Whether near ties account for each difference between the stored rows and ours.
#include "diagnose/selected_rows.h"
#include "diagnose/selection.h"
#include "graph/evaluate.h"
#include "tolerance/constants.h"

// Four runs of idle samples: a tie that needs more has too many outcomes to try.
enum { MOST_SAMPLES = 4 * IDLE_SAMPLES };

// What the samples so far have done to a group's rows.
typedef struct {
    const RowGroup *group;
    const RowSide *stored;
    bool *unsettled;    // for each row: some sample has lost it
    bool *loose;        // and: some sample has put a later row before an earlier one across its end
    size_t most_new;    // rows in one sample
    double limit;       // of the distance between two results for one row
    double least_limit; // that any sample has given
    bool *seen;         // for each stored row: some sample has had it in place of one of ours
    bool fewer, more;   // some sample has had that many rows
} Ties;

typedef struct {
    size_t alike;
    size_t unaccounted; // differences where no sample has found a tie
    size_t unseen;      // and where one has, but with another outcome
} Account;

// Counts the ends of rows that the side's order crosses and that are not loose; `learn` makes them
// so. Samples seldom keep two unsettled rows together, so they say little about their order.
static Account cross(const Ties *ties, const RowSide *side, bool learn) {
    size_t height = height_of(&ties->group->ours), length = ties->group->ours.length;
    Account crossed = {0};
    for (size_t row = 0, latest = 0; row + 1 < height; row++) {
        bool paired =
            side->pairing.distances[row] <= ties->limit && side->pairing.partners[row] != ABSENT;
        latest = paired ? (size_t)max_i64((int64_t)latest, side->pairing.partners[row]) : latest;
        bool overtaken = false;
        size_t block_end = row - row % length + length;
        for (size_t later = row + 1; later < block_end && !overtaken && !ties->loose[row]; later++)
            overtaken = side->pairing.distances[later] <= ties->limit &&
                        side->pairing.partners[later] != ABSENT &&
                        (size_t)side->pairing.partners[later] < latest;
        *(ties->unsettled[row] && ties->unsettled[row + 1] ? &crossed.unseen
                                                           : &crossed.unaccounted) += overtaken;
        ties->loose[row] |= learn && overtaken;
    }
    return crossed;
}

// An open order that reaches the output reaches all of it, also where ties leave a sample too few
// rows to show that.
static void loosen_open_lines(const Ties *ties, const RowSide *sample) {
    enum { SHUFFLED_SHARE = 4 }; // a shuffle moves half of the rows or more
    const Rows *rows = &ties->group->ours;
    size_t height = height_of(rows), moved = 0;
    for (size_t row = 0; row < height; row++)
        moved += sample->pairing.distances[row] < ANOTHER_ROW &&
                 sample->pairing.partners[row] != (int)row;
    for (size_t row = 0; SHUFFLED_SHARE * moved > height && row < height; row++)
        ties->loose[row] = (row + 1) % rows->length != 0;
}

static bool see_new_rows(Scope *scratch, const RowSide *sample, double limit, Ties *ties) {
    const Rows *ours = &ties->group->ours, *stored = &ties->stored->rows;
    bool *old = scope_alloc(scratch, height_of(&sample->rows), sizeof *old);
    Pairing pairing;
    if (!old ||
        !rows_pair(scratch, stored, &sample->rows, NOISE_GAIN * ties->group->roundoff, &pairing))
        return false;
    for (size_t row = 0; row < height_of(ours); row++)
        if (sample->pairing.partners[row] != ABSENT)
            old[sample->pairing.partners[row]] = true;
    for (size_t row = 0; row < height_of(stored); row++)
        ties->seen[row] |= pairing.distances[row] <= limit && !old[pairing.partners[row]];
    ties->fewer |= sample->rows.length < ours->length;
    ties->more |= sample->rows.length > ours->length;
    return true;
}

static bool learn_from_sample(Scope *scratch, const Outputs *outputs, const Noise *noise,
                              Ties *ties) {
    const Setup *setup = outputs->setup;
    EvaluationOptions options = replay_options(setup, outputs->mistake);
    Bindings sample = {0};
    RowSide side;
    double limit = 0;
    options.hooks[0] = noise_hook(noise);
    for (size_t i = 0; i < outputs->count; i++)
        if (!bindings_add(scratch, &sample, outputs->items[i].value, &(Tensor){0}))
            return false;
    if (!graph_evaluate_some(scratch, setup->graph, &setup->given, options, &sample) ||
        !row_side_pair(scratch, outputs, ties->group, &sample, &side))
        return false;
    if (!side.fits)
        return true;
    if (ties->group->open)
        loosen_open_lines(ties, &side);
    if (!row_side_drop_replaced(scratch, ties->group, &side, &limit))
        return false;
    size_t added = height_of(&side.rows);
    for (size_t row = 0; row < height_of(&ties->group->ours); row++) {
        ties->unsettled[row] |= side.pairing.partners[row] == ABSENT;
        added -= side.pairing.partners[row] != ABSENT;
    }
    ties->most_new = (size_t)max_i64((int64_t)ties->most_new, (int64_t)added);
    ties->limit = fmax(ties->limit, limit);
    ties->least_limit = fmin(ties->least_limit, limit);
    cross(ties, &side, true);
    // A row that can fall behind one that a sample has lost can be lost too.
    for (size_t row = height_of(&ties->group->ours); row-- > 1;)
        ties->unsettled[row - 1] |= ties->unsettled[row] && ties->loose[row - 1];
    return see_new_rows(scratch, &side, limit, ties);
}

// The stored side may have a new row for each of ours that it lacks, and as many more as a sample
// had.
static Account account_for_stored(const Ties *ties) {
    Account account = cross(ties, ties->stored, false);
    size_t height = height_of(&ties->group->ours), theirs = height_of(&ties->stored->rows);
    for (size_t row = 0; row < theirs; row++)
        account.unseen += !ties->seen[row];
    account.unseen += (theirs < height && !ties->fewer) || (theirs > height && !ties->more);
    for (size_t row = 0; row < height; row++) {
        // Nothing else compares an unsettled row.
        bool alike = ties->stored->pairing.distances[row] <=
                     (ties->unsettled[row] ? ties->least_limit : ties->limit);
        account.alike += alike;
        account.unseen -= alike && !ties->seen[ties->stored->pairing.partners[row]];
        account.unaccounted += !alike && !ties->unsettled[row];
    }
    account.unaccounted += theirs > height + ties->most_new;
    return account;
}

// Without a doubt, it still takes a few samples to learn which rows have no noise of their own.
static bool sample_ties(Context *context, const Outputs *outputs, Precision precision, Ties *ties,
                        Account *account) {
    Noise noise = {.gain = NOISE_GAIN, .precision = precision};
    *account = (Account){.unaccounted = SIZE_MAX};
    for (int idle = 0; idle < IDLE_SAMPLES && noise.sample < MOST_SAMPLES; noise.sample++) {
        Scope scratch = scope_open(context);
        bool ok = learn_from_sample(&scratch, outputs, &noise, ties);
        scope_close(&scratch);
        if (!ok)
            return false;
        Account before = *account;
        *account = account_for_stored(ties);
        idle = account->unaccounted < before.unaccounted ||
                       (!account->unaccounted && account->unseen < before.unseen)
                   ? 0
                   : idle + 1;
        if (account->unaccounted ? !account->alike && idle
                                 : !account->unseen && noise.sample + 1 >= THOROUGH_SAMPLES)
            break;
    }
    return true;
}

static bool justify_group(Scope *scope, Scope *scratch, Outputs *outputs, Precision precision,
                          const RowGroup *group) {
    size_t height = height_of(&group->ours);
    RowSide stored;
    Account account;
    Ties ties = {group, &stored, scope_alloc(scratch, height, sizeof(bool)),
                 .loose = scope_alloc(scratch, height, sizeof(bool)), .least_limit = ANOTHER_ROW};
    if (!ties.unsettled || !ties.loose || !row_side_pair(scratch, outputs, group, NULL, &stored))
        return false;
    if (!stored.fits)
        return true;
    if (!(ties.seen = scope_alloc(scratch, height_of(&stored.rows), sizeof(bool))) ||
        !sample_ties(scope->context, outputs, precision, &ties, &account))
        return false;
    size_t most = (size_t)max_i64((int64_t)height, (int64_t)height_of(&stored.rows));
    for (size_t i = 0; i < group->ours.count; i++) {
        Output *output = &outputs->items[group->members[i]];
        output->stored = stored_as_given(output);
        output->unarranged = NULL;
        output->state =
            stored.rows.length == group->ours.length ? OUTPUT_COMPARED : OUTPUT_OTHER_SHAPE;
        output->tied_rows = account.unaccounted ? 0 : most - account.alike;
        output->mostly_tied = 2 * output->tied_rows > most;
        output->unseen_outcome = !account.unaccounted && account.unseen;
    }
    for (size_t row = 0; row < height; row++)
        stored.pairing.partners[row] = ties.unsettled[row] ? ABSENT : stored.pairing.partners[row];
    return account.unaccounted || row_side_arrange(scope, outputs, group, &stored);
}

bool selection_justify(Scope *scope, Outputs *outputs, Precision precision) {
    Scope scratch = scope_open(scope->context);
    bool ok = true;
    for (Output *output = outputs->items; output < outputs->items + outputs->count; output++)
        if (has_too_many_open_rows(output) && output_differs(output)) {
            output->state = OUTPUT_UNJUDGED;
            output->comparison = (Comparison){0};
            output->computed.obstacle =
                "a TopK with sorted=0 gives more rows than can be paired with the expected ones";
        }
    for (size_t first = 0; ok && first < outputs->count; first++) {
        RowGroup group;
        ok = row_group_from(&scratch, outputs, first, &group) &&
             justify_group(scope, &scratch, outputs, precision, &group);
    }
    scope_close(&scratch);
    return ok;
}
