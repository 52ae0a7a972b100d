#include "report/capture.h"

#include <stdlib.h>

static void release(void *resource) {
    Capture *capture = resource;
    if (capture->stream)
        fclose(capture->stream);
    free(capture->text);
}

Capture *capture_start(Scope *scope) {
    Capture *capture = scope_alloc(scope, 1, sizeof *capture);
    if (!capture || !scope_defer(scope, release, capture))
        return NULL;
    capture->stream = open_memstream(&capture->text, &capture->size);
    if (!capture->stream)
        error_set(scope, ERROR_LIMIT, "out of memory");
    return capture->stream ? capture : NULL;
}

char *capture_finish(Scope *scope, Capture *capture) {
    bool written = !ferror(capture->stream);
    written &= fclose(capture->stream) == 0;
    capture->stream = NULL;
    if (!written || !capture->text)
        error_set(scope, ERROR_LIMIT, "out of memory");
    return written ? capture->text : NULL;
}
