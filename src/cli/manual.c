#include "cli/manual.h"

#include "cli/shared_options.h"
#include "cli/usage.h"
#include "conv/warnings.h"
#include "mistakes/cause.h"
#include "report/glossary.h"

#include <string.h>

// One or more lines of text that roff must not interpret.
static void roff_text(Writer *writer, const char *text) {
    for (bool line_start = true; *text; text++) {
        if (line_start)
            writer_add(writer, "\\&");
        line_start = *text == '\n';
        int plain = (int)strcspn(text, "\n-\\");
        if (plain) {
            writer_add(writer, "%.*s", plain, text);
            text += plain - 1;
        } else if (!line_start) {
            writer_add(writer, "\\%c", *text == '-' ? '-' : 'e');
        }
        if (line_start || !text[1])
            writer_end_line(writer);
    }
}

static void roff_item(Writer *writer, const char *term, const char *meaning) {
    writer_block(writer, 0, ".TP\n.B");
    roff_text(writer, term);
    roff_text(writer, meaning);
}

static void roff_command(Writer *writer, const Command *command) {
    writer_line(writer, ".SS");
    roff_text(writer, snippet_format("convcheck %s %s", command->name, command->usage).text);
    roff_text(writer, command->description);
    OptionList options = command_options(command);
    for (size_t i = 0; i <= options.common_start; i++) // --format differs between commands
        roff_item(writer, usage_of_option(&options.items[i]).text, options.items[i].help);
    writer_block(writer, 0, ".PP\n.EX");
    roff_text(writer, command->examples);
    writer_line(writer, ".EE");
}

void manual_page(Writer *writer) {
    writer_line(writer, ".TH CONVCHECK 1 \"\" \"convcheck %s\"", CONVCHECK_VERSION);
    writer_block(writer, 0,
                 ".nh\n.ad l\n.SH NAME\nconvcheck \\- check ONNX convolutions against a reference\n"
                 ".SH SYNOPSIS\n.B convcheck\n[\\fICOMMAND\\fR] [\\fIOPTION\\fR...] "
                 "\\fIPATH\\fR...\n.SH DESCRIPTION");
    roff_text(writer, USAGE_PURPOSE);
    writer_block(writer, 0, "The default command is\n.BR check .\n.SH COMMANDS");
    for (const Command *const *command = COMMANDS; *command; command++)
        roff_command(writer, *command);
    writer_line(writer, ".SH COMMON OPTIONS");
    OptionList options = command_options(COMMANDS[0]);
    for (size_t i = options.common_start + 1; i < options.count; i++)
        roff_item(writer, usage_of_option(&options.items[i]).text, options.items[i].help);
    writer_line(writer, ".SH EXIT STATUS");
    roff_text(writer, USAGE_STATUSES);
    writer_line(writer, ".SH ENVIRONMENT");
    roff_item(writer, "NO_COLOR", "turns colour off, if it is not empty");
    writer_line(writer, ".SH FILES");
    roff_item(writer, ".convcheck.yaml", "settings for check, in the working directory");
}

static void add_ids(Writer *writer, bool causes, bool warnings) {
    for (size_t i = 0; causes && i < cause_count(); i++)
        writer_add(writer, " %s", cause_at(i)->id);
    for (WarningId id = 0; warnings && id < WARNING_COUNT; id++)
        writer_add(writer, " %s", warning_at(id)->id);
}

static void add_command_names(Writer *writer, const char *separator) {
    for (const Command *const *command = COMMANDS; *command; command++)
        writer_add(writer, "%s%s", command == COMMANDS ? "" : separator, (*command)->name);
}

// Where no word is offered, the shell completes file names.
static void complete_value(Writer *writer, const Command *command, const Option *option) {
    writer_add(writer, "    '%s --%s') words='", command->name, option->name);
    for (const char *at = option->value; strchr(option->value, '|') && *at; at++)
        writer_add(writer, "%c", *at == '|' ? ' ' : *at);
    bool is_warning = text_equal(option->name, "ignore");
    bool is_id = strncmp(option->value, "CAUSE", 5) == 0 || text_equal(option->value, "ID");
    add_ids(writer, is_id && !is_warning, is_warning);
    writer_line(writer, "' ;;");
}

static void complete_command(Writer *writer, const Command *command) {
    OptionList options = command_options(command);
    for (size_t i = 0; i < options.count; i++)
        if (options.items[i].value)
            complete_value(writer, command, &options.items[i]);
    writer_add(writer, "    '%s '*) [[ $word == -* ]] && words='", command->name);
    for (size_t i = 0; i < options.count; i++)
        writer_add(writer, " --%s", options.items[i].name);
    writer_line(writer, "' ;;");
}

void manual_completion(Writer *writer) {
    writer_block(writer, 0,
                 "# shellcheck shell=bash disable=SC2207\n"
                 "_convcheck() {\n"
                 "  local word=${COMP_WORDS[COMP_CWORD]} command=check words=''");
    writer_add(writer, "  case ${COMP_WORDS[1]} in ");
    add_command_names(writer, "|");
    writer_line(writer, ") command=${COMP_WORDS[1]} ;; esac");
    writer_line(writer, "  case \"$command ${COMP_WORDS[COMP_CWORD - 1]}\" in");
    writer_add(writer, "    'help help') words='verdicts causes warnings findings ");
    add_command_names(writer, " ");
    add_ids(writer, true, true);
    for (const GlossaryEntry *entry = GLOSSARY; entry->id; entry++)
        writer_add(writer, " %s", entry->id);
    writer_line(writer, "' ;;");
    for (const Command *const *command = COMMANDS; *command; command++)
        complete_command(writer, *command);
    writer_line(writer, "  esac");
    writer_add(writer, "  ((COMP_CWORD == 1)) && words+=' --version ");
    add_command_names(writer, " ");
    writer_line(writer, "'");
    writer_block(writer, 0,
                 "  COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n"
                 "}\n"
                 "complete -o default -F _convcheck convcheck");
}
