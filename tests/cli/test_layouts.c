// Data as people lay it out, and what a run says about whatever it leaves out.
#include "support/command.h"
#include "support/files.h"

#include <string.h>

// x = [1,2,4] and w = [1,10] give [21,42]; with the kernel flipped, [12,24].
#define CONV(input, size, output, declared)                                                    \
    "input " DECLARED(input, 1, "dim {} " DIM(1) DIM(size)) "output " DECLARED(                \
        output, 1,                                                                             \
        "dim {} " DIM(1) DIM(declared)) "node {op_type: 'Conv' input: ['" input "', 'w" output \
                                        "'] output: '" output "'} "                            \
                                        "initializer {name: 'w" output                         \
                                        "' dims: [1, 1, 2] data_type: 1 float_data: [1, 10]} "

// The second output of TWO is the first negated, and the second input of PAIR is not used.
static const char *const MODELS[][2] = {
    {"NET", MODEL(CONV("signal", 3, "scores", 2))},
    {"LONG", MODEL(CONV("signal", 4, "scores", 3))},
    {"TWO", MODEL(CONV("signal", 3, "scores", 2) "output " DECLARED(
                "boxes", 1,
                DIM(1) DIM(1) DIM(2)) "node {op_type: 'Neg' input: 'scores' output: 'boxes'}")},
    {"PAIR", MODEL(CONV("signal", 3, "scores", 2) "input " DECLARED("size", 1, DIM(3)))},
    {"RELU",
     MODEL("input {name: 'x'} output {name: 'y'} node {op_type: 'Relu' input: 'x' output: 'y'}")}};

static const char *make_pieces(Scope *scope) {
    const char *at = temporary_folder(scope);
    for (size_t i = 0; i < COUNT_OF(MODELS); i++)
        write_onnx(scope, at, MODELS[i][0], "ModelProto", MODELS[i][1]);
    const char *x = write_npy(scope, at, "X", "<f4", "(1, 1, 3)", (float[]){1, 2, 4}, 12);
    const char *bad = write_npy(scope, at, "BAD", "<f4", "(1, 1, 2)", (float[]){12, 24}, 8);
    const char *good = write_npy(scope, at, "GOOD", "<f4", "(1, 1, 2)", (float[]){21, 42}, 8);
    const char *mean = write_npy(scope, at, "MEAN", "<f4", "(3,)", (float[]){1, 2, 3}, 12);
    write_npy(scope, at, "X2", "<f4", "(1, 1, 3)", (float[]){2, 4, 8}, 12);
    write_npy(scope, at, "GOOD2", "<f4", "(1, 1, 2)", (float[]){42, 84}, 8);
    write_npy(scope, at, "NEG", "<f4", "(1, 1, 2)", (float[]){-21, -42}, 8);
    write_npy(scope, at, "LAST", "<f4", "(1, 3, 1)", (float[]){1, 2, 4}, 12);
    write_npy(scope, at, "CLASS", "<i4", "(1,)", (int32_t[]){1}, 4);
    write_onnx(scope, at, "XPB", "TensorProto",
               "dims: [1, 1, 3] data_type: 1 float_data: [1, 2, 4]");
    write_text(scope, at, "LFS", "version https://git-lfs.github.com/spec/v1\n");
    write_npz(scope, at, "XZ", (Member[]){{"arr_0", x}, {0}});
    write_npz(scope, at, "BADZ", (Member[]){{"scores", bad}, {0}});
    write_npz(scope, at, "BOTH", (Member[]){{"input", x}, {"output", bad}, {0}});
    write_npz(scope, at, "NAMED", (Member[]){{"signal", x}, {"scores", good}, {"mean", mean}, {0}});
    return at;
}

