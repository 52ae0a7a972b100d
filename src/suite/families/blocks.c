// Sizes on both sides of the blocks that kernels work in, and of the indices that they count with.
#include "suite/families/maker.h"
#include "suite/measures.h"

#include <math.h>

// Stands for the size that is swept.
enum { N = -1 };

// Every remainder of a small tile, then each multiple of 2 and 3 that a block may have.
static const int64_t ALL_SIZES[] = {
    4,   5,   6,   7,   8,   9,   10,  11,  12,  13,  14,  15,   16,   17,   19,   23,
    24,  25,  31,  32,  33,  47,  48,  49,  63,  64,  65,  96,   97,   127,  128,  129,
    192, 193, 255, 256, 257, 384, 385, 511, 512, 513, 769, 1023, 1024, 1025, 2049, 4099};
static const int64_t SOME_SIZES[] = {7, 8, 9, 16, 18, 31, 33, 64, 67, 130, 256, 263, 517, 1031};

static bool add_sweep(Maker *maker, UsualLayer layer, const int64_t *sizes, size_t count) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        UsualLayer sized = layer;
        int64_t *fields[] = {&sized.groups, &sized.channels, &sized.maps,
                             &sized.height, &sized.width,    &sized.depth};
        bool swept = false;
        for (size_t j = 0; j < COUNT_OF(fields); j++)
            if (*fields[j] == N)
                *fields[j] = sizes[i], swept = true;
        Recipe recipe = layer_recipe(maker, sized);
        recipe.batch = swept ? 1 : sizes[i];
        ok = add_recipe(maker, recipe);
    }
    return ok;
}

// A layer without an N has its batch swept.
static bool add_sweeps(Maker *maker) {
    static const UsualLayer THOROUGH[] = {
        LAYER(1, N, 3, 1, 1, 2, 3), LAYER(1, N, 2, 3, 1, 3, 3), LAYER(1, 3, N, 1, 1, 3, 6),
        LAYER(1, 2, N, 3, 1, 2, 3), LAYER(N, 1, 1, 3, 1, 3, 4), LAYER(1, 2, 2, 3, 1, 3, N),
        LAYER(1, 2, 2, 3, 1, N, 3), LAYER(1, 3, 5, 1, 1, 1, N), LAYER(1, 2, 2, 3, 1, 2, 3)};
    // The images of networks, and planes whose size is a power of two.
    static const int64_t SIDES[] = {7, 14, 16, 28, 32, 56, 64, 112, 128};
    static const UsualLayer SQUARE[] = {LAYER(1, 2, 2, 3, 1, N, N), LAYER(1, 3, 2, 1, 1, N, N),
                                        LAYER(2, 1, 1, 3, 2, N, N)};
    static const UsualLayer BRIEF[] = {LAYER(N, 2, 2, 3, 1, 2, 3),
                                       LAYER(N, 1, 2, 3, 1, 2, 3),
                                       LAYER(2, N, 2, 3, 1, 2, 3),
                                       LAYER(2, 2, N, 3, 1, 2, 3),
                                       LAYER(2, 1, 1, 3, 1, 3, N),
                                       LAYER(2, 1, 1, 3, 2, 3, N),
                                       LAYER(2, 1, 1, 5, 1, N, 5),
                                       LAYER(1, 2, 2, 3, 2, 3, N),
                                       LAYER(1, 2, 2, 3, 2, N, 3),
                                       LAYER(1, 3, 2, 1, 1, 2, 2),
                                       LAYER(2, 1, 1, 3, 1, 2, 3),
                                       LAYER(1, 2, 2, 5, 1, 0, N),
                                       LAYER(1, N, 2, 3, 1, 0, 5),
                                       LAYER(1, N, 1, 1, 1, 3, 3),
                                       LAYER(1, 1, N, 5, 1, 3, 3),
                                       LAYER(1, 17, 9, 1, 1, 1, 1),
                                       VOLUME_LAYER(1, 2, 2, 3, 1, N, 2, 2),
                                       TRANSPOSED_LAYER(1, N, 2, 3, 2, 2, 3),
                                       TRANSPOSED_LAYER(1, 2, N, 3, 2, 2, 3),
                                       TRANSPOSED_LAYER(N, 1, 1, 4, 2, 2, 3),
                                       TRANSPOSED_LAYER(1, 2, 2, 4, 2, 2, N),
                                       TRANSPOSED_LAYER(1, 2, 2, 3, 2, N, 2),
                                       TRANSPOSED_LAYER(1, 2, 2, 3, 2, 2, 2)};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(SQUARE); i++)
        ok = add_sweep(maker, SQUARE[i], SIDES, COUNT_OF(SIDES));
    for (size_t i = 0; ok && i < COUNT_OF(THOROUGH); i++)
        ok = add_sweep(maker, THOROUGH[i], ALL_SIZES, COUNT_OF(ALL_SIZES));
    for (size_t i = 0; ok && i < COUNT_OF(BRIEF); i++)
        ok = add_sweep(maker, BRIEF[i], SOME_SIZES, COUNT_OF(SOME_SIZES));
    return ok;
}

