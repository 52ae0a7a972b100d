#include "formats/cases/words.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *words;
    Role role;
} ROLES[] = {
    {" input inputs in inp ", {WEIGHT_PLAIN, SIDE_INPUTS, .sure = true}},
    {" output outputs out ", {WEIGHT_PLAIN, SIDE_OUTPUTS, .sure = true}},
    {" x ", {WEIGHT_USUAL, SIDE_INPUTS, .sure = true}},
    {" y expected expect golden ", {WEIGHT_USUAL, SIDE_OUTPUTS, .sure = true}},
    {" ref reference gold actual result results pred preds prediction predictions logits ",
     {WEIGHT_USUAL, SIDE_OUTPUTS, .sure = false}},
    {" image images img ", {WEIGHT_HINT, SIDE_INPUTS, .sure = false}},
};

static const char UNRELATED[] =
    " mean std scale anchor anchors prior priors weight weights bias names "
    "train calib calibration trace ";

// What a model should give is not what it does give, but people use these words for both.
static const char DOUBTFUL[] = " label labels target targets truth gt ";
static const char *const LABELS[] = {" y train ", " y test ", " y val ", " y true "};

static const char FILLER[] =
    " 0 arr data test tests sample example dummy model tensor torch pytorch "
    "pt onnx ort onnxruntime tf tflite trt ";

typedef enum { LETTER, DIGIT, SEPARATOR } CharacterKind;

static CharacterKind kind_of(unsigned char character) {
    return isdigit(character) ? DIGIT : isalpha(character) || character > 127 ? LETTER : SEPARATOR;
}

Snippet words_of(const char *text, size_t length) {
    Snippet words = {" "};
    size_t end = 1;
    for (size_t i = 0; i <= length && end + 4 < sizeof words.text; i++) {
        unsigned char now = i < length ? text[i] : ' ', before = i ? text[i - 1] : ' ';
        if (words.text[end - 1] != ' ' &&
            (kind_of(now) != kind_of(before) || (islower(before) && isupper(now))))
            words.text[end++] = ' ';
        if (kind_of(now) != SEPARATOR)
            words.text[end++] = (char)tolower(now);
    }
    if (words.text[end - 1] != ' ')
        words.text[end] = ' ';
    return words;
}

Snippet words_of_path(const char *path) {
    const char *dot = strrchr(path, '.');
    return words_of(path, dot ? (size_t)(dot - path) : strlen(path));
}

Snippet words_join(const char *a, const char *b) {
    Snippet both = snippet_format("%s%s", a, b);
    return words_of(both.text, strlen(both.text));
}

// `word` points at the space before it, and its length includes both spaces.
static size_t word_length(const char *word) {
    return strcspn(word + 1, " ") + 2;
}

static const char *next_word(const char *word) {
    return word + word_length(word) - 1;
}

static bool is_among(const char *word, const char *list) {
    return memmem(list, strlen(list), word, word_length(word)) != NULL;
}

static const Role *role_of(const char *word) {
    for (size_t i = 0; i < COUNT_OF(ROLES); i++)
        if (is_among(word, ROLES[i].words))
            return &ROLES[i].role;
    return NULL;
}

void role_add(Role *role, Weight weight, Side side, bool sure) {
    if (weight >= role->weight)
        *role = (Role){weight, side, sure || (role->sure && role->side == side), role->doubtful,
                       role->unrelated};
}

void role_read(Role *role, const char *words) {
    for (const char *word = words; word[1]; word = next_word(word)) {
        const Role *said = role_of(word);
        for (size_t i = 0; i < COUNT_OF(LABELS); i++)
            if (strncmp(word, LABELS[i], strlen(LABELS[i])) == 0)
                said = NULL;
        if (said)
            role_add(role, said->weight, said->side, said->sure);
        role->unrelated |= is_among(word, UNRELATED);
        role->doubtful |= role->unrelated || is_among(word, DOUBTFUL);
    }
}

Snippet words_key(const char *words, bool loosely) {
    Snippet key = {" "};
    for (const char *word = words; word[1]; word = next_word(word))
        if (!role_of(word) && !(loosely && is_among(word, FILLER)))
            strncat(key.text, word + 1, word_length(word) - 1);
    return key;
}

static bool cut(char *first, size_t length) {
    if (first)
        memmove(first, first + length - 1, strlen(first + length - 1) + 1);
    return first != NULL;
}

bool words_remove(Snippet *words, const char *part) {
    char *last = NULL;
    for (char *at = words->text; (at = strstr(at, part)); at++)
        last = at;
    return cut(last, strlen(part));
}

bool words_remove_number(Snippet *words) {
    char *last = NULL;
    for (char *word = words->text; word[1]; word += word_length(word) - 1)
        last = isdigit((unsigned char)word[1]) ? word : last;
    return last && cut(last, word_length(last));
}

bool words_within(const char *a, const char *b) {
    for (const char *word = a; word[1]; word = next_word(word))
        if (!is_among(word, b))
            return false;
    return true;
}
