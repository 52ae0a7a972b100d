// What the words in a tensor file's path say about it.
#ifndef CONVCHECK_FORMATS_CASES_WORDS_H
#define CONVCHECK_FORMATS_CASES_WORDS_H

#include "formats/cases/matching.h"

// In lower case, each between spaces: "Case1/dummyInput" gives " case 1 dummy input ".
Snippet words_of(const char *text, size_t length);

// The same, without the file's extension.
Snippet words_of_path(const char *path);

Snippet words_join(const char *a, const char *b);

// Of two words for different sides the weightier decides, and of two equal ones the later.
typedef enum { WEIGHT_NONE, WEIGHT_HINT, WEIGHT_USUAL, WEIGHT_PLAIN, WEIGHT_FINAL } Weight;

typedef struct {
    Weight weight;
    Side side;
    bool sure;      // the word is not used for anything else, so the tensor need not fit
    bool doubtful;  // another word speaks against it, so a shape alone gives no role
    bool unrelated; // and that word is for something else altogether, such as a mean
} Role;

// Adds what later words say.
void role_read(Role *role, const char *words);
void role_add(Role *role, Weight weight, Side side, bool sure);

// What an input's and its output's words have in common: all but those for a side. With `loosely`,
// also without those that tell no two samples apart, such as "test" and "torch".
Snippet words_key(const char *words, bool loosely);

// Takes out the last occurrence of `part`, or the last number. False if there is none.
bool words_remove(Snippet *words, const char *part);
bool words_remove_number(Snippet *words);

// Whether each of a's words is one of b's.
bool words_within(const char *a, const char *b);

#endif
