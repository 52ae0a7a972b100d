#include "api/settings.h"

#include "base/pool.h"
#include "base/spelling.h"
#include "commands/option.h"
#include "conv/warnings.h"
#include "report/report_file.h"

#include <string.h>

#define ROW(name, value, read, field) name, value, read, .offset = offsetof(Settings, field)

enum {
    JUDGING = CALL_CHECK | CALL_DIFF | CALL_TEST,
    ANY_CALL = JUDGING | CALL_RUN,
    SUITE_ALONE = 16,
    SUITE = CALL_TEST | SUITE_ALONE
};

typedef struct {
    unsigned calls;
    Option option;
} Row;

static const Row ROWS[] = {
    {ANY_CALL, {ROW("threads", "N", read_integer, threads), .low = 1, .high = MAX_THREADS}},
    {ANY_CALL, {ROW("max-memory", "SIZE", read_bytes, max_memory)}},
    {ANY_CALL, {ROW("max-work", "N", read_number, max_work)}},
    {ANY_CALL, {ROW("reference", "fast|plain", read_choice, reference)}},
    {ANY_CALL, {ROW("shape", "NAME=SHAPE", read_list, check.data.shapes)}},
    {JUDGING, {ROW("rtol", "X", read_number, check.judge.rtol)}},
    {JUDGING, {ROW("atol", "X", read_number, check.judge.atol)}},
    {JUDGING, {ROW("precision", PRECISION_NAMES, read_choice, check.judge.precision)}},
    {JUDGING, {ROW("search-time", "SECONDS", read_number, check.judge.search_seconds)}},
    {JUDGING, {ROW("search-effort", "N", read_number, check.judge.search_effort)}},
    {JUDGING, {ROW("blind-spots", NULL, read_flag, check.judge.blind_spots)}},
    {JUDGING, {ROW("ignore", "ID", read_words, ignored)}},
    {JUDGING, {ROW("report", "FILE", read_list, reports)}},
    {JUDGING, {ROW("baseline", "FILE", read_text, baseline)}},
    {JUDGING, {ROW("strict", NULL, read_flag, report.strict)}},
    {JUDGING, {ROW("layers", NULL, read_flag, report.layers)}},
    {JUDGING, {ROW("quiet", NULL, read_flag, report.quiet)}},
    {JUDGING, {ROW("html", NULL, read_flag, html)}},
    {CALL_CHECK, {ROW("trace", "DUMP", read_text, check.data.trace)}},
    {CALL_CHECK, {ROW("all", NULL, read_flag, check.judge.all)}},
    {CALL_CHECK, {ROW("require-outputs", NULL, read_flag, check.require_outputs)}},
    {CALL_CHECK, {ROW("allow-empty", NULL, read_flag, allow_empty)}},
    {CALL_CHECK, {ROW("exclude", "PATTERN", read_list, excluded)}},
    {CALL_CHECK, {ROW("training", "MODULE", read_text, training)}},
    {CALL_CHECK | CALL_TEST, {ROW("shard", "I/N", read_shard, suite.shard)}},
    {CALL_CHECK | CALL_DIFF | CALL_RUN, {ROW("case", "NAME", read_text, case_name)}},
    {CALL_DIFF | CALL_RUN, {ROW("random", "SEED", read_seed, suite.seed)}},
    {CALL_TEST, {ROW("seed", "N", read_seed, suite.seed)}},
    {CALL_TEST, {ROW("keep", "DIR", read_text, keep)}},
    {CALL_TEST, {ROW("name", "NAME", read_text, runtime_name)}},
    {SUITE, {ROW("count", "N", read_integer, suite.random_count), .high = MAX_RANDOM_CASES}},
    {SUITE, {ROW("large", NULL, read_flag, suite.large)}},
    {SUITE, {ROW("filter", "TERMS", read_list, suite.filters)}},
    {SUITE, {ROW("dtype", DTYPE_NAMES, read_dtype, suite.type)}}};

static const Row *find_row(Scope *scope, CallKind call, const char *name) {
    Spelling spelling = {.typed = name};
    for (const Row *row = ROWS; row < ROWS + COUNT_OF(ROWS); row++) {
        if (!(row->calls & call))
            continue;
        if (text_equal(row->option.name, name))
            return row;
        spelling_offer(&spelling, row->option.name);
    }
    error_set(scope, ERROR_INPUT, "this call has no option '%s'%s", name,
              spelling_hint(&spelling).text);
    return NULL;
}

static bool read_option(Scope *scope, CallKind call, const char *word, Settings *settings) {
    size_t length = strcspn(word, "=");
    const char *value = word[length] ? word + length + 1 : NULL;
    const Row *row = find_row(scope, call, snippet_format("%.*s", (int)length, word).text);
    if (!row)
        return false;
    const Option *option = &row->option;
    if (option->value && !value)
        return fail(scope, ERROR_INPUT, "the option %s needs a value: %s", option->name,
                    option->value);
    if (!option->value && value)
        return fail(scope, ERROR_INPUT, "the option %s takes no value", option->name);
    settings->check.judge.fixed_tolerance |=
        text_equal(option->name, "rtol") || text_equal(option->name, "atol");
    settings->random |= text_equal(option->name, "random");
    if (row->calls & SUITE_ALONE)
        settings->suite_option = option->name;
    return option->read(scope, option, value, (char *)settings + option->offset) ||
           fail_at(scope, "the option %s", word);
}

bool settings_read(Scope *scope, CallKind call, const char *const *options, Settings *settings) {
    *settings =
        (Settings){.check = {.data.with_trace = call == CALL_CHECK, .judge = judge_defaults()},
                   .report.grouped = call == CALL_TEST,
                   .suite.type = DTYPE_FLOAT32,
                   .max_memory = scope->context->max_memory,
                   .max_work = scope->context->max_work,
                   .runtime_name = "the runtime"};
    for (; options && *options; options++)
        if (!read_option(scope, call, *options, settings))
            return false;
    JudgeOptions *judge = &settings->check.judge;
    judge->ignored = settings->ignored.items;
    judge->ignored_count = settings->ignored.count;
    judge->pictures = settings->html;
    settings->check.data.inputs_only = call != CALL_CHECK;
    settings->report.blind_spots = judge->blind_spots;
    settings->report.data = settings->check.data;
    for (size_t i = 0; i < judge->ignored_count; i++)
        if (!warning_find(judge->ignored[i]))
            return fail(scope, ERROR_INPUT, "the option ignore: no warning is called '%s'",
                        judge->ignored[i]);
    for (size_t i = 0; i < settings->reports.count; i++) {
        if (!report_file_check(scope, settings->reports.items[i]))
            return false;
        judge->pictures |= report_format_of(settings->reports.items[i]) == report_html;
    }
    return true;
}
