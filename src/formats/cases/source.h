// Finding cases on disk, and loading them one at a time.
#ifndef CONVCHECK_FORMATS_CASES_SOURCE_H
#define CONVCHECK_FORMATS_CASES_SOURCE_H

#include "formats/cases/left_out.h"
#include "graph/case.h"

// What tells a case from the others of a run.
typedef struct {
    const char *path, *name;
} CaseName;

typedef struct {
    size_t count;
    CaseName *items;
} CaseNames;

// What the command line says about a model's data.
typedef struct {
    Strings inputs;    // [NAME=]FILE
    Strings expects;   // [NAME=]FILE
    Strings shapes;    // NAME=1x3x224x224
    bool with_trace;   // read a data set's own trace, or else the next
    const char *trace; // optional: a path
    bool inputs_only;  // stored outputs are neither needed nor read
    bool no_guesses;   // and files that only look like inputs, without outputs, are no data set
} DataOptions;

typedef enum { SOURCE_MODEL, SOURCE_CASE_FILE, SOURCE_BROKEN } SourceKind;

// A model or a case file. Finding one reads no file.
typedef struct {
    SourceKind kind;
    const char *path;    // for the report: the case folder or file, as reached from the argument
    const char *file;    // the .onnx or YAML file
    const char *folder;  // where the model's data lies in a standard layout, or NULL
    const char *archive; // optional: the one file in that folder that is this model's
    bool contested;      // the folder has several models, and none has a claim to its archives
    const struct Folder *entries; // of `folder`, if the search has read them
    const struct Nearby *nearby;  // optional: the other tensor files near the model
    bool named;                   // the user gave this file, not a folder above it
    const char *problem; // SOURCE_BROKEN: why, such as a missing path or data that no model claims
    uint64_t size;       // of `file`, in bytes
} Source;

typedef struct {
    size_t count;
    Source *items;
    LeftOut left_out;
    const struct Surroundings *last_folder; // a shell pattern names many files of one folder
} Sources;

// Appends what `path` holds, in sorted order, leaving out paths that match a shell pattern in
// `excluded` (may be NULL). A bad path becomes a SOURCE_BROKEN; only lack of memory fails.
bool sources_find(Scope *scope, const char *path, const Strings *excluded, Sources *sources);

// Files near a model that are in none of its data sets. Each is optional.
typedef struct {
    const char *outputs; // a message on those that may be its outputs
    const char *others;  // a list of the rest
    bool orphan; // one is called an output and has an output's shape, so only lacks its input
} UnusedFiles;

// A source whose model or YAML has been read. It is not changed afterwards.
typedef struct {
    const Source *source;
    Strings names;      // one for each case, at least one
    const Graph *graph; // a model's; NULL for a case file
    UnusedFiles unused;
    const struct SourceContents *contents;
} OpenSource;

// Errors name the file and the cause.
bool source_open(Scope *scope, const Source *source, const DataOptions *options, OpenSource *open);

// Reads one case's tensors and matches them to its graph. Safe from several threads at once.
bool source_load_case(Scope *scope, const OpenSource *open, size_t index, Case *out);

#endif
