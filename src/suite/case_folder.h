// Writing a recipe in ONNX's test layout.
#ifndef CONVCHECK_SUITE_CASE_FOLDER_H
#define CONVCHECK_SUITE_CASE_FOLDER_H

#include "suite/model.h"

// FOLDER/model.onnx, and FOLDER/test_data_set_R/{input,output}_N.pb for each of the cases, which
// have one graph. Replaces any such files.
bool cases_write_folder(Scope *scope, const Case *cases, size_t count, const char *folder);

// The same for a recipe's requests, with the right outputs.
bool recipe_write_folder(Scope *scope, const Recipe *recipe, uint64_t seed, const char *folder);

#endif
