#include "base/spelling.h"
#include "cli/manual.h"
#include "cli/shared_options.h"
#include "cli/topics.h"
#include "cli/usage.h"

#include <ctype.h>

static const Format FORMAT_MARKDOWN = FORMAT_JSON + 1;

static json_t *json_of_command(const Command *command) {
    OptionList list = command_options(command);
    json_t *options = json_array();
    for (size_t i = 0; i < list.count; i++) {
        const Option *option = &list.items[i];
        options = json_push(options, json_pack("{ss ss? ss}", "name", option->name, "value",
                                               option->value, "help", option->help));
    }
    return json_pack("{ss ss ss so}", "name", command->name, "usage", command->usage, "summary",
                     command->summary, "options", options);
}

static json_t *json_of_everything(void) {
    json_t *commands = json_array(), *causes = json_array(), *warnings = json_array();
    for (const Command *const *command = COMMANDS; *command; command++)
        commands = json_push(commands, json_of_command(*command));
    for (size_t i = 0; i < cause_count(); i++)
        causes = json_push(causes, json_of_cause(cause_at(i)));
    for (WarningId id = 0; id < WARNING_COUNT; id++)
        warnings = json_push(warnings, json_of_warning(warning_at(id)));
    json_t *entries[] = {[ENTRY_OF_VERDICT] = json_array(), [ENTRY_OF_FINDING] = json_array()};
    for (const GlossaryEntry *entry = GLOSSARY; entry->id; entry++)
        entries[entry->kind] = json_push(entries[entry->kind], json_of_entry(entry));
    return json_pack("{si so so so so so}", "schema", JSON_SCHEMA_VERSION, "commands", commands,
                     "causes", causes, "warnings", warnings, "verdicts", entries[ENTRY_OF_VERDICT],
                     "findings", entries[ENTRY_OF_FINDING]);
}

// What a word names: at most one of these.
typedef struct {
    const Command *command;
    const Cause *cause;
    const GlossaryEntry *entry;
    const Warning *warning;
} Topic;

static json_t *json_of_topic(Topic topic) {
    return topic.command   ? json_of_command(topic.command)
           : topic.cause   ? json_of_cause(topic.cause)
           : topic.entry   ? json_of_entry(topic.entry)
           : topic.warning ? json_of_warning(topic.warning)
                           : json_of_everything();
}

typedef void Page(Writer *writer);

static Page *page_find(const char *topic) {
    static const struct {
        const char *topic;
        Page *page;
    } PAGES[] = {{"", usage_overview},
                 {"causes", topic_causes},
                 {"warnings", topic_warnings},
                 {"verdicts", topic_verdicts},
                 {"findings", topic_findings},
                 {"manual", manual_page},
                 {"completion", manual_completion}};
    for (size_t i = 0; i < COUNT_OF(PAGES); i++)
        if (text_equal(topic, PAGES[i].topic))
            return PAGES[i].page;
    return NULL;
}

static bool refuse_topic(Scope *scope, const char *topic) {
    Spelling spelling = {.typed = topic};
    for (const Command *const *command = COMMANDS; *command; command++)
        spelling_offer(&spelling, (*command)->name);
    for (size_t i = 0; i < cause_count(); i++)
        spelling_offer(&spelling, cause_at(i)->id);
    for (WarningId id = 0; id < WARNING_COUNT; id++)
        spelling_offer(&spelling, warning_at(id)->id);
    for (const GlossaryEntry *entry = GLOSSARY; entry->id; entry++)
        spelling_offer(&spelling, entry->id);
    return fail(
        scope, ERROR_INPUT,
        "no command, verdict, cause or finding is called '%s'%s (see `convcheck help help`)", topic,
        spelling_hint(&spelling).text);
}

static bool run_help(Scope *scope, Invocation *invocation) {
    char *topic = text_copy(scope, invocation->operands.count ? invocation->operands.items[0] : "");
    if (!topic)
        return false;
    for (char *at = topic; *at; at++) // reports print FAIL and UNCHECKED in capitals
        *at = (char)tolower((unsigned char)*at);
    Page *page = page_find(topic);
    Topic found = {command_find(topic), cause_find(topic), glossary_find(topic),
                   warning_find(topic)};
    if (!page && !found.command && !found.cause && !found.warning && !found.entry)
        return refuse_topic(scope, topic);
    if (invocation->format == FORMAT_JSON)
        return console_json(scope, invocation->console, json_of_topic(found));
    if (invocation->format == FORMAT_MARKDOWN && page != topic_causes)
        return fail(scope, ERROR_INPUT, "--format markdown goes only with `help causes`");
    Writer *output = console_output(invocation->console);
    if (invocation->format == FORMAT_MARKDOWN)
        topic_markdown(output);
    else if (page)
        page(output);
    else if (found.command)
        usage_of_command(output, found.command);
    else if (found.cause)
        topic_cause(output, found.cause);
    else if (found.entry)
        topic_entry(output, found.entry);
    else
        topic_warning(output, found.warning);
    return true;
}

const Command COMMAND_HELP = {
    .name = "help",
    .usage = "[COMMAND or ID]",
    .summary = "show a command's usage, or explain a verdict, cause or finding",
    .description = "Shows a command's usage, or explains a verdict, cause or finding. The topics "
                   "`verdicts`, `causes`, `warnings` and `findings` list the ids; `manual` prints "
                   "the manual page, and `completion` a script for bash and zsh.",
    .examples = "convcheck help kernel-flipped\n"
                "convcheck help causes\n",
    .max_operands = 1,
    .formats = "text|json|markdown",
    .run = run_help,
};
