#include "formats/yaml/outline.h"

#include "base/arena.h"
#include "base/name_map.h"

#include <string.h>
#include <yaml.h>

enum { MAX_DEPTH = 16, MAX_ANCHORS = 10000, MAX_ALIASED_BYTES = 16 << 20 };
enum { VALUE_WEIGHT = 4 }; // the bytes that a value counts for, beside its text

typedef struct {
    const YamlPlace *place; // NULL until its value ends
    size_t weight;
} Anchor;

typedef struct {
    Scope *scope;
    Arena arena;
    FileBytes bytes;
    yaml_parser_t parser;
    yaml_event_t event;
    NameMap anchor_names;
    size_t anchor_count;
    Anchor *anchors;
    size_t weight, aliased_weight; // of all that was read, with aliases expanded; of those alone
} Reader;

static int event_line(const Reader *reader) {
    return (int)reader->event.start_mark.line + 1;
}

// What a line brings along when it is copied from a web page, or "". Lines count from 0.
static const char *pasting_hint(FileBytes bytes, size_t line) {
    static const char FENCE[] = "```", NO_BREAK_SPACE[] = "\xc2\xa0";
    const uint8_t *first = bytes.data, *end = first + bytes.size;
    for (; first < end && line; first++)
        line -= *first == '\n';
    const uint8_t *newline = memchr(first, '\n', (size_t)(end - first));
    size_t length = (size_t)((newline ? newline : end) - first);
    if (memmem(first, length, FENCE, strlen(FENCE)) == first)
        return "; remove the Markdown fence";
    return memmem(first, length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE))
               ? "; a no-break space stands where YAML needs a plain one"
               : "";
}

static const char *syntax_hint(const Reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    size_t line = parser->problem_mark.line;
    if (parser->buffer.pointer && *parser->buffer.pointer == '\t')
        return "; YAML indents with spaces, not tabs";
    const char *hint = pasting_hint(reader->bytes, line);
    // A key without its space is noticed only on the next line.
    return *hint || !line ? hint : pasting_hint(reader->bytes, line - 1);
}

static bool refuse_syntax(Reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return fail(reader->scope, ERROR_LIMIT, "out of memory");
    if (parser->error == YAML_READER_ERROR) {
        int line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < reader->bytes.size; i++)
            line += reader->bytes.data[i] == '\n';
        return fail_on_line(reader->scope, line, "%s; YAML is text, saved as UTF-8",
                            parser->problem);
    }
    int line = (int)parser->problem_mark.line + 1;
    const char *hint = syntax_hint(reader);
    if (!parser->context)
        return fail_on_line(reader->scope, line, "%s%s", parser->problem, hint);
    return fail_on_line(reader->scope, line, "%s (%s from line %zu)%s", parser->problem,
                        parser->context, parser->context_mark.line + 1, hint);
}

static bool advance(Reader *reader) {
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return refuse_syntax(reader);
    reader->weight += VALUE_WEIGHT;
    if (reader->event.type != YAML_SCALAR_EVENT)
        return true;
    reader->weight += reader->event.data.scalar.length;
    return strlen((const char *)reader->event.data.scalar.value) ==
               reader->event.data.scalar.length ||
           fail_on_line(reader->scope, event_line(reader), "a value holds a zero byte");
}

static bool is_null(const char *text) {
    return !*text || text_equal(text, "~") || text_equal(text, "null") ||
           text_equal(text, "Null") || text_equal(text, "NULL");
}

static const char *event_anchor(const yaml_event_t *event) {
    switch (event->type) {
    case YAML_SCALAR_EVENT: return (const char *)event->data.scalar.anchor;
    case YAML_SEQUENCE_START_EVENT: return (const char *)event->data.sequence_start.anchor;
    case YAML_MAPPING_START_EVENT: return (const char *)event->data.mapping_start.anchor;
    default: return NULL;
    }
}

static bool add_anchor(Reader *reader, const char *name) {
    if (name_map_get(&reader->anchor_names, name) != ABSENT)
        return fail_on_line(reader->scope, event_line(reader), "the anchor &%s is set twice", name);
    if (reader->anchor_count >= MAX_ANCHORS)
        return fail(reader->scope, ERROR_LIMIT, "the file is past the limit of %d anchors",
                    MAX_ANCHORS);
    const char *copy = arena_string(&reader->arena, name, strlen(name));
    return copy &&
           name_map_put(reader->scope, &reader->anchor_names, copy, (int)reader->anchor_count) &&
           APPEND(reader->scope, reader->anchors, reader->anchor_count);
}

