#include "report/html/trace.h"

#include <math.h>

// In pixels. Layers beyond MOST_COLUMNS share columns, each of which shows its largest errors.
enum { WIDTH = 940, HEIGHT = 250, LEFT = 48, RIGHT = 14, TOP = 22, BOTTOM = 24 };
enum { MOST_COLUMNS = 290, MOST_MARKS = 100, MOST_GRID_LINES = 7 };

// In powers of ten. What is smaller lies on the floor.
enum { LOWEST_DECADE = -16, HIGHEST_DECADE = 3 };

typedef struct {
    const TraceResult *trace;
    size_t columns;
    int low, high; // decades
} Chart;

typedef enum { SERIES_LOCAL, SERIES_SO_FAR, SERIES_ALLOWED } Series;

static double value_of(const LayerResult *layer, Series series) {
    return series == SERIES_LOCAL    ? layer->local_error
           : series == SERIES_SO_FAR ? layer->error
                                     : layer->allowed;
}

// The range is that of the allowances and of the errors above them.
static Chart fit_chart(const TraceResult *trace) {
    double least = INFINITY, most = 0;
    for (const LayerResult *layer = trace->layers; layer < trace->layers + trace->layer_count;
         layer++) {
        least = layer->allowed > 0 ? fmin(least, layer->allowed) : least;
        most = fmax(most, fmax(layer->allowed, fmax(layer->local_error, layer->error)));
    }
    int high = (int)fmin(fmax(ceil(log10(most)), LOWEST_DECADE + 1), HIGHEST_DECADE);
    int low = (int)fmax(fmin(floor(log10(least)) - 2, high - 1), LOWEST_DECADE);
    return (Chart){trace, trace->layer_count < MOST_COLUMNS ? trace->layer_count : MOST_COLUMNS,
                   low, high};
}

static size_t x_of(const Chart *chart, size_t column) {
    return LEFT + (2 * column + 1) * (WIDTH - LEFT - RIGHT) / (2 * chart->columns);
}

static size_t y_of(const Chart *chart, double value) {
    double share = (log10(value) - chart->low) / (chart->high - chart->low);
    return HEIGHT - BOTTOM - (size_t)(fmin(fmax(share, 0), 1) * (HEIGHT - TOP - BOTTOM));
}

static const LayerResult *largest_in(const Chart *chart, size_t column, Series series) {
    const TraceResult *trace = chart->trace;
    const LayerResult *largest = &trace->layers[column * trace->layer_count / chart->columns];
    const LayerResult *end = &trace->layers[(column + 1) * trace->layer_count / chart->columns];
    for (const LayerResult *layer = largest; layer < end; layer++)
        largest = value_of(layer, series) > value_of(largest, series) ? layer : largest;
    return largest;
}

static void add_points(Markup *html, const Chart *chart, Series series) {
    for (size_t column = 0; column < chart->columns; column++)
        markup_add(html, "%zu,%zu ", x_of(chart, column),
                   y_of(chart, value_of(largest_in(chart, column, series), series)));
}

static void add_axes(Markup *html, const Chart *chart) {
    const TraceResult *trace = chart->trace;
    int step = (chart->high - chart->low + MOST_GRID_LINES - 1) / MOST_GRID_LINES;
    for (int decade = chart->high; decade >= chart->low; decade -= step) {
        size_t y = y_of(chart, pow(10, decade));
        markup_add(
            html,
            "<path class=grid d=\"M%zu %zuH%zu\"/><text x=%zu y=%zu text-anchor=end>%s</text>\n",
            (size_t)LEFT, y, (size_t)(WIDTH - RIGHT), (size_t)LEFT - 6, y + 4,
            decade ? snippet_format("1e%d", decade).text : "1");
    }
    markup_add(html, "<text x=%zu y=%zu>%s</text><text x=%zu y=%zu text-anchor=end>%s</text>\n",
               (size_t)LEFT, (size_t)HEIGHT - 7,
               snippet_format("%.60s", trace->layers[0].node).text, (size_t)(WIDTH - RIGHT),
               (size_t)HEIGHT - 7,
               snippet_format("%.60s", trace->layers[trace->layer_count - 1].node).text);
}

static void add_mark(Markup *html, const Chart *chart, size_t id, size_t index, size_t layer) {
    const Divergence *divergence = &chart->trace->divergences[index];
    size_t x = x_of(chart, layer * chart->columns / chart->trace->layer_count);
    size_t y = y_of(chart, divergence->error);
    markup_add(html,
               "<a href=\"#d%zu-%zu\" class=mark><title>%s</title><path d=\"M%zu %zuV%zu\"/>"
               "<circle cx=%zu cy=%zu r=9 /><text x=%zu y=%zu text-anchor=middle>%zu</text></a>\n",
               id, index, divergence->node, x, y, (size_t)(HEIGHT - BOTTOM), x, y, x, y + 4,
               index + 1);
}

// A divergence at an output that the trace lacks is marked at the end.
static void add_marks(Markup *html, const Chart *chart, size_t id) {
    const TraceResult *trace = chart->trace;
    size_t next = 0;
    for (size_t layer = 0; layer < trace->layer_count; layer++) {
        bool last = layer + 1 == trace->layer_count;
        size_t end = last ? trace->divergence_count : (size_t)(trace->layers[layer].divergence + 1);
        for (; next < end && next < MOST_MARKS; next++)
            add_mark(html, chart, id, next, layer);
    }
}

void html_trace_chart(Markup *html, const TraceResult *trace, size_t id) {
    markup_add(html, "<p>%s</p>\n", trace->summary);
    if (!trace->layer_count)
        return;
    Chart chart = fit_chart(trace);
    markup_add(
        html,
        "<figure class=chart><svg viewBox=\"0 0 %zu %zu\" role=img "
        "aria-label=\"The error along the network\">\n<polygon class=allowed points=\"%zu,%zu ",
        (size_t)WIDTH, (size_t)HEIGHT, x_of(&chart, 0), y_of(&chart, 0));
    add_points(html, &chart, SERIES_ALLOWED);
    markup_add(html, "%zu,%zu\"/>\n", x_of(&chart, chart.columns - 1), y_of(&chart, 0));
    add_axes(html, &chart);
    markup_literal(html, "<polyline class=sofar points=\"");
    add_points(html, &chart, SERIES_SO_FAR);
    markup_literal(html, "\"/>\n");
    for (size_t column = 0; column < chart.columns; column++) {
        const LayerResult *layer = largest_in(&chart, column, SERIES_LOCAL);
        markup_add(html, "<circle class=local cx=%zu cy=%zu r=2.5><title>%s</title></circle>\n",
                   x_of(&chart, column), y_of(&chart, layer->local_error),
                   snippet_format("%.200s: %.2g here, %.2g so far, %.2g allowed", layer->node,
                                  layer->local_error, layer->error, layer->allowed)
                       .text);
    }
    add_marks(html, &chart, id);
    markup_literal(html,
                   "</svg><small>The rms error of each matched tensor, over its size: "
                   "<b class=local>●</b> what arises there, <b class=sofar>━</b> the error so "
                   "far, <b class=pass>▇</b> what rounding allows there.</small></figure>\n");
}
