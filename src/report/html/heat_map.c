#include "report/html/heat_map.h"

#include <math.h>
#include <stdlib.h>

enum { SHADES = 8, NOT_FINITE = SHADES + 1, NUMBERS_UP_TO = 7, FIGURE_PIXELS = 224 };

double picture_extent(const Picture *picture) {
    double extent = 0;
    for (int i = 0; i < picture->rows * picture->columns; i++)
        if (isfinite(picture->values[i]))
            extent = fmax(extent, fabsf(picture->values[i]));
    return extent;
}

// From -SHADES to SHADES, or NOT_FINITE.
static int shade_of(double value, double scale) {
    if (!isfinite(value))
        return NOT_FINITE;
    return scale > 0 ? (int)lround(SHADES * fmax(-1, fmin(1, value / scale))) : 0;
}

static Snippet colour_of(int shade, double strongest) {
    if (shade == NOT_FINITE)
        return snippet_format("rgb(var(--odd))");
    return snippet_format("rgb(var(--%s)/%d%%)", shade < 0 ? "below" : "above",
                          (int)(100 * strongest * abs(shade) / SHADES));
}

static void add_numbers(Markup *html, const Picture *picture, double scale) {
    static const double LEGIBLE_BEHIND_TEXT = 0.55;
    markup_literal(html, "<table class=numbers>");
    for (int i = 0; i < picture->rows * picture->columns; i++) {
        double value = picture->values[i];
        if (i % picture->columns == 0)
            markup_literal(html, "<tr>");
        markup_add(html, "<td style=\"background:%s\">%s",
                   colour_of(shade_of(value, scale), LEGIBLE_BEHIND_TEXT).text,
                   snippet_format("%.4g", value).text);
    }
    markup_literal(html, "</table>");
}

// One path for each shade, of horizontal strokes one cell thick.
static void add_shade(Markup *html, const Picture *picture, double scale, int shade) {
    markup_add(html, "<path style=\"stroke:%s\" d=\"", colour_of(shade, 1).text);
    for (int row = 0; row < picture->rows; row++) {
        const float *values = picture->values + (ptrdiff_t)row * picture->columns;
        for (int column = 0; column < picture->columns; column++) {
            int first = column;
            while (column < picture->columns && shade_of(values[column], scale) == shade)
                column++;
            if (column > first)
                markup_literal(html, snippet_format("M%d %dh%d", first, row, column - first).text);
        }
    }
    markup_literal(html, "\"/>");
}

static void add_drawing(Markup *html, const Picture *picture, const char *title, double scale) {
    enum { THINNEST = 32 };
    size_t rows = (size_t)picture->rows, columns = (size_t)picture->columns;
    size_t height = rows < columns ? FIGURE_PIXELS * rows / columns : FIGURE_PIXELS;
    markup_add(html,
               "<svg role=img aria-label=\"%s\" width=%zu height=%zu viewBox=\"0 -0.5 %zu %zu\" "
               "preserveAspectRatio=none shape-rendering=crispEdges>",
               title, (size_t)FIGURE_PIXELS, height < THINNEST ? THINNEST : height, columns, rows);
    for (int shade = -SHADES; shade <= NOT_FINITE; shade++)
        if (shade)
            add_shade(html, picture, scale, shade);
    markup_literal(html, "</svg>");
}

void heat_map_add(Markup *html, const Picture *picture, const char *title, double scale) {
    if (!picture->rows || !picture->columns)
        return;
    markup_add(html, "<figure><figcaption>%s</figcaption>", title);
    if (picture->rows <= NUMBERS_UP_TO && picture->columns <= NUMBERS_UP_TO)
        add_numbers(html, picture, scale);
    else
        add_drawing(html, picture, title, scale);
    markup_add(html, "<small>%s largest ±%s</small></figure>\n",
               picture->caption ? picture->caption : "",
               snippet_format("%.3g", picture_extent(picture)).text);
}