// `files` are PATH=PIECE. The model is NET, as model.onnx, unless they name others.
static Finished run_in(Scope *scope, const char *pieces, const char *files, const char *script) {
    return run_shell(scope, temporary_folder(scope),
                     text_format(scope,
                                 "for f in %s %s; do [[ $f = */* ]] && mkdir -p \"${f%%/*}\"; cp "
                                 "'%s'/\"${f#*=}\" \"${f%%=*}\"; done\n%s",
                                 strstr(files, ".onnx") ? "" : "model.onnx=NET", files, pieces,
                                 script));
}

// Each case's verdict, with "+" for the warning unused-outputs and "." for the note unused-data.
static const char *verdicts(Scope *scope, Finished run) {
    const json_t *cases = json_at(run.json, "cases");
    Text text = {.scope = scope};
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *findings = json_at(json_array_get(cases, i), "findings");
        text_separate(&text, " ");
        text_add(&text, "%s", json_text_at(json_array_get(cases, i), "verdict"));
        for (size_t j = 0; j < json_array_size(findings); j++) {
            const char *id = json_text_at(json_array_get(findings, j), "id");
            text_add(&text, "%s",
                     text_equal(id, "unused-outputs") ? "+"
                     : text_equal(id, "unused-data")  ? "."
                                                      : "");
        }
    }
    return text_finish(&text);
}

typedef struct {
    const char *files, *verdicts, *said, *arguments;
} Layout;

static void check_layouts(Scope *scope, const Layout *rows, size_t count) {
    const char *pieces = make_pieces(scope);
    Text wrong = {.scope = scope};
    for (const Layout *row = rows; row < rows + count; row++) {
        Finished run = run_in(scope, pieces, row->files,
                              text_format(scope, "convcheck %s --search-time 0 --format json",
                                          row->arguments ? row->arguments : "."));
        const char *found = verdicts(scope, run);
        if (!text_equal(found, row->verdicts) || (row->said && !strstr(run.output, row->said)))
            text_add(&wrong, "%s: %s\n", row->files, found);
    }
    assert_string_equal(text_finish(&wrong), "");
}

