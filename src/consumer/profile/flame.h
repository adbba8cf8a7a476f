/*
 * Flame graphs, as one SVG that needs no other file.
 *
 * It holds each graph twice. Boxes that are wide enough to see are drawn here, for viewers that run
 * no script. All boxes are also listed as data, from which flame.js draws whatever a zoom brings
 * into view; as elements, those of a large profile would make a browser crawl.
 */
#pragma once

#include "consumer/output.h"
#include "consumer/profile/paths.h"

struct flame_graph {
    const struct statistic *statistic; /* NULL if the aggregation is not to be shown */
    int64_t divisor;                   /* as it was when the rows were taken */
    struct path_set paths;
};

struct flame_page {
    struct flame_graph *graphs;
    size_t graph_count;
    const struct path_maker *maker;
    uint64_t drops, errors;
};

/* Sorts the paths. Those with a weight under 0 cannot be drawn, and it warns of them. */
void flame_draw(struct output *output, const struct flame_page *page);
