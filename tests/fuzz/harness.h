// What the libFuzzer targets share: the input as a file, and a check of it under small limits.
#ifndef CONVCHECK_TESTS_FUZZ_HARNESS_H
#define CONVCHECK_TESTS_FUZZ_HARNESS_H

#include "formats/cases/source.h"
#include "judge/judge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Writes the bytes to a scratch file called `name`, and passes its path to `use`.
typedef void FileUse(Scope *scope, const char *path);
int fuzz_file(const char *name, const uint8_t *data, size_t size, FileUse *use);

// Calls `use` with each case that loads from the model or case file.
typedef void CaseUse(Scope *scope, Case *test_case);
void each_case(Scope *scope, const char *path, const DataOptions *options, CaseUse *use);

JudgeOptions fuzz_options(void);
void judge(Scope *scope, Case *test_case);

// Checks a small model with the file as its input and as its stored output, and then as its trace
// too.
void check_tensor_file(Scope *scope, const char *path);

#endif
