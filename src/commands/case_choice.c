#include "commands/case_choice.h"

enum { NAMES_LISTED = 8 };

typedef struct {
    OpenSource open;
    size_t index, matches, seen;
    Text names;
} Choice;

static bool is_called(const Source *source, const char *own, const char *name) {
    return text_equal(own, name) || text_equal(source->path, name);
}

static bool consider(Scope *scope, const Source *source, const char *name,
                     const DataOptions *options, Choice *choice) {
    OpenSource open;

    if (!source_open(scope, source, options, &open))
        return false;
    for (size_t i = 0; i < open.names.count; i++) {
        const char *own = open.names.items[i];
        if (choice->seen++ < NAMES_LISTED)
            text_add(&choice->names, "%s\"%s\"", choice->seen > 1 ? ", " : "",
                     *own ? own : source->path);
        bool by_default = i == 0 || source->kind == SOURCE_CASE_FILE;
        if ((name ? is_called(source, own, name) : by_default) && !choice->matches++) {
            choice->open = open;
            choice->index = i;
        }
    }
    return true;
}

static bool find(Scope *scope, const char *path, const char *name, const DataOptions *options,
                 bool with_folder, CasePosition *position) {
    Sources sources = {0};
    Choice choice = {.names = {.scope = scope}};
    if (!sources_find(scope, path, NULL, &sources))
        return false;
    for (size_t i = 0; i < sources.count; i++) {
        if (!with_folder) {
            sources.items[i].folder = NULL;
            sources.items[i].nearby = NULL;
        }
        if (!consider(scope, &sources.items[i], name, options, &choice))
            return false;
    }
    if (choice.matches == 1) {
        *position =
            (CasePosition){scope_copy(scope, &choice.open, 1, sizeof choice.open), choice.index};
        return position->source != NULL;
    }
    const char *names = text_finish(&choice.names),
               *more = choice.seen > NAMES_LISTED ? ", ..." : "";
    if (!names)
        return false;
    if (!choice.seen)
        return fail(scope, ERROR_INPUT, "%s: holds no model and no case file", path);
    if (!choice.matches)
        return fail(scope, ERROR_INPUT, "%s: has no case called \"%s\"; it has %s%s", path, name,
                    names, more);
    if (sources.count > 1)
        return fail(scope, ERROR_INPUT,
                    "%s: holds %zu models and case files; give the path of one, such as %s", path,
                    sources.count, sources.items[0].path);
    return fail(scope, ERROR_INPUT, "%s: holds %zu cases; pick one with --case: %s%s", path,
                choice.seen, names, more);
}

bool case_find(Scope *scope, const char *path, const char *name, const DataOptions *options,
               CasePosition *position) {
    return find(scope, path, name, options, true, position);
}

bool case_choose(Scope *scope, const char *path, const char *name, const DataOptions *options,
                 Case *chosen) {
    CasePosition at;
    return find(scope, path, name, options, true, &at) &&
           source_load_case(scope, at.source, at.index, chosen);
}

bool case_choose_without_folder(Scope *scope, const char *path, const char *name,
                                const DataOptions *options, Case *chosen) {
    CasePosition at;
    return find(scope, path, name, options, false, &at) &&
           source_load_case(scope, at.source, at.index, chosen);
}

static bool load_other(Scope *scope, const void *state, size_t index, Case *other) {
    const CasePosition *at = state;
    return source_load_case(scope, at->source, (at->index + 1 + index) % at->source->names.count,
                            other);
}

OtherDataSets other_data_sets(const CasePosition *position) {
    return (OtherDataSets){position->source->names.count - 1, load_other, position};
}
