// A picture as an HTML figure: a grid of numbers when it is small, else an SVG heat map.
#ifndef CONVCHECK_REPORT_HTML_HEAT_MAP_H
#define CONVCHECK_REPORT_HTML_HEAT_MAP_H

#include "judge/result.h"
#include "report/markup.h"

// The largest finite magnitude; 0 for an absent picture.
double picture_extent(const Picture *picture);

// A value of ±scale gets the full colour. An absent picture adds nothing.
void heat_map_add(Markup *html, const Picture *picture, const char *title, double scale);

#endif
