#include "tolerance/rows.h"

#include "tolerance/comparison.h"

#include <float.h>

// So many columns of a tensor tell its rows apart; a mask has thousands.
enum { MOST_COLUMNS = 32 };

// Each pass pairs at least the closest rows that are left; the later ones find only unlike rows.
enum { PASSES = 3 };

// A column of zeros, or of rounding errors, is as large as this share of its tensor.
static const double LEAST_COLUMN = 1.0 / 1024;

static size_t width_of(const Rows *rows, size_t index) {
    const Shape *shape = &rows->tensors[index]->shape;
    return (size_t)shape_product(shape, rows->axes[index] + 1, shape->rank) / rows->interleaved;
}

static size_t row_start(const Rows *rows, size_t width, size_t row) {
    size_t block = row / rows->length, together = rows->interleaved;
    return ((block - block % together) * rows->length + row % rows->length * together +
            block % together) *
           width;
}

// Column by column.
static double *read_columns(Scope *scope, const Rows *rows, size_t *count) {
    size_t height = rows->blocks * rows->length, room = 0;
    for (size_t i = 0; i < rows->count; i++)
        room += (size_t)min_i64((int64_t)width_of(rows, i), MOST_COLUMNS);
    double *values = scope_alloc_raw(scope, room, height * sizeof *values), *next = values;
    *count = 0;
    for (size_t i = 0; values && i < rows->count; i++) {
        size_t width = width_of(rows, i), step = (width + MOST_COLUMNS - 1) / MOST_COLUMNS;
        for (size_t column = 0; column < width; column += step, ++*count)
            for (size_t row = 0; row < height; row++)
                *next++ = tensor_at(rows->tensors[i], row_start(rows, width, row) + column);
    }
    return values;
}

typedef struct {
    size_t columns, heights[2];
    const double *values[2];
    double *sizes; // of each column; any change of an integer is a whole one
} Table;

static void size_columns(const Rows *ours, Table *table) {
    size_t height = table->heights[0];
    for (size_t i = 0, first = 0; i < ours->count; i++) {
        size_t width = width_of(ours, i), step = (width + MOST_COLUMNS - 1) / MOST_COLUMNS;
        size_t count = width ? (width + step - 1) / step : 0;
        double whole = finite_rms(table->values[0] + first * height, count * height);
        for (size_t end = first + count; first < end; first++)
            table->sizes[first] =
                !dtype_is_float(ours->tensors[i]->type)
                    ? 1
                    : fmax(fmax(finite_rms(table->values[0] + first * height, height),
                                LEAST_COLUMN * whole),
                           DBL_MIN);
    }
}

// Stops once it is past `enough`.
static double row_distance(const Table *table, size_t our, size_t their, double enough) {
    double largest = 0;
    for (size_t column = 0; column < table->columns && largest <= enough; column++) {
        double apart = distance(table->values[0][column * table->heights[0] + our],
                                table->values[1][column * table->heights[1] + their]);
        largest = fmax(largest, apart / table->sizes[column]);
    }
    return largest;
}

typedef struct {
    const Table *table;
    size_t firsts[2], lengths[2];
    Pairing *pairing;
    bool *taken; // for each of their rows
} RowBlock;

static void join(const RowBlock *block, size_t our, size_t their, double apart) {
    block->pairing->partners[our] = (int)their;
    block->pairing->distances[our] = apart;
    block->taken[their] = true;
}

static void pair_same(const RowBlock *block, double same) {
    for (size_t i = 0, next = 0; i < block->lengths[0]; i++, next++)
        for (size_t tried = 0; tried < block->lengths[1]; tried++) {
            size_t our = block->firsts[0] + i, place = (next + tried) % block->lengths[1];
            size_t their = block->firsts[1] + place;
            double apart =
                block->taken[their] ? INFINITY : row_distance(block->table, our, their, same);
            if (apart <= same) {
                join(block, our, their, apart);
                next = place;
                break;
            }
        }
}

// Among the free rows of that side, 0 being ours; ABSENT if there is none.
static int nearest_row(const RowBlock *block, int side, size_t other, double *least) {
    int nearest = ABSENT;
    *least = INFINITY;
    for (size_t row = block->firsts[side]; row < block->firsts[side] + block->lengths[side];
         row++) {
        if (side ? block->taken[row] : block->pairing->partners[row] != ABSENT)
            continue;
        double apart = row_distance(block->table, side ? other : row, side ? row : other, *least);
        if (apart < *least) {
            *least = apart;
            nearest = (int)row;
        }
    }
    return nearest;
}

static void pair_nearest(const RowBlock *block) {
    for (size_t our = block->firsts[0]; our < block->firsts[0] + block->lengths[0]; our++) {
        double apart = 0;
        int their =
            block->pairing->partners[our] == ABSENT ? nearest_row(block, 1, our, &apart) : ABSENT;
        if (their != ABSENT && nearest_row(block, 0, (size_t)their, &apart) == (int)our)
            join(block, our, (size_t)their, apart);
    }
}

bool rows_pair(Scope *scope, const Rows *ours, const Rows *theirs, double same, Pairing *pairing) {
    Scope scratch = scope_open(scope->context);
    Table table = {.heights = {ours->blocks * ours->length, theirs->blocks * theirs->length}};
    *pairing = (Pairing){scope_alloc_raw(scope, table.heights[0], sizeof(int)),
                         scope_alloc_raw(scope, table.heights[0], sizeof(double))};
    table.values[0] = read_columns(&scratch, ours, &table.columns);
    table.values[1] = read_columns(&scratch, theirs, &table.columns);
    table.sizes = scope_alloc(&scratch, table.columns, sizeof(double));
    bool *taken = scope_alloc(&scratch, table.heights[1], sizeof *taken);
    bool ok = pairing->partners && pairing->distances && table.values[0] && table.values[1] &&
              table.sizes && taken;
    if (ok)
        size_columns(ours, &table);
    for (size_t row = 0; ok && row < table.heights[0]; row++) {
        pairing->partners[row] = ABSENT;
        pairing->distances[row] = INFINITY;
    }
    for (size_t i = 0; ok && i < ours->blocks; i++) {
        RowBlock block = {&table,
                          {i * ours->length, i * theirs->length},
                          {ours->length, theirs->length},
                          pairing,
                          taken};
        pair_same(&block, same);
        for (int pass = 0; pass < PASSES; pass++)
            pair_nearest(&block);
    }
    scope_close(&scratch);
    return ok;
}

bool rows_arrange(Scope *scope, const Rows *ours, const Rows *theirs, const int *partners,
                  size_t index, Tensor *arranged) {
    const Tensor *from = theirs->tensors[index];
    size_t width = width_of(ours, index);
    *arranged = *ours->tensors[index];
    double *values = tensor_detach(scope, arranged);
    for (size_t row = 0; values && row < ours->blocks * ours->length; row++)
        if (partners[row] != ABSENT)
            tensor_read(from, row_start(theirs, width, (size_t)partners[row]), width,
                        values + row_start(ours, width, row));
    arranged->type = from->type;
    return values != NULL;
}
