#include "cli/shared_options.h"

#include "base/pool.h"
#include "cli/runtime.h"

#include <assert.h>

#define FIELD(name) offsetof(Invocation, name)

static const Option DATA[] = {
    {"input", "[NAME=]FILE", read_list, FIELD(data.inputs),
     .help = "an input (.pb, .npy or .npz) instead of the folder's data; repeatable"},
    {"expect", "[NAME=]FILE", read_list, FIELD(data.expects),
     .help = "an expected output, or any other tensor of the graph by NAME, or a folder of them; "
             "repeatable"},
    {"shape", "NAME=SHAPE", read_list, FIELD(data.shapes),
     .help = "fix a dynamic input, as in image=1x3x224x224; repeatable"},
    {0}};

static const Option CASE[] = {{"case", "NAME", read_text, FIELD(case_name),
                               .help = "the data set or YAML case, where the path holds several"},
                              {0}};

static const Option TOLERANCE[] = {
    {"rtol", "X", read_number, FIELD(judge.rtol),
     .help = "replace the derived tolerance with numpy.allclose's rule (with --atol alone: 1e-5)"},
    {"atol", "X", read_number, FIELD(judge.atol), .help = "likewise (with --rtol alone: 1e-8)"},
    {"precision", PRECISION_NAMES, read_choice, FIELD(judge.precision),
     .help = "accept outputs computed in this arithmetic"},
    {0}};

static const Option JUDGING[] = {
    {"search-time", "SECONDS", read_number, FIELD(judge.search_seconds),
     .help = "how long to look for the cause of one mismatch (default 60; 0 does not look)"},
    {"search-effort", "N", read_number, FIELD(judge.search_effort),
     .help = "give the search N times its usual work, to try less likely causes"},
    {"blind-spots", NULL, read_flag, FIELD(judge.blind_spots),
     .help = "list the mistakes that the data could not reveal"},
    {"ignore", "ID", read_words, FIELD(ignored), .help = "silence a warning; repeatable"},
    {0}};

static const Option REPORTING[] = {
    {"report", "FILE", read_list, FIELD(reports),
     .help = "also write a report: .json, .xml (JUnit), .sarif, .html or .txt; repeatable"},
    {"baseline", "FILE", read_text, FIELD(baseline),
     .help = "an earlier JSON report: fail only on what is new"},
    {"strict", NULL, read_flag, FIELD(strict), .help = "count a warning as a failure"},
    {"layers", NULL, read_flag, FIELD(layers),
     .help = "list the errors of each tensor that a trace matched"},
    {"quiet", NULL, read_flag, FIELD(quiet), "print only what needs attention", .letter = 'q'},
    {0}};

static const Option COMMON[] = {
    {"format", "text|json", read_choice, FIELD(format), .help = "what goes to standard output"},
    {"threads", "N", read_integer, FIELD(threads), "default: one for each usable processor",
     .low = 1, .high = MAX_THREADS},
    {"max-memory", "SIZE", read_bytes, FIELD(max_memory),
     .help = "such as 512M or 4G (default: half of what the machine or container allows)"},
    {"max-work", "N", read_number, FIELD(max_work),
     .help = "the most multiply-adds in one evaluation, such as 1e14"},
    {"reference", "fast|plain", read_choice, FIELD(reference),
     .help = "plain convolves with the definition's simple loop"},
    {"help", NULL, read_flag, FIELD(help), "show the usage", .letter = 'h'},
    {0}};

static void add_table(OptionList *list, const Option *table) {
    for (const Option *option = table; option && option->name; option++) {
        assert(list->count < MAX_OPTIONS);
        list->items[list->count++] = *option;
    }
}

OptionList command_options(const Command *command) {
    static const Option *const GROUPS[] = {DATA,    CASE,      TOLERANCE,
                                           JUDGING, REPORTING, RUNTIME_OPTIONS};
    OptionList list = {0};
    add_table(&list, command->options);
    list.own_count = list.count;
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++)
        if (command->groups >> i & 1)
            add_table(&list, GROUPS[i]);
    list.common_start = list.count;
    add_table(&list, COMMON);
    Option *format = &list.items[list.common_start];
    if (command->groups & GROUP_REPORTING)
        format->value = "text|json|junit|sarif|github|html";
    if (command->formats)
        format->value = command->formats;
    return list;
}
