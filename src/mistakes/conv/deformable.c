// Mistakes in DeformConv's offsets.
#include "mistakes/conv/edit.h"

static int swap_variants(const ConvProblem *problem) {
    return problem->deformation.present && problem->plan.rank > 1;
}

static int64_t axis_reversed(int64_t index, int64_t size, int64_t rank) {
    (void)size;
    return deform_reversed_channel(index, rank);
}

static bool swap_offsets(ConvEdit *m) {
    int rank = m->problem->plan.rank;
    say(m, "each tap's offsets read %s",
        rank == 2 ? "as (x, y)" : "from the last axis to the first");
    return pick_slices(m->scope, &m->problem->deformation.offsets, 1, axis_reversed, rank);
}

static const Cause ROWS[] = {
    {.id = "offsets-swapped",
     .stage = STAGE_INPUT,
     .variants = swap_variants,
     .apply = swap_offsets,
     .summary = "DeformConv's offsets are read as (x, y)",
     .usually = "ONNX and torchvision list each tap's offsets as (y, x); grid_sample and optical "
                "flow list x first.",
     .example = "In [1,2;4,5], the tap at the 1 with the offsets (0,1) reads 2; swapped, 4."},
};

const CauseFamily DEFORMABLE_CAUSES = {ROWS, COUNT_OF(ROWS)};
