// A project's settings, from .convcheck.yaml.
#ifndef CONVCHECK_FORMATS_YAML_CONFIG_H
#define CONVCHECK_FORMATS_YAML_CONFIG_H

#include "formats/cases/source.h"

typedef struct {
    const char *pattern; // for path_matches; NULL for the settings of every path
    Strings shapes;      // NAME=1x3x224x224
    bool has_rtol, has_atol;
    double rtol, atol;
    const char *precision; // optional: "tf32", "bfloat16" or "float16"
    bool has_require_outputs, require_outputs;
    Strings ignored; // ids of warnings
} PathSettings;

typedef struct {
    Strings paths, excluded;
    size_t settings_count;
    PathSettings *settings; // those of every path, then the overrides in the file's order
} Config;

// Errors name the file and the line.
bool config_read(Scope *scope, const char *path, Config *config);

// Whether the settings are for this source, by its folder or by its file.
bool settings_apply_to(const PathSettings *settings, const Source *source);

#endif
