// One row of a table of options. The same rows drive parsing, --help, the manual page and shell
// completion, and the library reads its options with the same readers.
#ifndef CONVCHECK_COMMANDS_OPTION_H
#define CONVCHECK_COMMANDS_OPTION_H

#include "formats/cases/source.h"

typedef struct Option Option;

// Stores `text` in `field`. An error says only the rule; the caller adds the option and value.
typedef bool OptionReader(Scope *scope, const Option *option, const char *text, void *field);

// A table ends with {0}.
struct Option {
    const char *name;
    const char *value; // NULL for a flag; "FILE", "DIR" and "a|b|c" also guide completion
    OptionReader *read;
    size_t offset; // of the field
    const char *help;
    char letter;       // optional short form
    int64_t low, high; // for read_integer
};

OptionReader read_flag;    // bool
OptionReader read_text;    // const char *
OptionReader read_list;    // Strings: one more each time that the option is given
OptionReader read_words;   // Strings: the same, split at commas
OptionReader read_choice;  // an int or enum: the position in `value`
OptionReader read_integer; // int64_t, from `low` to `high`
OptionReader read_seed;    // uint64_t
OptionReader read_number;  // double, finite and not negative
OptionReader read_bytes;   // size_t: "512M", "1.5GiB"
OptionReader read_shard;   // Shard: "2/8"
OptionReader read_dtype;   // DType: one of those in `value`

#define PRECISION_NAMES "declared|tf32|float16|bfloat16"
#define DTYPE_NAMES "float32|float16|bfloat16|float64"

// Decimal digits and nothing else. Records no error.
bool parse_unsigned(const char *text, uint64_t *value);

#endif
