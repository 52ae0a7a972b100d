#include "base/scope.h"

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

bool scope_progress(Scope *scope, const char *activity, size_t done, size_t total) {
    const Context *context = scope->context;
    if ((context->cancel && atomic_load(context->cancel)) ||
        (context->gave_up && atomic_load(context->gave_up)))
        return fail(scope, ERROR_CANCELLED, "interrupted");
    if (context->progress.show)
        context->progress.show(context->progress.display, activity, done, total);
    return true;
}
