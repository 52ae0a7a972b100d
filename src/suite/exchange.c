#include "suite/exchange.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static const double SECONDS_TO_START = 10;
// Stray output has lost the case already: waiting only saves a restart.
static const double SECONDS_AFTER_STRAY = 1;
enum { LONGEST_LINE = 1 << 16, PIPE_CAPACITY = 1 << 16, POLL_MILLISECONDS = 50 };

typedef struct {
    Exchange *exchange;
    const char *unsent;
    char *line; // LONGEST_LINE bytes: the output since the last line end
    size_t length;
    Snippet error_line; // likewise
} Listener;

// Each run of white space becomes one space.
static Snippet on_one_line(const char *text, size_t length) {
    Snippet line = {""};
    size_t used = 0;
    for (size_t i = 0; i < length && used + 2 < sizeof line.text; i++) {
        if (isspace((unsigned char)text[i]))
            continue;
        if (used && isspace((unsigned char)text[i - 1]))
            line.text[used++] = ' ';
        line.text[used++] = text[i] ? text[i] : '?';
    }
    return line;
}

static Snippet text_member(const json_t *object, const char *key) {
    const json_t *text = json_object_get(object, key);
    return on_one_line(json_string_value(text), json_string_length(text));
}

static Reply parse_reply(const char *line, size_t length, Exchange *exchange) {
    static const char *const STATUSES[] = {
        [REPLY_OK] = "ok", [REPLY_UNSUPPORTED] = "unsupported", [REPLY_ERROR] = "error"};
    json_t *object = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    const char *status = json_string_value(json_object_get(object, "status"));
    Reply reply = memmem(line, length, "\"status\"", 8) ? REPLY_GARBLED : REPLY_NONE;
    for (Reply known = REPLY_OK; status && known <= REPLY_ERROR; known++)
        if (text_equal(status, STATUSES[known]))
            reply = known;
    Snippet name = text_member(object, "runtime"), version = text_member(object, "version");
    exchange->message = text_member(object, "message");
    exchange->runtime =
        snippet_format("%s%s%s", name.text, *name.text && *version.text ? " " : "", version.text);
    json_decref(object);
    return reply;
}

static void note_stray(Listener *listener) {
    if (!*listener->exchange->stray.text)
        listener->exchange->stray = on_one_line(listener->line, listener->length);
    listener->length = 0;
}

// Nothing that comes before the request is complete, or after the reply, can be the reply.
static void end_line(Listener *listener) {
    Exchange *exchange = listener->exchange;
    bool awaited = !*listener->unsent && exchange->reply == REPLY_NONE;
    if (awaited)
        exchange->reply = parse_reply(listener->line, listener->length, exchange);
    if (!awaited || exchange->reply == REPLY_NONE || exchange->reply == REPLY_GARBLED)
        note_stray(listener);
    listener->length = 0;
}

static void take_output(Listener *listener, char byte) {
    if (byte == '\n')
        end_line(listener);
    else if (listener->length < LONGEST_LINE)
        listener->line[listener->length++] = byte;
}

static void take_error(Listener *listener, char byte) {
    char *text = listener->error_line.text;
    size_t length = strlen(text);
    if (byte != '\n' && length + 1 < sizeof listener->error_line.text)
        text[length] = byte, text[length + 1] = '\0';
    if (byte != '\n')
        return;
    Snippet line = on_one_line(text, length);
    if (*line.text)
        listener->exchange->last_error = line;
    *text = '\0';
}

// Reads what is waiting. A stream that has ended is no longer watched.
static void read_stream(Listener *listener, struct pollfd *stream, void (*take)(Listener *, char)) {
    char bytes[PIPE_CAPACITY];
    ssize_t count = stream->fd < 0 ? -1 : read(stream->fd, bytes, sizeof bytes);
    if (count == 0)
        stream->fd = -1;
    for (ssize_t i = 0; i < count; i++)
        take(listener, bytes[i]);
}

static void send_some(Listener *listener, struct pollfd *input) {
    ssize_t sent = input->fd < 0 ? 0 : write(input->fd, listener->unsent, strlen(listener->unsent));
    listener->unsent += max_i64(sent, 0);
    if (!*listener->unsent)
        input->fd = -1;
}

static bool converse(Scope *scope, const Process *process, double timeout, bool starting,
                     Listener *listener) {
    Exchange *exchange = listener->exchange;
    enum { INPUT, OUTPUT, ERRORS, ENDED };
    struct pollfd streams[] = {[INPUT] = {.fd = process->input, .events = POLLOUT},
                               [OUTPUT] = {.fd = process->output, .events = POLLIN},
                               [ERRORS] = {.fd = process->errors, .events = POLLIN},
                               [ENDED] = {.fd = process->ended, .events = POLLIN}};
    double deadline = clock_seconds() + timeout + (starting ? SECONDS_TO_START : 0);
    for (double now = 0; exchange->reply == REPLY_NONE && !exchange->ended && now < deadline;) {
        if (scope->context->cancel && *scope->context->cancel)
            return fail(scope, ERROR_CANCELLED, "cancelled");
        poll(streams, COUNT_OF(streams), POLL_MILLISECONDS);
        now = clock_seconds();
        exchange->ended = streams[ENDED].revents != 0;
        read_stream(listener, &streams[OUTPUT], take_output);
        read_stream(listener, &streams[ERRORS], take_error);
        send_some(listener, &streams[INPUT]);
        exchange->request_read = !*listener->unsent && !process_has_unread_input(process);
        if (exchange->request_read)
            deadline = fmin(deadline, now + timeout);
        if (*exchange->stray.text && !starting)
            deadline = fmin(deadline, now + SECONDS_AFTER_STRAY);
    }
    return true;
}

bool exchange_lines(Scope *scope, const Process *process, const char *request, double timeout,
                    bool starting, Exchange *exchange) {
    *exchange = (Exchange){.reply = REPLY_NONE};
    Listener listener = {exchange, request, .line = scope_alloc_raw(scope, LONGEST_LINE, 1)};
    bool ok = listener.line && converse(scope, process, timeout, starting, &listener);
    if (ok && exchange->ended)
        end_line(&listener);
    if (ok)
        note_stray(&listener);
    take_error(&listener, '\n');
    scope_free(listener.line);
    return ok;
}
