// The first few of some names, for a message.
#ifndef CONVCHECK_FORMATS_CASES_NAME_LIST_H
#define CONVCHECK_FORMATS_CASES_NAME_LIST_H

#include "base/text.h"

typedef struct {
    size_t count, shown;
    Snippet names;
} NameList;

void name_list_add(NameList *list, const char *name);

// "a, b and 3 more"
Snippet name_list_text(const NameList *list);

#endif
