#include "report/report_file.h"

#include "formats/data_file.h"

ReportFormat *report_format_of(const char *path) {
    static const struct {
        const char *ending;
        ReportFormat *format;
    } ENDINGS[] = {{".sarif.json", report_sarif}, {".sarif", report_sarif}, {".json", report_json},
                   {".xml", report_junit},        {".html", report_html},   {".htm", report_html},
                   {".txt", report_text}};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (has_extension(path, ENDINGS[i].ending))
            return ENDINGS[i].format;
    return NULL;
}

bool report_file_check(Scope *scope, const char *path) {
    if (!report_format_of(path))
        return fail(scope, ERROR_INPUT,
                    "--report %s: the name must end in .json, .xml, .sarif, .html or .txt", path);
    Scope trial = scope_open(scope->context);
    bool writable = file_create(&trial, path) != NULL;
    scope_close(&trial);
    return writable;
}

bool report_file_refuse(Scope *scope, const char *path) {
    return fail(scope, ERROR_INPUT, "--report %s would replace a file that this run reads", path);
}

bool report_file_write(Scope *scope, const char *path, const RunResult *run,
                       const ReportOptions *options) {
    // A model that was found in a folder may be a link to it.
    for (size_t i = 0; i < run->case_count; i++)
        if (run->cases[i].file && file_same(path, run->cases[i].file))
            return report_file_refuse(scope, path);
    NewFile *file = file_create(scope, path);
    return file && report_format_of(path)(scope, file->stream, run, options) &&
           file_commit(scope, file);
}
