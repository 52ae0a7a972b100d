#include "commands/panel.h"

#include <math.h>
#include <string.h>

// Counts characters, not bytes.
static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += ((uint8_t)*text & 0xc0) != 0x80;
    return width;
}

static void add_line(Panel *panel, char *line) {
    const char **added = line ? APPEND(panel->scope, panel->lines, panel->count) : NULL;
    panel->failed |= !added;
    if (!added)
        return;
    for (size_t end = strlen(line); end && line[end - 1] == ' '; end--)
        line[end - 1] = '\0';
    *added = line;
    panel->width = (int)max_i64(panel->width, width_of(line));
}

void panel_line(Panel *panel, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_line(panel, text_copy(panel->scope, snippet_of_list(format, arguments).text));
    va_end(arguments);
}

void panel_gap(Panel *panel) {
    panel_line(panel, "%s", "");
}

void panel_grid(Panel *panel, const Snippet *cells, size_t count, size_t columns) {
    int *widths = cells ? scope_alloc(panel->scope, columns, sizeof *widths) : NULL;
    panel->failed |= !widths;
    for (size_t i = 0; widths && i < count; i++)
        widths[i % columns] = (int)max_i64(widths[i % columns], width_of(cells[i].text));
    for (size_t first = 0; widths && first < count; first += columns) {
        Text line = {.scope = panel->scope};
        for (size_t i = 0; i < columns && first + i < count; i++) {
            const char *cell = cells[first + i].text;
            text_add(&line, "%*s%s", widths[i] - width_of(cell) + (i > 0), "", cell);
        }
        add_line(panel, text_finish(&line));
    }
}

static void add_row(Panel *panel, const Panel *parts, size_t count, int gap) {
    size_t height = 0;
    for (size_t i = 0; i < count; i++) {
        height = parts[i].count > height ? parts[i].count : height;
        panel->failed |= parts[i].failed;
    }
    for (size_t row = 0; row < height; row++) {
        Text line = {.scope = panel->scope};
        for (size_t i = 0; i < count; i++) {
            const char *piece = row < parts[i].count ? parts[i].lines[row] : "";
            text_add(&line, "%s%*s", piece, parts[i].width - width_of(piece) + gap, "");
        }
        add_line(panel, text_finish(&line));
    }
}

void panel_flow(Panel *panel, const Panel *parts, size_t count, int gap, int width) {
    for (size_t first = 0, end; first < count; first = end) {
        int used = parts[first].width;
        for (end = first + 1; end < count && used + gap + parts[end].width <= width; end++)
            used += gap + parts[end].width;
        if (first)
            panel_gap(panel);
        add_row(panel, parts + first, end - first, gap);
    }
}

bool panel_write(const Panel *panel, Writer *writer, int indent) {
    for (size_t i = 0; !panel->failed && i < panel->count; i++) {
        const char *rest = panel->lines[i];
        writer_add(writer, "%*s", *rest ? indent : 0, "");
        while (*rest) {
            int length = (int)strspn(rest, " ");
            length += (int)strcspn(rest + length, " ");
            if (rest[length - 1] == '*')
                writer_styled(writer, STYLE_WARN, "%.*s", length, rest);
            else
                writer_add(writer, "%.*s", length, rest);
            rest += length;
        }
        writer_end_line(writer);
    }
    return !panel->failed;
}

Snippet number_text(double value, int digits) {
    if (isnan(value))
        return snippet_format("nan");
    enum { WHOLE_DIGITS = 9 };
    bool whole = fabs(value) < pow(10, WHOLE_DIGITS) && value == trunc(value);
    return snippet_format("%.*g", whole ? WHOLE_DIGITS : digits, value + 0.0); // -0 becomes 0
}