static void files_that_plainly_fit_are_the_data(void **state) {
    static const Layout ROWS[] = {
        {"input.npy=X output.npy=GOOD", .verdicts = "pass"},
        {"Input.NPY=X Output.npy=BAD", .verdicts = "fail"},
        {"input.npy=X output.npy=BAD", "fail", .arguments = "model.onnx"},
        {"x.npy=X y.npy=BAD mean.npy=X", "fail.", .said = "mean.npy"},
        {"cat.npy=X expected.npy=BAD", .verdicts = "fail"},
        {"signal.npy=X scores.npy=BAD", .verdicts = "fail"},
        {"a.npy=X b.npy=BAD", .verdicts = "fail"},
        {"input.pb=XPB golden/out.npy=BAD", .verdicts = "fail"},
        {"golden/a.npy=X golden/b.npy=BAD", .verdicts = "fail"},
        {"input_0.npy=X expected_0.npy=BAD", .verdicts = "fail"},
        {"input_0.npy=X output_0.npy=GOOD expected.npy=BAD", .verdicts = "pass fail"},
        {"dummyInput.npy=X ort_out.npy=GOOD torch_out.npy=BAD", .verdicts = "pass fail"},
        {"input.npy=X output.npy=X", "fail", .said = "shape"},
        {"test_data/input_0.npy=X test_data/output_0.npy=BAD", .verdicts = "fail"},
        {"data/1/{x.npy=X,y.npy=GOOD} data/2/{x.npy=X2,y.npy=GOOD2}", .verdicts = "pass pass"},
        {"data/{x.npy=X,y.npy=GOOD} test/{x.npy=X2,y.npy=GOOD2}", .verdicts = "pass pass"},
        {"inputs/{0.npy=X,1.npy=X2} outputs/{0.npy=GOOD,1.npy=GOOD2}", .verdicts = "pass pass"},
        {"{cat_in.npy=X,dog_in.npy=X2,cat_out.npy=GOOD,dog_out.npy=GOOD}", .verdicts = "pass fail"},
        {"test_data_set_0/{input.npy=X,output.npy=GOOD}", .verdicts = "pass"},
        {"test_data_set_0/{x.npy=X,y.npy=BAD}", "fail", .arguments = "test_data_set_0"},
        {"test_data_set_0/{input_0.npy=X,expected.npz=BADZ}", .verdicts = "fail"},
        {"golden/test_data_set_0/{input_0.pb=XPB,output_0.npy=BAD}", .verdicts = "fail"},
        {"x.npy=X {y,expected}.npy=GOOD ref/{x.npy=X2,y.npy=GOOD2}", .verdicts = "pass pass pass"},
        {"test_{in.npy=X,out.npy=GOOD} dummy_{in.npy=X2,out.npy=GOOD2}", .verdicts = "pass pass"},
        {"input.npz=XZ output.npz=BADZ", .verdicts = "fail"},
        {"input.npy=X output.npz=BADZ", .verdicts = "fail"},
        {"data/inputs.npz=XZ data/outputs.npz=BADZ", .verdicts = "fail"},
        {"data.npz=BOTH", .verdicts = "fail"},
        {"golden/1.npz=NAMED", .verdicts = "pass"},
        {"expected.npz=NAMED", "pass.", .said = "'mean' in expected.npz"},
        {"d/a{1..17}.npy=MEAN d/cat.npy=X d/expected.npy=BAD", .verdicts = "fail."},
        {"m.onnx=TWO x.npy=X output_{scores.npy=GOOD,boxes.npy=NEG}", .verdicts = "pass"},
        {"m.onnx=TWO x.npy=X y{1.npy=GOOD,2.npy=NEG}", .verdicts = "pass"},
        {"m.onnx=TWO x.npy=X y{1.npy=NEG,2.npy=GOOD}", .verdicts = "fail"},
        {"m.onnx=TWO x.npy=X boxes.npy=GOOD", .verdicts = "fail"},
        {"m.onnx=PAIR in_{a.npy=MEAN,b.npy=X} out.npy=GOOD", .verdicts = "pass"},
    };
    check_layouts(*state, ROWS, COUNT_OF(ROWS));
}

static void other_files_are_named(void **state) {
    static const Layout ROWS[] = {
        {"mean.npy=MEAN anchors.npy=BAD", "valid.", .said = "anchors.npy, mean.npy"},
        {"input.npy=X anchors.npy=BAD", .verdicts = "valid."},
        {"input.npy=X output_mean.npy=MEAN", .verdicts = "valid."},
        {"x.npy=X y.npy=CLASS", .verdicts = "valid."},
        {"x_train.npy=X y_train.npy=BAD", .verdicts = "valid."},
        {"calibration/{1..20}.npy=X", "valid.", .said = " more"},
        {"input.npy=X target.npy=BAD", .verdicts = "unchecked+."},
        {"m.onnx=RELU input.npy=X a.npy=BAD", "unchecked+.", .arguments = ". --all"},
        {"m.onnx=RELU input.npy=X a.npy=MEAN", "valid.", .arguments = ". --all"},
        {"a/b/c/{x.npy=X,y.npy=BAD}", "valid", .said = "\"stray_tensors\": 2"},
        {"table.npy=BAD", .verdicts = "valid."},
        {"output.npy=BAD", "unchecked+", .said = "output.npy [1,1,2]"},
        {"output.npy=BAD", "valid", .arguments = ". --exclude output.npy"},
        {"output.npy=BAD", "valid", .arguments = ". --ignore unused-outputs"},
        {"input.npy=X output.npy=CLASS", .verdicts = "unchecked+."},
        {"input.npy=LAST output.npy=LAST", "unchecked+.", .said = "takes signal [?,1,3]"},
        {"input.npy=LAST output.npy=BAD", "error", .said = "channels-last"},
        {"input.npy=X output.npy=LFS", "error", .said = "git lfs pull"},
        {"input_cat.npy=X output_dog.npy=BAD", .verdicts = "unchecked+."},
        {"a.npy=X b.npy=X2 expected.npy=GOOD", .verdicts = "unchecked+."},
        {"input.npy=X output.npy=GOOD conv1_output.npy=BAD", .verdicts = "unchecked+"},
        {"input.npy=X output.npy=GOOD conv1_output.npy=LAST", .verdicts = "pass+"},
        {"input.npy=X output.npy=GOOD conv1_output.npy=BAD", "pass",
         .arguments = ". --ignore unused-outputs"},
        {"test_data_set_0/{input_0.npy=X,output_0.npy=GOOD,b.npy=BAD}", "pass.", .said = "b.npy"},
        {"test_data_set_0/{x.npy=X,y.npy=GOOD,gpu/y.npy=BAD}", "pass.", .said = "gpu/"},
        {"test_data_set_0/{x.npy=X,y.npy=GOOD,output_mean.npy=BAD}", "pass.", .said = "_mean.npy"},
        {"test_data_set_0/{x.npy=X,y.npy=GOOD,expected.npy=BAD}", .verdicts = "error"},
        {"m.onnx=TWO x.npy=X out_{a.npy=NEG,b.npy=GOOD}", .verdicts = "unchecked+."},
        {"m.onnx=RELU output.npy=BAD", .verdicts = "skipped"},
        {"out/conv_0_{input.npy=X,output.npy=BAD}", .verdicts = "valid"},
    };
    check_layouts(*state, ROWS, COUNT_OF(ROWS));
}