// One axis has a long kernel, stride, dilation or pad, and the other has none.
static bool add_long_steps(Maker *maker, bool transposed, int rank, int index) {
    static const int64_t LENGTHS[] = {4, 5, 8, 9, 17, 33, 65, 129, 257};
    bool ok = true;
    for (size_t i = transposed || index + 1 < rank; ok && i < COUNT_OF(LENGTHS); i += rank) {
        int64_t n = LENGTHS[i], in = transposed ? 4 : 2 * n + 3;
        const RecipeAxis axes[] = {{in, n, 1, 1, n / 2, .pad_end = n / 2},
                                   {in, 3, n, 1, 1, .pad_end = 1},
                                   {in, 3, 1, n, n, .pad_end = n - 1},
                                   {transposed ? n + 4 : 4, 3, 1, 1, n, .pad_end = 2}};
        Recipe recipe = layer_recipe(
            maker, (UsualLayer){1, 2, 2, 2, 1, rank > 1 ? 3 : 0, 3, .transposed = transposed});
        for (size_t j = 0; ok && j < COUNT_OF(axes); j++) {
            recipe.axis[index] = axes[j];
            ok = add_recipe(maker, recipe);
        }
    }
    return ok;
}

// Up to `most`, and evenly spread in its logarithm. A third are multiples of 8.
static int64_t draw_size(Random *random, double most) {
    int64_t size = (int64_t)exp2(log2(most) * (0.3 + 0.7 * random_unit(random)));
    return size > 8 && random_bits(random) % 3 == 0 ? size / 8 * 8 : size;
}

// Thin layers miss what needs two or three axes to be past a block at once.
static bool add_mixed_sizes(Maker *maker) {
    enum { COUNT = 160, LEAST_WORK = 20000, MOST_WORK = 600000, MOST_VALUES = 40000 };
    Random random = {0};
    bool ok = true;
    for (int added = 0; ok && added < COUNT;) {
        UsualLayer layer = {.groups = random_bits(&random) % 4 ? 1 : draw_size(&random, 64)};
        layer.channels = layer.groups > 1 && random_bits(&random) % 2 ? 1 : draw_size(&random, 600);
        layer.maps = layer.channels == 1 ? 1 : draw_size(&random, 300);
        layer.kernel = 1 + 2 * (random_between(&random, 0, 6) / 3);
        layer.stride = 1 + (random_bits(&random) % 4 == 0);
        layer.height = draw_size(&random, 80);
        layer.width = draw_size(&random, 160);
        layer.transposed = random_bits(&random) % 6 == 0;
        Recipe recipe = layer_recipe(maker, layer);
        recipe.batch = random_bits(&random) % 4 ? 1 : draw_size(&random, 20);
        int64_t work = recipe_measures(&recipe).of[MEASURE_PRODUCTS];
        if (work < LEAST_WORK || work > MOST_WORK || recipe_size(&recipe) > MOST_VALUES)
            continue;
        ok = add_recipe(maker, recipe);
        added++;
    }
    return ok;
}

static bool add_layers(Maker *maker, const UsualLayer *layers, size_t count) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_recipe(maker, layer_recipe(maker, layers[i]));
    return ok;
}

