#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_file("input.npy", data, size, check_tensor_file);
}