static void several_models_share_a_folder(void **state) {
    static const Layout ROWS[] = {
        {"net{,_int8}.onnx=NET net{,_int8}_in.npy=X net_out.npy=GOOD net_int8_out.npy=BAD",
         .verdicts = "pass fail"},
        {"{a,b}.onnx=NET b/{x.npy=X,y.npy=BAD}", .verdicts = "valid fail"},
        {"{a,b}.onnx=NET x.npy=X {a_y.npy=GOOD,b_y.npy=BAD}", .verdicts = "pass fail"},
        {"a.onnx=LONG b.onnx=NET input.npy=X output.npy=BAD", .verdicts = "valid fail"},
        {"{a,b}.onnx=NET input.npy=X output.npy=BAD", .verdicts = "unchecked+. unchecked+."},
        {"{a,b}.onnx=NET input.npy=X output.npy=BAD", "fail", .arguments = "b.onnx"},
        {"{a,model}.onnx=NET input.npy=X output.npy=BAD", .verdicts = "valid fail"},
        {"{b,model}.onnx=NET data.npz=NAMED b_{x.npy=X,y.npy=BAD}", .verdicts = "pass. fail."},
        {"a.onnx=LONG b.onnx=NET image.npy=X expected.npy=BAD", .verdicts = "valid. fail"},
        {"{a,sub/b}.onnx=NET sub/{x.npy=X,y.npy=BAD}", .verdicts = "valid fail"},
    };
    check_layouts(*state, ROWS, COUNT_OF(ROWS));
}

static void only_a_few_other_models_are_asked_whether_the_data_fits(void **state) {
    const char *pieces = make_pieces(*state);
    assert_status(
        run_in(*state, pieces, "m{1..15}.onnx=LONG z.onnx=NET x.npy=X y.npy=BAD", "convcheck ."),
        1);
    assert_status(
        run_in(*state, pieces, "m{1..16}.onnx=LONG z.onnx=NET x.npy=X y.npy=BAD", "convcheck ."),
        3);
}

