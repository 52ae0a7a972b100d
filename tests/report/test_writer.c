#include "report/capture.h"
#include "report/glyph.h"
#include "report/json_value.h"
#include "report/markup.h"
#include "report/writer.h"
#include "support/command.h"

#include <math.h>

static const char *written(Scope *scope, const char *first, const char *second) {
    Capture *capture = capture_start(scope);
    assert_ok(scope, capture);
    Writer writer = {.stream = capture->stream};
    writer_add(&writer, "%s", first);
    writer_add(&writer, "%s", second);
    return capture_finish(scope, capture);
}

static void only_harmful_characters_are_escaped(void **state) {
    static const char *const PAIRS[][2] = {
        {"café 畳み込み 🙂", "café 畳み込み 🙂"},
        {"a\033[2Jb\r\n\t\177", "a\\x1b[2Jb\\x0d\\x0a\\x09\\x7f"},
        {"\xc2\x9b", "\\u009b"},                        // a one-character CSI
        {"\xe2\x80\xae\xe2\x80\xac", "\\u202e\\u202c"}, // right-to-left override, and its end
        {"caf\xe9", "caf\\xe9"},                        // Latin-1
        {"\xc0\xaf", "\\xc0\\xaf"},                     // an overlong '/'
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},            // a surrogate
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},   // past U+10FFFF
        {"\xe2\x82", "\\xe2\\x82"},                     // cut short
        {"onnx::Conv_1", "onnx::Conv_1"},
        {"  ::error::x", "  \\x3a:error::x"},
        {"a ##[error] ##vso[task]", "a \\x23#[error] \\x23#vso[task]"}};
    for (size_t i = 0; i < COUNT_OF(PAIRS); i++)
        assert_string_equal(written(*state, PAIRS[i][0], ""), PAIRS[i][1]);
    assert_string_equal(written(*state, ":", ":stop-commands::"), "\\x3a:stop-commands::");
}

static void the_shell_reads_a_quoted_word_back(void **state) {
    static const char *const WORDS[] = {"/up2/Conv", "two words", "it's", "$(false) `false` \\ *",
                                        "",          "~",         "é",    "a\nb\0331'\xff ##["};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        const char *shown = written(*state, "printf '<%s>' ", shell_word(*state, WORDS[i]));
        assert_string_equal(run_shell(*state, NULL, shown).output,
                            text_format(*state, "<%s>", WORDS[i]));
    }
    assert_string_equal(shell_word(*state, "/up2/Conv"), "/up2/Conv");
}

static void markup_escapes_and_shortens_text(void **state) {
    Capture *capture = capture_start(*state);
    assert_ok(*state, capture);
    Markup markup = {.stream = capture->stream, .longest_text = 8};
    markup_add(&markup, "<b>%s</b>%zu%s", "<&\"'>\n\001", (size_t)12, "123456789");
    assert_string_equal(capture_finish(*state, capture),
                        "<b>&lt;&amp;&quot;&#39;&gt;&#10;\\x01</b>1212345678…");
    assert_int_equal(markup.size, capture->size);
}

static void json_holds_any_text_and_number(void **state) {
    Capture *capture = capture_start(*state);
    assert_ok(*state, capture);
    json_t *document =
        json_pack("{s[oooo] so so}", "n", json_of_number(NAN), json_of_number(INFINITY),
                  json_of_number(-INFINITY), json_of_number(0.5), "t", json_of_text("é\xff\033##["),
                  "s", json_of_shape(&SHAPE(2, UNKNOWN)));
    assert_ok(*state, json_write(*state, capture->stream, document));
    assert_string_equal(capture_finish(*state, capture),
                        "{\"n\": [\"nan\", \"inf\", \"-inf\", 0.5],\n"
                        " \"t\": \"\\u00E9\\\\xff\\u001B\\u0023#[\",\n"
                        " \"s\": [2, null]}\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(only_harmful_characters_are_escaped),
        SCOPED_TEST(the_shell_reads_a_quoted_word_back),
        SCOPED_TEST(markup_escapes_and_shortens_text),
        SCOPED_TEST(json_holds_any_text_and_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
