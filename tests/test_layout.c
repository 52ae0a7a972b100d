// A folder of src/ includes only the folders before it, and only formats/ sees the file libraries.
#include "support/command.h"

#include <string.h>

static const char *const ORDER[] = {"base/",     "tensor/",   "conv/",     "graph/", "tolerance/",
                                    "mistakes/", "formats/",  "diagnose/", "judge/", "suite/",
                                    "report/",   "commands/", "api/",      "cli/"};

// Files that lie directly in src/ come after all folders.
static size_t position_of(const char *path) {
    size_t i = 0;
    while (i < COUNT_OF(ORDER) && strncmp(path, ORDER[i], strlen(ORDER[i])) != 0)
        i++;
    return i;
}

static void includes_follow_the_order(void **state) {
    Finished found = run_shell(*state, SOURCE_DIR "/src", "grep -ro '^#include \"[^\"]*/' *");
    assert_status(found, 0);
    char *rest = text_copy(*state, found.output);
    for (const char *line; *(line = strsep(&rest, "\n"));)
        if (position_of(strchr(line, '"') + 1) > position_of(line))
            test_failed(__FILE__, __LINE__, line);
}

static void assert_only_in(Scope *scope, const char *folder, const char *pattern) {
    const char *script = text_format(scope,
                                     "grep -rE '%s' %s >/dev/null && ! grep -rE '%s' "
                                     "--exclude-dir=%s .",
                                     pattern, folder, pattern, folder);
    assert_status(run_shell(scope, SOURCE_DIR "/src", script), 0);
}

static void libraries_and_the_terminal_stay_in_their_folders(void **state) {
    assert_only_in(*state, "formats", "#include .(protobuf-c|cyaml|yaml\\.h|zip\\.h|.*pb-c\\.h)");
    assert_only_in(*state, "cli", "^[^/\"]*\\b(stdout\\b|stderr\\b|printf\\(|puts\\(|exit\\()");
}

static void few_files_tell_the_kinds_of_error_apart(void **state) {
    Finished found =
        run_shell(*state, SOURCE_DIR "/src", "grep -rlP '([!=]=|case) ERROR_(?!NONE)' * | sort");
    assert_string_equal(found.output, "base/error.c\ngraph/step.c\njudge/result.c\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(includes_follow_the_order),
        SCOPED_TEST(libraries_and_the_terminal_stay_in_their_folders),
        SCOPED_TEST(few_files_tell_the_kinds_of_error_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