bool add_block_cases(Maker *maker) {
    static const UsualLayer BEYOND[] = {
        // Past 2^16 on one axis, in one plane, or in one tensor.
        LAYER(1, 1, 1, 3, 1, 0, 66003), LAYER(1, 1, 1, 3, 1, 2, 66003),
        LAYER(1, 1, 1, 3, 1, 66003, 1), LAYER(1, 2, 2, 3, 1, 259, 261),
        LAYER(1, 2, 2, 3, 2, 259, 261), LAYER(1, 2, 2, 1, 1, 259, 261),
        LAYER(5, 1, 1, 3, 1, 130, 131), LAYER(1, 66003, 2, 1, 1, 1, 2),
        LAYER(1, 1, 66003, 1, 1, 1, 2), LAYER(1, 91, 93, 3, 1, 3, 4), LAYER(7400, 1, 1, 3, 1, 3, 3),
        VOLUME_LAYER(1, 1, 1, 3, 1, 41, 41, 41), TRANSPOSED_LAYER(1, 1, 1, 3, 2, 259, 261),
        TRANSPOSED_LAYER(1, 131, 129, 2, 2, 2, 2), TRANSPOSED_LAYER(1, 1, 1, 4, 2, 0, 33003),
        // Past a block of a matrix product on two or three sides.
        LAYER(1, 261, 259, 1, 1, 3, 3), LAYER(1, 521, 131, 1, 1, 5, 7),
        LAYER(1, 131, 67, 1, 1, 17, 17), LAYER(1, 261, 5, 1, 1, 23, 23),
        LAYER(1, 5, 261, 1, 1, 23, 23), LAYER(1, 67, 35, 3, 1, 13, 11),
        LAYER(1, 256, 256, 1, 1, 4, 4), LAYER(1, 1031, 67, 1, 1, 1, 1),
        // Kernels of many taps.
        LAYER(1, 2, 3, 9, 1, 10, 11), LAYER(1, 3, 8, 11, 4, 23, 27), LAYER(2, 1, 1, 13, 1, 14, 15),
        LAYER(2, 1, 1, 31, 1, 9, 33), LAYER(1, 1, 2, 1025, 1, 0, 40),
        TRANSPOSED_LAYER(1, 2, 2, 16, 8, 3, 4)};
    bool ok = add_sweeps(maker);
    for (int transposed = 0; ok && transposed <= 1; transposed++)
        ok = add_long_steps(maker, transposed, 1, 0) && add_long_steps(maker, transposed, 2, 0) &&
             add_long_steps(maker, transposed, 2, 1);
    return ok && add_layers(maker, BEYOND, COUNT_OF(BEYOND)) && add_mixed_sizes(maker);
}

// A file holds at most 2 GiB, so a Pad makes the input, and a stride keeps the output small. Its
// last rows lie past 2^31 bytes.
static bool add_padded_input(Maker *maker) {
    enum { SIDE = 1 << 15, STRIDE = 61 };
    Recipe recipe = layer_recipe(maker, (UsualLayer)LAYER(1, 1, 1, 3, STRIDE, 200, 200));
    recipe.lead = LEAD_PAD_EDGE;
    recipe.axis[0].margin_begin = ((int64_t)1 << 31) / (int64_t)dtype_size(recipe.type) / SIDE;
    recipe.axis[1].margin_begin = SIDE - recipe.axis[1].in;
    return add_recipe(maker, recipe);
}

bool add_large_cases(Maker *maker) {
    static const UsualLayer LAYERS[] = {
        // Offsets that float32 cannot hold.
        LAYER(1, 1, 1, 3, 1, 0, (1 << 24) + 67), LAYER(1, 1, 1, 3, 1, 4099, 4101),
        // The unfolded input, or a ConvTranspose's output before folding, passes 2^31 bytes...
        LAYER(1, 16, 1, 7, 1, 831, 833), TRANSPOSED_LAYER(1, 1, 16, 7, 1, 831, 833),
        // ...or 2^31 values.
        LAYER(1, 1, 1, 1025, 1, 0, (1 << 21) + 67), LAYER(1, 4, 1, 23, 1, 1027, 1029),
        // More than 2^32 products.
        LAYER(1, 256, 256, 3, 1, 87, 89)};
    return !maker->options->large ||
           (add_layers(maker, LAYERS, COUNT_OF(LAYERS)) && add_padded_input(maker));
}
