#include "commands/laws/echelon.h"

#include "graph/ops/vector.h"
#include <math.h>
#include <string.h>

bool echelon_start(Scope *scope, Echelon *echelon, int64_t columns, int64_t band) {
    *echelon = (Echelon){.columns = columns,
                         .band = band,
                         .pivots = scope_alloc_raw(scope, (size_t)(columns * band), sizeof(double)),
                         .lengths = scope_alloc(scope, (size_t)columns, sizeof(int64_t)),
                         .row = scope_alloc(scope, (size_t)columns, sizeof(double)),
                         .first = columns};
    return echelon->pivots && echelon->lengths && echelon->row;
}

void echelon_clear(Echelon *echelon, double prime) {
    if (prime != echelon->prime)
        memset(echelon->powers_of_two, 0, sizeof echelon->powers_of_two);
    echelon->prime = prime;
    echelon->rank = 0;
    memset(echelon->lengths, 0, (size_t)echelon->columns * sizeof *echelon->lengths);
}

// The residue nearest to 0, of an integer below 2^52.
static inline double reduce(double value, double prime, double inverse) {
    return value - round_small(value * inverse) * prime;
}

static double power(double base, int64_t exponent, double prime) {
    double result = 1, inverse = 1 / prime;
    for (; exponent; exponent /= 2) {
        result = exponent % 2 ? reduce(result * base, prime, inverse) : result;
        base = reduce(base * base, prime, inverse);
    }
    return result;
}

// Every entry is multiplied by the same power of two, which makes it an integer and leaves the
// rank.
static double residue(Echelon *echelon, double value) {
    int exponent = 0;
    double prime = echelon->prime, fraction = frexp(value, &exponent);
    int64_t digits = (int64_t)(fraction * 0x1p53) % (int64_t)prime,
            shift = exponent - LEAST_EXPONENT;
    double *scale = &echelon->powers_of_two[shift];
    if (*scale == 0)
        *scale = power(2, shift, prime);
    return reduce((double)digits * *scale, prime, 1 / prime);
}

void echelon_set(Echelon *echelon, int64_t column, double value) {
    if (value == 0 || column >= echelon->columns)
        return;
    echelon->row[column] = echelon->prime > 0 ? residue(echelon, value) : value;
    echelon->first = min_i64(echelon->first, column);
    echelon->end = max_i64(echelon->end, column + 1);
}

// Modulo a prime, each pivot is scaled to 1.
WIDE static void subtract_exactly(double *restrict row, const double *restrict pivot,
                                  int64_t length, double prime) {
    double factor = row[0], inverse = 1 / prime;
    for (int64_t i = 0; i < length; i++)
        row[i] = reduce(row[i] - factor * pivot[i], prime, inverse);
}

static void subtract(double *restrict row, const double *restrict pivot, int64_t length) {
    double factor = row[0] / pivot[0];
    for (int64_t i = 1; i < length; i++)
        row[i] -= factor * pivot[i];
    row[0] = 0;
}

// Makes the row the pivot of a column, and the column's pivot, if any, the row.
static void exchange(Echelon *echelon, int64_t column) {
    double *row = echelon->row + column, *pivot = echelon->pivots + column * echelon->band;
    int64_t held = echelon->lengths[column], length = max_i64(echelon->end - column, held);
    memset(pivot + held, 0, (size_t)(length - held) * sizeof *pivot);
    for (int64_t i = 0; i < length; i++) {
        double value = row[i];
        row[i] = pivot[i];
        pivot[i] = value;
    }
    echelon->lengths[column] = length;
}

static void add_pivot(Echelon *echelon, int64_t column) {
    double prime = echelon->prime, *row = echelon->row;
    double scale = prime > 0 ? power(row[column], (int64_t)prime - 2, prime) : 1; // Fermat
    for (int64_t i = column; prime > 0 && i < echelon->end; i++)
        row[i] = reduce(row[i] * scale, prime, 1 / prime);
    exchange(echelon, column);
    echelon->rank++;
}

void echelon_add_row(Echelon *echelon) {
    for (int64_t column = echelon->first; column < echelon->end; column++) {
        double *row = echelon->row + column;
        const double *pivot = echelon->pivots + column * echelon->band;
        if (*row == 0)
            continue;
        if (!echelon->lengths[column]) {
            add_pivot(echelon, column);
            break;
        }
        if (echelon->prime == 0 && fabs(*row) > fabs(*pivot))
            exchange(echelon, column);
        int64_t length = echelon->lengths[column];
        if (echelon->prime > 0)
            subtract_exactly(row, pivot, length, echelon->prime);
        else
            subtract(row, pivot, length);
        echelon->end = max_i64(echelon->end, column + length);
        echelon->work += (double)length;
    }
    echelon->first = echelon->columns;
    echelon->end = 0;
}

int64_t echelon_first_free(const Echelon *echelon) {
    int64_t column = 0;
    while (column < echelon->columns && echelon->lengths[column])
        column++;
    return column;
}

// A recurrence along an axis can grow without bound. This is far enough from overflow for one step.
static const double RESCALED_ABOVE = 0x1p200;

static void divide(double *values, int64_t count, double divisor) {
    for (int64_t i = 0; i < count; i++)
        values[i] /= divisor;
}

void echelon_null_vector(const Echelon *echelon, int64_t last, double *x) {
    last = min_i64(last, echelon_first_free(echelon));
    double largest = x[last] = 1;
    int64_t end = last + 1; // what lies beyond has underflowed to zero
    for (int64_t column = last - 1; column >= 0; column--) {
        const double *pivot = echelon->pivots + column * echelon->band;
        double sum = 0;
        for (int64_t i = 1; i < min_i64(echelon->lengths[column], end - column); i++)
            sum -= pivot[i] / pivot[0] * x[column + i];
        x[column] = sum;
        largest = fabs(sum) > fabs(largest) ? sum : largest;
        if (fabs(largest) > RESCALED_ABOVE) {
            divide(x + column, end - column, largest);
            largest = 1;
            while (x[end - 1] == 0)
                end--;
        }
    }
    divide(x, end, largest);
}
