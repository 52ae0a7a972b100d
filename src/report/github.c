// GitHub Actions workflow commands, which show as annotations on a pull request.
#include "report/annotation.h"
#include "report/glyph.h"
#include "report/phrases.h"

#include <string.h>

static const char RESERVED_IN_MESSAGE[] = "%\r\n", RESERVED_IN_PROPERTY[] = "%\r\n:,";

static void put_encoded(FILE *stream, const char *text, const char *reserved) {
    while (*text) {
        bool legacy_command = text[0] == '#' && text[1] == '#';
        Glyph glyph = glyph_take(&text);
        if (strchr(reserved, glyph.bytes[0]))
            fprintf(stream, "%%%02X", glyph.bytes[0]);
        else
            fputs(legacy_command ? "\\x23" : glyph.shown, stream);
    }
}

bool report_github(Scope *scope, FILE *stream, const RunResult *run, const ReportOptions *options) {
    static const char *const COMMANDS[] = {
        [LEVEL_NOTE] = "notice", [LEVEL_WARNING] = "warning", [LEVEL_ERROR] = "error"};
    Annotations annotations = {0};
    if (!annotations_of(scope, run, options, &annotations))
        return false;
    for (size_t i = 0; i < annotations.count; i++) {
        const Annotation *annotation = &annotations.items[i];
        fprintf(stream, "::%s file=", COMMANDS[annotation->level]);
        put_encoded(stream, annotation->file, RESERVED_IN_PROPERTY);
        fprintf(stream, ",title=convcheck %s::", annotation->rule);
        put_encoded(stream, annotation->message, RESERVED_IN_MESSAGE);
        fputc('\n', stream);
    }
    fprintf(stream, "convcheck: %s\n", phrase_summary(run).text);
    return true;
}