// With n outputs that have no input, n + 1 names are held against n + 2, and a million is the
// limit.
static void unequal_names_are_paired_only_up_to_a_limit(void **state) {
    static const char SCRIPT[] = "for i in $(seq %d); do echo out_$i.npy; done | xargs -n 200 sh "
                                 "-c 'tee \"$@\" <expected.npy' - >/dev/null; convcheck .";
    const char *pieces = make_pieces(*state);
    assert_status(
        run_in(*state, pieces, "cat.npy=X expected.npy=BAD", text_format(*state, SCRIPT, 998)), 1);
    assert_status(
        run_in(*state, pieces, "cat.npy=X expected.npy=BAD", text_format(*state, SCRIPT, 999)), 3);
}

static void fix_spares_loose_data(void **state) {
    Finished run = run_in(
        *state, make_pieces(*state), "x.npy=X y.npy=BAD",
        "cp y.npy old; ! convcheck fix . --cause kernel-flipped -o y.npy && cmp y.npy old && "
        "convcheck fix . --cause kernel-flipped -o new.onnx && convcheck new.onnx");
    assert_status(run, 0);
    assert_contains(run.output, "1 pass");
}

static void outputs_can_be_required(void **state) {
    static const struct {
        const char *config, *arguments;
        int status;
    } RUNS[] = {
        {"", "a b", 0},
        {"", "a --require-outputs", 3},
        {"", "b --require-outputs", 0},
        {"require_outputs: true", "a", 3},
        {"require_outputs: false", "a --require-outputs", 3},
        {"{require_outputs: yes, overrides: [{path: a, require_outputs: false}]}", "a b", 0},
        {"require_outputs: always", "b", 2}};
    const char *pieces = make_pieces(*state);
    for (size_t i = 0; i < COUNT_OF(RUNS); i++)
        assert_status(run_in(*state, pieces, "{a,b}/m.onnx=NET b/{x.npy=X,y.npy=GOOD}",
                             text_format(*state, "echo '%s' >.convcheck.yaml; convcheck %s",
                                         RUNS[i].config, RUNS[i].arguments)),
                      RUNS[i].status);
}

static void the_summary_counts_what_is_left_out(void **state) {
    static const char FILES[] =
        "a/{model,int8}.onnx=NET a/data.npz=NAMED old/{1,2,x/3}.onnx=NET far/{1,2}.npy=X";
    static const char SETUP[] =
        "ln -s lost link; echo '{exclude: [old], atol: 1}' >.convcheck.yaml\nconvcheck . %s";
    const char *pieces = make_pieces(*state);
    assert_contains(run_in(*state, pieces, FILES, text_format(*state, SETUP, "-q")).output,
                    "1 case: 1 pass; 3 cases excluded; 1 broken link; 1 variant of a model.onnx "
                    "not checked; 2 tensor files with no model near; 1 tolerance overridden");
    assert_contains(
        run_in(*state, pieces, FILES, text_format(*state, SETUP, "--format json")).output,
        "\"excluded\": 3, \"broken_links\": 1, \"variants\": 1, \"stray_tensors\": 2, "
        "\"tolerance_overridden\": 1}");
    assert_null(strstr(run_in(*state, pieces, FILES, text_format(*state, SETUP, "--atol 2")).output,
                       "overridden"));
}

static void the_hook_refuses_only_what_is_wrong(void **state) {
    static const char HOOK[] =
        "echo 'exclude: [old]' >.convcheck.yaml\n"
        "$(sed -n 's/^ *entry: \\(convcheck\\)/\\1/p' '" SOURCE_DIR "/.pre-commit-hooks.yaml') %s";
    static const char FILES[] = "relu.onnx=RELU {a,a/old}/{m.onnx=NET,x.npy=X,y.npy=BAD}";
    const char *pieces = make_pieces(*state);
    assert_status(run_in(*state, pieces, FILES, text_format(*state, HOOK, "a/old/m.onnx")), 0);
    assert_status(run_in(*state, pieces, FILES, text_format(*state, HOOK, "relu.onnx")), 0);
    assert_status(run_in(*state, pieces, FILES, text_format(*state, HOOK, "a/m.onnx")), 1);
}

