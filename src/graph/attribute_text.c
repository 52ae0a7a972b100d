#include "graph/attribute_text.h"

#include <inttypes.h>

enum { VALUES_SHOWN = 8 };

Snippet attribute_text(const Attribute *attribute) {
    if (attribute->type == ATTRIBUTE_INTS)
        return ints_text(attribute->ints, attribute->count);
    Snippet text = {""};
    for (size_t i = 0; i < attribute->count && i < VALUES_SHOWN; i++)
        if (attribute->ints)
            snippet_add(&text, "%" PRId64, attribute->ints[i]);
        else if (attribute->floats)
            snippet_add(&text, "%s%g", i ? "," : "", attribute->floats[i]);
        else if (attribute->strings)
            snippet_add(&text, "%s%s", i ? "," : "", attribute->strings[i]);
    return text;
}
