#include "formats/yaml/config.h"

#include "support/files.h"

static bool read_text(Scope *scope, const char *text, Config *config) {
    return config_read(scope, write_text(scope, temporary_folder(scope), "c.yaml", text), config);
}

static void settings_and_overrides(void **state) {
    Config config;
    assert_ok(*state,
              read_text(*state,
                        "paths: [a, b]\nexclude: [old]\nignore: [empty-auto-pad]\n"
                        "overrides:\n"
                        "  - {path: 'a/u*', shapes: [x=1x3], atol: 1e-3, precision: tf32}\n",
                        &config));
    require(config.paths.count == 2 && config.excluded.count == 1 && config.settings_count == 2);
    const PathSettings *all = &config.settings[0], *some = &config.settings[1];
    assert_string_equal(all->ignored.items[0], "empty-auto-pad");
    require(!all->has_atol && !some->has_rtol && some->has_atol && some->atol == 1e-3);
    assert_string_equal(some->shapes.items[0], "x=1x3");
    assert_string_equal(some->precision, "tf32");
    Source unet = {.path = "./a/unet", .file = "./a/unet/model.onnx"};
    Source other = {.path = "b/unet", .file = "b/unet/model.onnx"};
    require(settings_apply_to(some, &unet) && !settings_apply_to(some, &other));
    require(settings_apply_to(all, &other));
}

static void an_empty_file_sets_nothing(void **state) {
    Config config;
    assert_ok(*state, read_text(*state, "", &config) && read_text(*state, "# later\n", &config));
    assert_int_equal(config.settings_count, 0);
}

static void mistakes_are_refused_with_their_line(void **state) {
    static const char *const ROWS[][2] = {
        {"excludes: [a]", "c.yaml: line 1: unknown key 'excludes'; did you mean 'exclude'?"},
        {"paths: a", "line 1: paths is a single value, but must be a list"},
        {"\nrtol: -1", "line 2: rtol is -1"},
        {"precision: int8", "line 1: precision is 'int8'"},
        {"ignore:\n- empty-autopad", "line 2: ignore: 'empty-autopad' is not a warning; did you"},
        {"shapes: [x=1*3]", "line 1: shapes: '1*3' is not a shape"},
        {"overrides:\n- rtol: 1", "line 2: an override needs a 'path'"},
        {"overrides:\n- path: a\n  exclude: [b]", "line 3: unknown key 'exclude'"},
    };
    Config config;
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        assert_fails(*state, read_text(*state, ROWS[i][0], &config), ERROR_INPUT, ROWS[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(settings_and_overrides),
        SCOPED_TEST(an_empty_file_sets_nothing),
        SCOPED_TEST(mistakes_are_refused_with_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
