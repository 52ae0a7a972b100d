#include "formats/cases/name_list.h"

#include <string.h>

// Two lines of a terminal.
enum { LONGEST_LIST = 200 };

void name_list_add(NameList *list, const char *name) {
    bool has_room =
        list->shown == list->count && strlen(list->names.text) + strlen(name) <= LONGEST_LIST;
    if (!list->count++ || has_room)
        snippet_add(&list->names, "%s%.*s", list->shown++ ? ", " : "", LONGEST_LIST, name);
}

Snippet name_list_text(const NameList *list) {
    Snippet text = list->names;
    if (list->shown < list->count)
        snippet_add(&text, " and %zu more", list->count - list->shown);
    return text;
}
