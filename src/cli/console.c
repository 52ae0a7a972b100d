#include "cli/console.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const double FIRST_PROGRESS_SECONDS = 1, PROGRESS_INTERVAL = 0.1;
static const char CLEAR_LINE[] = "\r\033[K";
enum { DEFAULT_COLUMNS = 80 };

static bool is_capable_terminal(FILE *stream) {
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(terminal && text_equal(terminal, "dumb"));
}

static Writer writer_for(FILE *stream) {
    const char *no_colour = getenv("NO_COLOR");
    return (Writer){stream, .colour = is_capable_terminal(stream) && !(no_colour && *no_colour)};
}

Console console_open(void) {
    setvbuf(stderr, NULL, _IOLBF, 0); // whole lines, where several runs share a log
    return (Console){.output = writer_for(stdout),
                     .errors = writer_for(stderr),
                     .next_progress = clock_seconds() + FIRST_PROGRESS_SECONDS};
}

static void show_progress(void *display, const char *activity, size_t done, size_t total) {
    Console *console = display;
    double now = clock_seconds();
    if (now < console->next_progress)
        return;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    Snippet line = total ? snippet_format("[%zu/%zu] %s", done, total, activity)
                         : snippet_format("%s", activity);
    fputs(CLEAR_LINE, stderr);
    writer_add(&console->errors, "%.*s", (size.ws_col ? size.ws_col : DEFAULT_COLUMNS) - 1,
               line.text);
    fflush(stderr);
    console->progress_shown = true;
    console->next_progress = now + PROGRESS_INTERVAL;
}

Progress console_progress(Console *console) {
    return is_capable_terminal(stderr) ? (Progress){show_progress, console} : (Progress){0};
}

Writer *console_errors(Console *console) {
    if (console->progress_shown) {
        fputs(CLEAR_LINE, stderr);
        fflush(stderr);
        console->progress_shown = false;
    }
    return &console->errors;
}

Writer *console_output(Console *console) {
    console_errors(console);
    return &console->output;
}

bool console_json(Scope *scope, Console *console, json_t *document) {
    console->json_printed = true;
    return json_write(scope, console_output(console)->stream, document);
}

bool console_flush(Scope *scope, Console *console) {
    if ((fflush(stdout) != 0 || ferror(stdout)) && !console->write_error)
        console->write_error = errno ? errno : EIO;
    if (console->write_error)
        return fail(scope, ERROR_INPUT, "cannot write to standard output: %s",
                    strerror(console->write_error));
    return writer_check(scope, &console->output);
}