static bool read_alias(Reader *reader, YamlPlace *place) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    int index = name_map_get(&reader->anchor_names, name);
    if (index == ABSENT || !reader->anchors[index].place)
        return fail_on_line(reader->scope, place->line, "*%s refers to no earlier value", name);
    const Anchor *anchor = &reader->anchors[index];
    place->kind = anchor->place->kind;
    place->first = anchor->place->first;
    reader->weight += anchor->weight;
    reader->aliased_weight += anchor->weight;
    return reader->aliased_weight <= MAX_ALIASED_BYTES ||
           fail(reader->scope, ERROR_LIMIT, "line %d: aliases expand past the limit of %s",
                place->line, bytes_text(MAX_ALIASED_BYTES).text);
}

static YamlPlace *read_value(Reader *reader, int depth);

static YamlPlace *read_entry(Reader *reader, int depth) {
    int line = event_line(reader);
    if (reader->event.type != YAML_SCALAR_EVENT || event_anchor(&reader->event)) {
        (void)fail_on_line(reader->scope, line, "a key must be a plain word");
        return NULL;
    }
    const char *key = arena_string(&reader->arena, reader->event.data.scalar.value,
                                   reader->event.data.scalar.length);
    YamlPlace *place = key && advance(reader) ? read_value(reader, depth) : NULL;
    if (place) {
        place->key = key;
        place->line = line;
    }
    return place;
}

static bool read_children(Reader *reader, YamlPlaceKind kind, int depth, YamlPlace *place) {
    if (depth >= MAX_DEPTH)
        return fail(reader->scope, ERROR_LIMIT,
                    "line %d: lists and mappings nest past the limit of %d levels", place->line,
                    MAX_DEPTH);
    place->kind = kind;
    for (YamlPlace **link = &place->first; advance(reader); link = &(*link)->next) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT ||
            reader->event.type == YAML_MAPPING_END_EVENT)
            return true;
        *link = (kind == PLACE_MAPPING ? read_entry : read_value)(reader, depth + 1);
        if (!*link)
            return false;
    }
    return false;
}

static bool read_contents(Reader *reader, int depth, YamlPlace *place) {
    switch (reader->event.type) {
    case YAML_ALIAS_EVENT: return read_alias(reader, place);
    case YAML_SEQUENCE_START_EVENT: return read_children(reader, PLACE_LIST, depth, place);
    case YAML_MAPPING_START_EVENT: return read_children(reader, PLACE_MAPPING, depth, place);
    case YAML_SCALAR_EVENT:
        if (!is_null((const char *)reader->event.data.scalar.value))
            place->kind = PLACE_SCALAR;
        return true;
    default: return fail_on_line(reader->scope, place->line, "a value is missing");
    }
}

// Starts on the value's first event, and stops on its last.
static YamlPlace *read_value(Reader *reader, int depth) {
    const char *anchor = event_anchor(&reader->event);
    bool anchored = anchor != NULL;
    size_t index = reader->anchor_count, before = reader->weight;
    if (reader->event.type == YAML_SCALAR_EVENT)
        before -= reader->event.data.scalar.length;
    YamlPlace *place = arena_alloc(&reader->arena, 1, sizeof *place);
    if (!place || (anchored && !add_anchor(reader, anchor)))
        return NULL;
    *place = (YamlPlace){.line = event_line(reader)};
    if (!read_contents(reader, depth, place))
        return NULL;
    if (anchored)
        reader->anchors[index] = (Anchor){place, reader->weight - before + VALUE_WEIGHT};
    return place;
}

// A closing "---" starts an empty document, which loses nothing.
static bool read_stream(Reader *reader, YamlPlace **root) {
    if (!advance(reader))
        return false;
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        int line = event_line(reader);
        YamlPlace *place = advance(reader) ? read_value(reader, 0) : NULL;
        if (!place || !advance(reader))
            return false;
        if (*root && place->kind != PLACE_EMPTY)
            return fail_on_line(reader->scope, line,
                                "a second document starts here, but a file holds only one");
        *root = *root ? *root : place;
    }
    return false;
}

YamlPlace *yaml_outline(Scope *scope, FileBytes bytes) {
    Reader reader = {.scope = scope, .arena = {.scope = scope}, .bytes = bytes};
    if (bytes.size > MAX_YAML_BYTES) {
        error_set(scope, ERROR_LIMIT, "its %s are past the limit of %s for a YAML file",
                  bytes_text((double)bytes.size).text, bytes_text(MAX_YAML_BYTES).text);
        return NULL;
    }
    if (!yaml_parser_initialize(&reader.parser)) {
        error_set(scope, ERROR_LIMIT, "out of memory");
        return NULL;
    }
    yaml_parser_set_input_string(&reader.parser, bytes.data, bytes.size);
    YamlPlace *root = NULL;
    bool ok = read_stream(&reader, &root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (ok && !root)
        return scope_alloc(scope, 1, sizeof *root);
    return ok ? root : NULL;
}

const YamlPlace *place_find(const YamlPlace *mapping, const char *key) {
    const YamlPlace *child = mapping->first;
    while (child && !text_equal(child->key, key))
        child = child->next;
    return child;
}
