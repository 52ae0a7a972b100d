#include "base/pool.h"
#include "base/spelling.h"
#include "cli/arguments.h"
#include "cli/signals.h"
#include "cli/usage.h"
#include "formats/data_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static bool run_command(Scope *scope, Invocation *invocation) {
    if (invocation->help) {
        usage_of_command(console_output(invocation->console), invocation->command);
        return true;
    }
    Context *context = scope->context;
    keep_freed_memory(invocation->max_memory == context->max_memory); // the default leaves slack
    context->max_memory = invocation->max_memory;
    context->max_work = invocation->max_work;
    context->plain = invocation->reference != 0;
    context->progress = console_progress(invocation->console);
    return pool_start(scope, (int)invocation->threads) &&
           invocation->command->run(scope, invocation);
}

// A first word that is no command is a path, unless there is none and it is close to a command.
static bool check_spelling(Scope *scope, const char *word) {
    Spelling spelling = {.typed = word};
    for (const Command *const *command = COMMANDS; *command; command++)
        spelling_offer(&spelling, (*command)->name);
    return !spelling.nearest || *word == '-' || strpbrk(word, "./") || path_exists(word) ||
           fail(scope, ERROR_INPUT, "no command, file or folder is called '%s'%s", word,
                spelling_hint(&spelling).text);
}

static bool dispatch(Scope *scope, int argc, char **argv, Invocation *invocation) {
    Writer *output = console_output(invocation->console);
    const char *first = argc > 1 ? argv[1] : "";
    if (text_equal(first, "--version")) {
        writer_line(output, "convcheck %s", CONVCHECK_VERSION);
        return true;
    }
    if (text_equal(first, "--help") || text_equal(first, "-h")) {
        usage_overview(output);
        return true;
    }
    const Command *named = command_find(first);
    invocation->command = named ? named : COMMANDS[0];
    int skipped = named != NULL;
    bool parsed = arguments_parse(scope, argc - skipped, argv + skipped, invocation);
    if (!named && !check_spelling(scope, first))
        return false;
    if (parsed)
        return run_command(scope, invocation);
    Error rule = *scope_error(scope);
    return fail(scope, rule.kind, "%s (see `convcheck %s --help`)", rule.message,
                invocation->command->name);
}

static Status show_error(Scope *scope, const Invocation *invocation) {
    Error error = *scope_error(scope);
    Status status = error_status(scope);
    Writer *errors = console_errors(invocation->console);
    writer_styled(errors, STYLE_BAD, "convcheck:");
    writer_line(errors, " %s", error.message);
    if (invocation->format == FORMAT_JSON && !invocation->console->json_printed)
        console_json(scope, invocation->console, json_of_error(&error));
    return status;
}

int main(int argc, char **argv) {
    Console console = console_open();
    Context context = context_default();
    context.cancel = signals_catch();
    Scope scope = scope_open(&context);
    Invocation invocation = {.console = &console};

    // The next file that we open would otherwise take standard output's place.
    if (fcntl(STDOUT_FILENO, F_GETFD) < 0)
        console.write_error = errno;
    bool ok = !console.write_error && dispatch(&scope, argc, argv, &invocation);
    if (signals_lost_pages())
        ok = fail(&scope, ERROR_INPUT, "a model or tensor file shrank while it was being read");
    ok = console_flush(&scope, &console) && ok;

    int ending = console.write_error == EPIPE ? SIGPIPE : signals_caught();
    if (!ok && !ending)
        invocation.status = show_error(&scope, &invocation);
    console_errors(&console);
    scope_close(&scope);
    if (ending)
        signals_die(ending);
    return ending ? STATUS_ERROR : (int)invocation.status;
}
