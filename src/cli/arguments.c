#include "cli/arguments.h"

#include "base/spelling.h"
#include "cli/reporting.h"
#include "cli/shared_options.h"
#include "conv/warnings.h"

#include <getopt.h>
#include <string.h>

// What getopt_long returns for an operand, and for the first option without a letter.
enum { OPERAND = 1, FIRST_LONG = 256 };

typedef struct {
    struct option longs[MAX_OPTIONS + 1];
    Snippet letters;
} GetoptTables;

static GetoptTables getopt_tables(const OptionList *options) {
    GetoptTables tables = {.letters = {"-:"}}; // operands in order, and no messages
    for (size_t i = 0; i < options->count; i++) {
        const Option *option = &options->items[i];
        tables.longs[i] =
            (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                            option->letter ? option->letter : FIRST_LONG + (int)i};
        if (option->letter)
            snippet_add(&tables.letters, "%c%s", option->letter, option->value ? ":" : "");
    }
    return tables;
}

static const Option *option_of_code(const OptionList *options, int code) {
    for (size_t i = 0; code && i < options->count; i++)
        if (code == options->items[i].letter || code == FIRST_LONG + (int)i)
            return &options->items[i];
    return NULL;
}

static bool refuse_option(Scope *scope, const OptionList *options, const char *argument) {
    const Option *option = option_of_code(options, optopt);
    if (option && option->value)
        return fail(scope, ERROR_INPUT, "--%s needs a value: %s", option->name, option->value);
    if (option)
        return fail(scope, ERROR_INPUT, "--%s takes no value", option->name);
    if (optopt)
        return fail(scope, ERROR_INPUT, "unknown option -%c", optopt);
    Snippet name = snippet_format("%.*s", (int)strcspn(argument + 2, "="), argument + 2);
    Spelling spelling = {.typed = name.text};
    for (size_t i = 0; i < options->count; i++)
        spelling_offer(&spelling, options->items[i].name);
    return fail(scope, ERROR_INPUT, "unknown option --%s%s", name.text,
                spelling_hint(&spelling).text);
}

static bool read_option(Scope *scope, const OptionList *options, const Option *option,
                        Invocation *invocation) {
    char *base = option < options->items + options->own_count ? invocation->settings : invocation;
    if (!option->read(scope, option, optarg, base + option->offset))
        return fail_at(scope, "--%s '%s'", option->name, optarg);
    return strings_add(scope, &invocation->given, option->name);
}

static bool read_arguments(Scope *scope, int argc, char **argv, Invocation *invocation) {
    OptionList options = command_options(invocation->command);
    GetoptTables tables = getopt_tables(&options);
    for (int code; (code = getopt_long(argc, argv, tables.letters.text, tables.longs, NULL)) > 0;) {
        const Option *option = option_of_code(&options, code);
        if (!option && code != OPERAND)
            return refuse_option(scope, &options, argv[optind - 1]);
        if (option ? !read_option(scope, &options, option, invocation)
                   : !strings_add(scope, &invocation->operands, optarg))
            return false;
    }
    if (invocation->command->takes_program) {
        invocation->program = (Strings){(size_t)(argc - optind), (const char **)argv + optind};
        return true;
    }
    for (int i = optind; i < argc; i++)
        if (!strings_add(scope, &invocation->operands, argv[i]))
            return false;
    return true;
}

static bool check_operands(Scope *scope, const Invocation *invocation) {
    const Command *command = invocation->command;
    const Strings *operands = &invocation->operands;
    if (operands->count < command->min_operands)
        return fail(scope, ERROR_INPUT, "usage: convcheck %s %s", command->name, command->usage);
    if (operands->count > command->max_operands)
        return fail(scope, ERROR_INPUT, "'%s' is one argument too many for: convcheck %s %s",
                    operands->items[command->max_operands], command->name, command->usage);
    return true;
}

static bool complete_judge_options(Scope *scope, Invocation *invocation) {
    JudgeOptions *judge = &invocation->judge;
    judge->fixed_tolerance = option_given(invocation, "rtol") || option_given(invocation, "atol");
    judge->pictures = reporting_needs_pictures(invocation);
    judge->ignored = invocation->ignored.items;
    judge->ignored_count = invocation->ignored.count;
    for (size_t i = 0; i < judge->ignored_count; i++)
        if (!warning_find(judge->ignored[i]))
            return fail(scope, ERROR_INPUT,
                        "--ignore: no warning is called '%s'; `convcheck help warnings` lists them",
                        judge->ignored[i]);
    return true;
}

bool arguments_parse(Scope *scope, int argc, char **argv, Invocation *invocation) {
    const Command *command = invocation->command;
    invocation->max_memory = scope->context->max_memory;
    invocation->max_work = scope->context->max_work;
    invocation->judge = judge_defaults();
    invocation->settings = command->defaults
                               ? scope_copy(scope, command->defaults, 1, command->settings_size)
                               : scope_alloc(scope, 1, command->settings_size);
    if (!invocation->settings || !read_arguments(scope, argc, argv, invocation))
        return false;
    return invocation->help ||
           (check_operands(scope, invocation) && complete_judge_options(scope, invocation));
}
