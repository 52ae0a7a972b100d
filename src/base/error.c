#include "base/scope.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(Scope *scope, ErrorKind kind, const char *format, ...) {
    Error error = {.kind = kind}; // apart, since an argument may be the old message
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    scope->context->error = error;
    if (kind == ERROR_LIMIT)
        context_give_up(scope->context);
}

void error_locate(Scope *scope, const char *format, ...) {
    char place[ERROR_MESSAGE_SIZE / 3]; // a long name must not push the cause out
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    const Error *error = scope_error(scope);
    error_set(scope, error->kind, "%s: %s", place, error->message);
}

void error_from_errno(Scope *scope, const char *path) {
    error_set(scope, errno == ENOMEM ? ERROR_LIMIT : ERROR_INPUT, "%s: %s", path, strerror(errno));
}

bool error_blames_file(const Scope *scope) {
    return scope_error(scope)->kind == ERROR_INPUT;
}

bool error_blames_node(const Scope *scope) {
    ErrorKind kind = scope_error(scope)->kind;
    return kind == ERROR_INVALID || kind == ERROR_UNSUPPORTED;
}

bool error_is_limit(const Scope *scope) {
    return scope_error(scope)->kind == ERROR_LIMIT;
}

bool error_is_cancellation(const Scope *scope) {
    return scope_error(scope)->kind == ERROR_CANCELLED;
}

bool scope_progress(Scope *scope, const char *activity, size_t done, size_t total) {
    const Context *context = scope->context;
    if ((context->cancel && atomic_load(context->cancel)) ||
        (context->gave_up && atomic_load(context->gave_up)))
        return fail(scope, ERROR_CANCELLED, "interrupted");
    if (context->progress.show)
        context->progress.show(context->progress.display, activity, done, total);
    return true;
}
