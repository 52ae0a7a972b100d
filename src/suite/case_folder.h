// Writing a recipe in ONNX's test layout.
#ifndef CONVCHECK_SUITE_CASE_FOLDER_H
#define CONVCHECK_SUITE_CASE_FOLDER_H

#include "suite/recipe.h"

// FOLDER/model.onnx and FOLDER/test_data_set_0/{input,output}_N.pb, replacing any such files.
bool recipe_write_folder(Scope *scope, const Recipe *recipe, uint64_t seed, const char *folder);

#endif
