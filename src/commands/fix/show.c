#include "commands/fix/show.h"

enum { SHAPES_SHOWN = 8 };

static void write_change(Writer *writer, const NodeChange *change) {
    writer_styled(writer, change->rewritten ? STYLE_GOOD : STYLE_WARN, "%s",
                  change->rewritten ? "rewrote" : "left");
    writer_add(writer, " %s (", change->node);
    for (size_t i = 0; i < change->reasons.count; i++)
        writer_add(writer, "%s%s", i ? ", " : "", change->reasons.items[i]);
    writer_line(writer, ")");
    writer_paragraph(writer, 2, change->message);
}

void write_fixed(Writer *writer, const Fixed *fixed) {
    if (!fixed->change_count)
        writer_line(writer, "No conv needed rewriting.");
    for (size_t i = 0; i < fixed->change_count; i++)
        write_change(writer, &fixed->changes[i]);
    for (size_t i = 0; i < fixed->shape_count && i < SHAPES_SHOWN; i++) {
        const ShapeEdit *edit = &fixed->shapes[i];
        writer_line(writer, "declared %s as %s instead of %s", edit->name,
                    shape_text(&edit->shape).text, shape_text(&edit->stale).text);
    }
    if (fixed->shape_count > SHAPES_SHOWN)
        writer_line(writer, "and likewise %zu more", fixed->shape_count - SHAPES_SHOWN);
    writer_line(writer, "wrote %s%s%s", fixed->path, fixed->data_path ? " and " : "",
                fixed->data_path ? fixed->data_path : "");
    writer_paragraph(writer, 2, fixed->checked);
}

json_t *json_of_fixed(const Fixed *fixed) {
    json_t *nodes = json_array(), *shapes = json_array();
    for (size_t i = 0; i < fixed->change_count; i++) {
        const NodeChange *change = &fixed->changes[i];
        nodes = json_push(nodes,
                          json_pack("{so so sb so}", "node", json_of_text(change->node), "reasons",
                                    json_of_texts(change->reasons.items, change->reasons.count),
                                    "rewritten", change->rewritten, "message",
                                    json_of_text(change->message)));
    }
    for (size_t i = 0; i < fixed->shape_count; i++) {
        const ShapeEdit *edit = &fixed->shapes[i];
        shapes = json_push(shapes, json_pack("{so so so}", "name", json_of_text(edit->name), "was",
                                             json_of_shape(&edit->stale), "shape",
                                             json_of_shape(&edit->shape)));
    }
    return json_pack("{si so so so so so}", "schema", JSON_SCHEMA_VERSION, "path",
                     json_of_text(fixed->path), "data_path", json_of_text(fixed->data_path),
                     "nodes", nodes, "shapes", shapes, "checked", json_of_text(fixed->checked));
}
