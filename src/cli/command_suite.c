#include "cli/command.h"
#include "cli/suite_options.h"
#include "commands/suite/suite.h"
#include "suite/features.h"

typedef struct {
    SuiteOptions suite;
    bool force;
} SuiteSettings;

static const Option OPTIONS[] = {SUITE_OPTION_ROWS,
                                 {"force", NULL, read_flag, offsetof(SuiteSettings, force),
                                  .help = "write into a folder that is not empty"},
                                 {0}};

static json_t *json_of_suite(const char *folder, const Suite *suite) {
    json_t *cases = json_array();
    for (size_t i = 0; i < suite->count; i++) {
        const Recipe *recipe = &suite->cases[i].recipe;
        json_t *features = json_array(), *corners = json_array();
        Features present = recipe_features(recipe);
        for (Feature feature = 0; feature < FEATURE_COUNT; feature++) {
            json_t **list = feature < FEATURE_FIRST_CORNER ? &features : &corners;
            if (has_feature(present, feature))
                *list = json_push(*list, json_string(feature_id(feature)));
        }
        cases = json_push(cases,
                          json_pack("{ss ss ss si so so}", "name", suite->cases[i].name, "family",
                                    suite->cases[i].family, "op", recipe_op(recipe), "rank",
                                    recipe->rank, "features", features, "corners", corners));
    }
    return json_pack("{si so so}", "schema", JSON_SCHEMA_VERSION, "path", json_of_text(folder),
                     "cases", cases);
}

static bool run_suite(Scope *scope, Invocation *invocation) {
    const SuiteSettings *settings = invocation->settings;
    const char *folder = invocation->operands.items[0];
    Suite suite;
    if (!task_suite(scope, &settings->suite, folder, settings->force, &suite))
        return false;
    if (invocation->format == FORMAT_JSON)
        return console_json(scope, invocation->console, json_of_suite(folder, &suite));
    size_t on_corners = 0;
    for (size_t i = 0; i < suite.count; i++)
        on_corners += recipe_corners(&suite.cases[i].recipe) != 0;
    writer_line(console_output(invocation->console),
                "Wrote %zu %s cases to %s; the %zu named *_corner_* rest on a ruling.", suite.count,
                dtype_name(settings->suite.type), folder, on_corners);
    return true;
}

const Command COMMAND_SUITE = {
    .name = "suite",
    .usage = "DIR",
    .summary = "write the conformance suite",
    .description = "Writes the suite's cases in ONNX's test layout, as DIR/CASE/model.onnx and "
                   "test_data_set_*, for any backend test runner. Their convs' sums are exact. The "
                   "same options give the same bytes.",
    .examples = "convcheck suite conv-cases\n"
                "convcheck suite conv-cases-half --dtype float16 --count 200 --seed 7\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = OPTIONS,
    .defaults = &(const SuiteSettings){.suite.type = DTYPE_FLOAT32},
    .settings_size = sizeof(SuiteSettings),
    .run = run_suite,
};