static void a_baseline_notices_lost_data(void **state) {
    static const char *const ROWS[][2] = {{"true", "fail valid"},
                                          {"rm -r a/test_data_set_0", "unchecked valid"}};
    const char *pieces = make_pieces(*state);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Finished run = run_in(*state, pieces,
                              "{a,b}/m.onnx=NET a/test_data_set_0/{input_0.npy=X,output_0.npy=BAD}",
                              text_format(*state,
                                          "convcheck a b --format json >k.json; %s\nconvcheck . "
                                          "--baseline k.json --format json",
                                          ROWS[i][0]));
        assert_string_equal(verdicts(*state, run), ROWS[i][1]);
        assert_status(run, i ? 3 : 0);
    }
}

static void quiet_still_counts_data_that_has_lost_its_model(void **state) {
    assert_contains(run_in(*state, make_pieces(*state), "a/m.onnx=NET {a,b}/{x.npy=X,y.npy=GOOD}",
                           "convcheck . -q")
                        .output,
                    "2 tensor files with no model near");
}

static void a_baseline_notices_lost_cases(void **state) {
    static const char FILES[] = "a/m.onnx=NET a/test_data_set_{0,1}/{x.npy=X,y.npy=GOOD} "
                                "b/two.onnx=TWO b/{x.npy=X,scores.npy=GOOD,boxes.npy=NEG}";
    static const char *const ROWS[][3] = {
        {"true", "./a/ b", "pass pass pass"},
        {"rm -r a/test_data_set_1", ".", "pass pass unchecked"},
        {"rm -r a/test_data_set_?", ".", "unchecked pass"},
        {"rm -r a", ".", "pass unchecked unchecked"},
        {"rm b/two.onnx", ".", "pass pass unchecked"},
        {"rm b/scores.npy", ".", "pass pass unchecked"},
        {"cp $PIECES/RELU a/m.onnx", ".", "unchecked unchecked pass"},
        {"echo >a/m.onnx", ".", "error pass"},
        {"rm -r a", "b", "pass"},
        {"rm -r a", ". --exclude a", "pass"},
        {"true", ". --exclude m.onnx", "pass"},
        {"true", ". --exclude b", "pass pass"},
        {"true", "a/m.onnx", "pass pass"}};
    static const char SCRIPT[] = "convcheck . --format json >k.json; PIECES='%s'; %s\n"
                                 "convcheck %s --baseline k.json --format json";
    const char *pieces = make_pieces(*state);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        const char *script = text_format(*state, SCRIPT, pieces, ROWS[i][0], ROWS[i][1]);
        assert_string_equal(verdicts(*state, run_in(*state, pieces, FILES, script)), ROWS[i][2]);
    }
    assert_string_equal(run_in(*state, pieces, FILES,
                               "convcheck ./a ./b --format json >k.json; rm -r a/*_1 b/*\n"
                               "for i in 1 2 3; do convcheck a b --baseline k.json --shard $i/3; "
                               "done | grep -c 'it is gone'")
                            .output,
                        "2\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(files_that_plainly_fit_are_the_data),
        SCOPED_TEST(other_files_are_named),
        SCOPED_TEST(several_models_share_a_folder),
        SCOPED_TEST(only_a_few_other_models_are_asked_whether_the_data_fits),
        SCOPED_TEST(unequal_names_are_paired_only_up_to_a_limit),
        SCOPED_TEST(fix_spares_loose_data),
        SCOPED_TEST(outputs_can_be_required),
        SCOPED_TEST(the_summary_counts_what_is_left_out),
        SCOPED_TEST(the_hook_refuses_only_what_is_wrong),
        SCOPED_TEST(a_baseline_notices_lost_data),
        SCOPED_TEST(a_baseline_notices_lost_cases),
        SCOPED_TEST(quiet_still_counts_data_that_has_lost_its_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
