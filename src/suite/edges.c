// What the neighbours of a shrunk recipe tell about its bug.
#include "suite/shrinker.h"

// A fault that needs rare values, such as a sum near a tie, stops shrinking wherever they vanish.
static bool shows_with_other_values(Shrinker *shrinker, const Recipe *recipe) {
    enum { OTHER_SEEDS = 6 };
    uint64_t *seed = &shrinker->shrunk->seed, own = *seed;
    bool shown = false;
    while (!shown && ++*seed - own <= OTHER_SEEDS)
        shown = shrinker_test(shrinker, recipe) == SHOWS_IT;
    *seed = own;
    return shown;
}

static void note_edge(Shrinker *shrinker, const int64_t *size, Edge edge) {
    Shrunk *shrunk = shrinker->shrunk;
    Recipe smaller = shrinker_with_field(shrinker, size, &(int64_t){*size - 1}, sizeof *size);
    edge.size = *size;
    for (size_t i = 0; i < shrunk->edge_count; i++)
        if (text_equal(shrunk->edges[i].id, edge.id) && shrunk->edges[i].size == edge.size)
            return;
    if (*size < notable_size(shrinker->symptom) || shrunk->by_chance ||
        shrunk->edge_count == MOST_EDGES || shrinker_test(shrinker, &smaller) != PASSES)
        return;
    shrunk->edges[shrunk->edge_count++] = edge;
    shrunk->by_chance = shows_with_other_values(shrinker, &smaller);
    if (shrunk->by_chance)
        shrunk->edge_count = 0;
}

// Whether the limit on the maps stays where it is when each has a group of its own.
static bool counts_all_maps(Shrinker *shrinker) {
    Recipe spread = shrinker->shrunk->recipe;
    if (spread.groups > 1 || spread.out_per_group < notable_size(shrinker->symptom))
        return false;
    spread.groups = spread.out_per_group;
    spread.out_per_group = 1;
    Recipe fewer = spread;
    fewer.groups--;
    return shrinker_test(shrinker, &spread) == SHOWS_IT &&
           shrinker_test(shrinker, &fewer) == PASSES;
}

#define EDGE(id, before, after) ((Edge){id, before, after, 0})

void find_edges(Shrinker *shrinker) {
    const Edge sides[] = {EDGE("width", "a width of ", ""), EDGE("height", "a height of ", ""),
                          EDGE("depth", "a depth of ", "")};
    const Recipe *recipe = &shrinker->shrunk->recipe;
    bool grouped = recipe->groups > 1;
    note_edge(shrinker, &recipe->batch, EDGE("batch", "a batch of ", ""));
    note_edge(shrinker, &recipe->groups, EDGE("groups", "", " groups"));
    note_edge(shrinker, &recipe->in_per_group,
              EDGE("channels", "", grouped ? " channels in a group" : " channels"));
    note_edge(shrinker, &recipe->out_per_group,
              EDGE("maps", "", grouped ? " maps in a group" : " maps"));
    shrinker->shrunk->across_groups = counts_all_maps(shrinker);
    for (size_t i = 0; i < COUNT_OF(sides) && (int)i < recipe->rank; i++)
        note_edge(shrinker, &recipe->axis[recipe->rank - 1 - (int)i].in, sides[i]);
    for (const RecipeAxis *axis = recipe->axis; axis < recipe->axis + recipe->rank; axis++) {
        note_edge(shrinker, &axis->kernel, EDGE("kernel", "a kernel of ", ""));
        note_edge(shrinker, &axis->stride, EDGE("stride", "a stride of ", ""));
        note_edge(shrinker, &axis->dilation, EDGE("dilation", "a dilation of ", ""));
        note_edge(shrinker, &axis->pad_begin, EDGE("pad", "a pad of ", ""));
        note_edge(shrinker, &axis->pad_end, EDGE("pad", "a pad of ", ""));
    }
}

// Shrinking makes any conv pointwise, any grouped one depthwise, and pads asymmetric. Only growing
// it again shows whether that matters.
void find_needless_features(Shrinker *shrinker) {
    Shrunk *shrunk = shrinker->shrunk;
    Features features = recipe_features(&shrunk->recipe);
    Recipe longer = shrunk->recipe, deeper = shrunk->recipe, even = shrunk->recipe;
    for (RecipeAxis *axis = even.axis; axis < even.axis + even.rank; axis++)
        axis->pad_begin = axis->pad_end = max_i64(axis->pad_begin, axis->pad_end);
    longer.axis[longer.rank - 1].kernel++;
    longer.axis[longer.rank - 1].in += !longer.transposed;
    deeper.in_per_group++;
    if (features & FEATURE(POINTWISE) && shrinker_test(shrinker, &longer) == SHOWS_IT)
        shrunk->needless |= FEATURE(POINTWISE);
    if (features & FEATURE(ASYMMETRIC_PADS) && shrinker_test(shrinker, &even) == SHOWS_IT)
        shrunk->needless |= FEATURE(ASYMMETRIC_PADS);
    if (features & FEATURE(DEPTHWISE) && shrinker_test(shrinker, &deeper) == SHOWS_IT)
        shrunk->needless |= FEATURE(DEPTHWISE) | FEATURE(MULTIPLIER);
}
