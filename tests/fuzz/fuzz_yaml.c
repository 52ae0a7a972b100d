#include "harness.h"

static void check_case_file(Scope *scope, const char *path) {
    each_case(scope, path, &(DataOptions){0}, judge);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_file("input.yaml", data, size, check_case_file);
}
