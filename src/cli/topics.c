#include "cli/topics.h"

#include "cli/usage.h"

#include <string.h>

enum { ID_WIDTH = 28, LABEL_WIDTH = 11 };

static void write_title(Writer *writer, const char *id, const char *kind) {
    writer_styled(writer, STYLE_BOLD, "%s", id);
    writer_line(writer, " (%s)", kind);
    writer_end_line(writer);
}

void topic_cause(Writer *writer, const Cause *cause) {
    write_title(writer, cause->id, "a cause");
    usage_row(writer, LABEL_WIDTH, "Meaning",
              snippet_format("The expected output is what you get if %s.", cause->summary).text);
    usage_row(writer, LABEL_WIDTH, "Origin", cause->usually);
    usage_row(writer, LABEL_WIDTH, "Example", cause->example);
}

void topic_warning(Writer *writer, const Warning *warning) {
    write_title(writer, warning->id, "a warning");
    usage_row(writer, LABEL_WIDTH, "Situation", warning->situation);
    usage_row(writer, LABEL_WIDTH, "Ruling", warning->ruling);
    usage_row(writer, LABEL_WIDTH, "Elsewhere", warning->elsewhere);
    usage_row(writer, LABEL_WIDTH, "Example", warning->example);
}

void topic_entry(Writer *writer, const GlossaryEntry *entry) {
    write_title(writer, entry->id, entry->kind == ENTRY_OF_VERDICT ? "a verdict" : "a finding");
    usage_row(writer, LABEL_WIDTH, "Meaning", entry->meaning);
    usage_row(writer, LABEL_WIDTH, "Next", entry->advice);
}

static void list_entries(Writer *writer, GlossaryKind kind, int width) {
    for (const GlossaryEntry *entry = GLOSSARY; entry->id; entry++)
        if (entry->kind == kind)
            usage_row(writer, width, entry->id, entry->meaning);
}

void topic_verdicts(Writer *writer) {
    writer_line(writer,
                "Each case gets one verdict. \"The model gives\" what convcheck computes from it.");
    list_entries(writer, ENTRY_OF_VERDICT, LABEL_WIDTH);
}

void topic_findings(Writer *writer) {
    writer_line(writer, "Notes and errors; `convcheck help warnings` lists the other findings.");
    list_entries(writer, ENTRY_OF_FINDING, ID_WIDTH);
}

void topic_causes(Writer *writer) {
    writer_line(writer, "The expected output is what you get if...");
    for (size_t i = 0; i < cause_count(); i++)
        usage_row(writer, ID_WIDTH, cause_at(i)->id, cause_at(i)->summary);
}

void topic_warnings(Writer *writer) {
    writer_line(writer, "convcheck warns about...");
    for (WarningId id = 0; id < WARNING_COUNT; id++)
        usage_row(writer, ID_WIDTH, warning_at(id)->id, warning_at(id)->situation);
}

static void write_table_row(Writer *writer, const char *id, const char *const *cells,
                            size_t count) {
    writer_add(writer, "| <a id=\"%s\"></a>`%s` |", id, id);
    for (size_t i = 0; i < count; i++) {
        writer_add(writer, " ");
        for (const char *rest = cells[i]; *rest;) {
            int plain = (int)strcspn(rest, "|*");
            writer_add(writer, "%.*s", plain, rest);
            rest += plain;
            if (*rest)
                writer_add(writer, "\\%c", *rest++);
        }
        writer_add(writer, " |");
    }
    writer_end_line(writer);
}

void topic_markdown(Writer *writer) {
    writer_block(
        writer, 0,
        "# Causes and warnings\n\n"
        "<!-- Printed by `convcheck help causes --format markdown`. -->\n\n"
        "A cause is one mistake in a node, an input or an output. convcheck names one only when "
        "replaying it reproduces\nthe expected outputs. `convcheck help ID` prints one row "
        "of these tables.\n\n"
        "## Causes\n\n"
        "| id | the expected output is what you get if | origin | example |\n"
        "|---|---|---|---|\n");
    for (size_t i = 0; i < cause_count(); i++) {
        const Cause *cause = cause_at(i);
        const char *cells[] = {cause->summary, cause->usually, cause->example};
        write_table_row(writer, cause->id, cells, COUNT_OF(cells));
    }
    writer_block(writer, 0,
                 "\n## Warnings\n\n"
                 "A warning leaves the verdict alone. `--strict` makes it fail the run, and "
                 "`--ignore ID` silences it.\n\n"
                 "| id | situation | ruling | elsewhere | example |\n"
                 "|---|---|---|---|---|\n");
    for (WarningId id = 0; id < WARNING_COUNT; id++) {
        const Warning *warning = warning_at(id);
        const char *cells[] = {warning->situation, warning->ruling, warning->elsewhere,
                               warning->example};
        write_table_row(writer, warning->id, cells, COUNT_OF(cells));
    }
}

json_t *json_of_entry(const GlossaryEntry *entry) {
    return json_pack("{ss ss ss}", "id", entry->id, "meaning", entry->meaning, "advice",
                     entry->advice);
}

json_t *json_of_cause(const Cause *cause) {
    return json_pack("{ss ss ss ss}", "id", cause->id, "summary", cause->summary, "usually",
                     cause->usually, "example", cause->example);
}

json_t *json_of_warning(const Warning *warning) {
    return json_pack("{ss ss ss ss ss}", "id", warning->id, "situation", warning->situation,
                     "ruling", warning->ruling, "elsewhere", warning->elsewhere, "example",
                     warning->example);
}
