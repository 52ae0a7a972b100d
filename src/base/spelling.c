#include "base/spelling.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST = 64 };

// Levenshtein's, without regard to letter case.
static size_t edit_distance(const char *a, const char *b) {
    int64_t row[LONGEST + 1];
    size_t length = strlen(b);
    for (size_t j = 0; j <= length; j++)
        row[j] = (int64_t)j;
    for (; *a; a++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            bool same = tolower((unsigned char)*a) == tolower((unsigned char)b[j - 1]);
            int64_t best = min_i64(diagonal + !same, min_i64(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return (size_t)row[length];
}

void spelling_offer(Spelling *spelling, const char *known) {
    size_t typed_length = strlen(spelling->typed), known_length = strlen(known);
    if (typed_length > LONGEST || known_length > LONGEST)
        return;
    size_t distance = edit_distance(spelling->typed, known);
    bool close = 2 * distance <= (typed_length > known_length ? typed_length : known_length) + 1 &&
                 distance < known_length;
    if (close && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = known;
        spelling->distance = distance;
    }
}

Snippet spelling_hint(const Spelling *spelling) {
    return spelling->nearest ? snippet_format("; did you mean '%s'?", spelling->nearest)
                             : (Snippet){""};
}
