// The README and docs/ are true. In a `console` block, each "$ " line is run, and the lines below
// it must appear in what it prints, in order; "..." stands for anything. Its status is 0, or what a
// trailing "# status N" says. In an `sh` block, convcheck must accept the options.
#include "support/command.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    Scope *scope;
    const char *path;
    int line;
    const char *folder; // where its commands run
    const char *block;  // the language of the open block, or NULL
    char *printed;      // what is left of the last command's output
    int commands_run;
} Page;

static bool matches(const char *pattern, const char *line) {
    if (strncmp(pattern, "...", 3) == 0 && matches(pattern + 3, line))
        return true;
    if (strncmp(pattern, "...", 3) == 0)
        return *line && matches(pattern, line + 1);
    return *pattern == *line && (!*line || matches(pattern + 1, line + 1));
}

static void expect_line(Page *page, const char *pattern) {
    if (text_equal(pattern + strspn(pattern, " "), "..."))
        return;
    while (page->printed)
        if (matches(pattern, strsep(&page->printed, "\n")))
            return;
    test_failed(page->path, page->line, "the command does not print this line");
}

static void run_command(Page *page, const char *command) {
    static const char MARK[] = "# status ";
    const char *mark = strstr(command, MARK);
    Finished run =
        run_shell(page->scope, page->folder, text_format(page->scope, "exec 2>&1\n%s", command));
    check_status(run, mark ? (int)strtol(mark + strlen(MARK), NULL, 10) : 0, page->path,
                 page->line);
    page->printed = text_copy(page->scope, run.output);
    page->commands_run++;
}

// With --help at its end, a command reads its options and does nothing else.
static void check_options(const Page *page, const char *command) {
    int length = (int)strcspn(command, "|>#&;\\");
    const char *program = strstr(command, " -- ");
    if (program && program - command < length)
        length = (int)(program - command);
    const char *script = text_format(page->scope, "%.*s --help", length, command);
    check_status(run_shell(page->scope, page->folder, script), 0, page->path, page->line);
}

// An anchor is an element's id, or a heading with hyphens for its spaces.
static bool has_anchor(Scope *scope, const char *path, char *anchor) {
    const char *text = read_text_file(scope, path);
    if (strstr(text, text_format(scope, "id=\"%s\"", anchor)))
        return true;
    for (char *hyphen; (hyphen = strchr(anchor, '-'));)
        *hyphen = ' ';
    return strcasestr(text, text_format(scope, "# %s\n", anchor)) != NULL;
}

static void check_links(const Page *page, const char *line) {
    int folder = (int)(strrchr(page->path, '/') - page->path);
    for (const char *link = line; (link = strstr(link, "](")); link++) {
        if (strncmp(link + 2, "http", 4) == 0)
            continue;
        char *anchor = text_format(page->scope, "%.*s", (int)strcspn(link + 2, ")"), link + 2);
        const char *file = strsep(&anchor, "#");
        const char *target =
            *file ? text_format(page->scope, "%.*s/%s", folder, page->path, file) : page->path;
        if (access(target, F_OK) != 0 || (anchor && !has_anchor(page->scope, target, anchor)))
            test_failed(page->path, page->line, "this link leads nowhere");
    }
}

static void read_line(Page *page, const char *line) {
    if (strncmp(line, "```", 3) == 0)
        page->block = page->block ? NULL : line + 3;
    else if (!page->block)
        check_links(page, line);
    else if (text_equal(page->block, "console") && strncmp(line, "$ ", 2) == 0)
        run_command(page, line + 2);
    else if (text_equal(page->block, "console"))
        expect_line(page, line);
    else if (text_equal(page->block, "sh") && strncmp(line, "convcheck ", 10) == 0)
        check_options(page, line);
}

static void release_glob(void *pages) {
    globfree(pages);
}

static void the_commands_do_what_the_pages_show(void **state) {
    Scope *scope = *state;
    glob_t *pages = scope_alloc(scope, 1, sizeof *pages);
    require(pages && glob(SOURCE_DIR "/{README,docs/*}.md", GLOB_BRACE, NULL, pages) == 0);
    assert_ok(scope, scope_defer(scope, release_glob, pages));
    int commands_run = 0;
    for (size_t i = 0; i < pages->gl_pathc; i++) {
        Page page = {scope, pages->gl_pathv[i], .folder = temporary_folder(scope)};
        assert_status(
            run_shell(scope, page.folder, "cp -R '" SOURCE_DIR "'/{testcases,examples} ."), 0);
        for (char *rest = text_copy(scope, read_text_file(scope, page.path)); rest;) {
            page.line++;
            read_line(&page, strsep(&rest, "\n"));
        }
        commands_run += page.commands_run;
    }
    require(commands_run > 0);
}

static void the_page_of_causes_is_current(void **state) {
    assert_status(run_shell(*state, SOURCE_DIR,
                            "convcheck help causes --format markdown | diff docs/causes.md -"),
                  0);
}

static void the_page_of_commands_names_every_option(void **state) {
    const char *page = read_text_file(*state, SOURCE_DIR "/docs/commands.md");
    const json_t *commands =
        json_at(CONVCHECK(*state, "help", "--format", "json").json, "commands");
    for (size_t i = 0; i < json_array_size(commands); i++) {
        const json_t *options = json_at(json_array_get(commands, i), "options");
        for (size_t j = 0; j < json_array_size(options); j++) {
            Snippet name = snippet_format("--%s", json_text_at(json_array_get(options, j), "name"));
            if (!strstr(page, name.text))
                test_failed("docs/commands.md", 1, snippet_format("%s is missing", name.text).text);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(the_commands_do_what_the_pages_show),
        SCOPED_TEST(the_page_of_causes_is_current),
        SCOPED_TEST(the_page_of_commands_names_every_option),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
