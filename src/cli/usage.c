#include "cli/usage.h"

#include "cli/shared_options.h"

#include <string.h>

enum { COMMAND_WIDTH = 9, OPTION_WIDTH = 24 };

const char USAGE_PURPOSE[] =
    "Checks ONNX Conv and ConvTranspose against a float64 reference, and names the node and the "
    "convention behind a mismatch.";

const char USAGE_STATUSES[] =
    "0 if all is well; 1 if an output differs or a node is invalid; 2 for wrong usage or a bad "
    "file; 3 if something could not be judged, or there was nothing to check.";

void usage_row(Writer *writer, int width, const char *term, const char *meaning) {
    writer_add(writer, "  %s", term);
    int gap = width - (int)strlen(term);
    if (gap < 2) {
        writer_end_line(writer);
        gap = 2 + width;
    }
    writer_add(writer, "%*s", gap, "");
    writer_wrapped(writer, 2 + width, meaning);
}

static void write_heading(Writer *writer, const char *heading) {
    writer_end_line(writer);
    writer_styled(writer, STYLE_BOLD, "%s", heading);
    writer_end_line(writer);
}

void usage_overview(Writer *writer) {
    writer_line(writer, "usage: convcheck [COMMAND] [OPTION...] PATH...");
    writer_end_line(writer);
    writer_wrapped(writer, 0, USAGE_PURPOSE);
    write_heading(writer, "Commands (the default is check)");
    for (const Command *const *command = COMMANDS; *command; command++)
        usage_row(writer, COMMAND_WIDTH, (*command)->name, (*command)->summary);
    write_heading(writer, "Examples");
    writer_block(writer, 2, COMMANDS[0]->examples);
    write_heading(writer, "Exit status");
    writer_paragraph(writer, 2, USAGE_STATUSES);
    writer_end_line(writer);
    writer_line(writer, "`convcheck COMMAND --help` lists a command's options. "
                        "`convcheck --version` prints the version.");
}

Snippet usage_of_option(const Option *option) {
    Snippet term = option->letter ? snippet_format("-%c, ", option->letter) : (Snippet){""};
    snippet_add(&term, "--%s", option->name);
    if (option->value)
        snippet_add(&term, " %s", option->value);
    return term;
}

void usage_of_command(Writer *writer, const Command *command) {
    writer_line(writer, "usage: convcheck %s %s", command->name, command->usage);
    writer_end_line(writer);
    writer_wrapped(writer, 0, command->description);
    OptionList options = command_options(command);
    for (size_t i = 0; i < options.count; i++) {
        if (i == 0 || i == options.common_start)
            write_heading(writer, i == options.common_start ? "Common options" : "Options");
        usage_row(writer, OPTION_WIDTH, usage_of_option(&options.items[i]).text,
                  options.items[i].help);
    }
    write_heading(writer, "Examples");
    writer_block(writer, 2, command->examples);
}
