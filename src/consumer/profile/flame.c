#include "consumer/profile/flame.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "base/embedded.h"
#include "consumer/escape.h"

/* In pixels. flame.js gets them from the data. */
#define PAGE_WIDTH 1200
#define MARGIN 10
#define TOOLBAR_HEIGHT 36
#define HEADING_HEIGHT 30
#define ROW_HEIGHT 18
#define TEXT_INSET 4
#define BASELINE 13
#define CHARACTER_WIDTH 7.25
#define NARROWEST 1.0
#define ROOT_COLOUR "#d5d3d0"

/* Weights are counted in floating point, so no sum can overflow; it has all of their 64 bits. */
struct box {
    const struct label *label; /* NULL for the root */
    size_t depth;
    long double start, weight;
};

struct drawing {
    const struct flame_graph *graph;
    VEC(struct box) boxes; /* each before those that stand on it */
    size_t rows;           /* that have a visible box */
    size_t negative_paths;
};

PRINTF_LIKE(2, 3) static void put_format(struct chars *out, const char *format, ...)
{
    char text[512];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    put_text(out, text);
}

/* For text between tags. Labels never go into attributes or into the script. */
static void put_xml(struct chars *out, const char *text, size_t size)
{
    static const char *const entities[] = { ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;" };
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)text[i];
        if (byte < COUNT_OF(entities) && entities[byte])
            put_text(out, entities[byte]);
        else
            put_char(out, text[i]);
    }
}

/* The hue tells the kind. The shade follows from the name, so it is the same in every graph. */
static void put_colour(struct chars *out, const struct label *label)
{
    static const struct {
        uint8_t least[3], range[3];
    } palettes[] = {
        [LABEL_KEY] = { { 165, 205, 160 }, { 35, 20, 25 } },
        [LABEL_USER] = { { 238, 135, 70 }, { 17, 85, 45 } },
        [LABEL_KERNEL] = { { 115, 170, 225 }, { 50, 40, 30 } },
    };
    uint64_t hash = hash_bytes(label->text, strlen(label->text));
    put_char(out, '#');
    for (size_t i = 0; i < 3; i++, hash >>= 16)
        put_hex(out, palettes[label->kind].least[i] + hash % palettes[label->kind].range[i]);
}

static double width_of(const struct drawing *drawing, long double weight)
{
    long double total = drawing->boxes.items[0].weight;
    return total > 0 ? (double)(weight / total) * (PAGE_WIDTH - 2 * MARGIN) : 0;
}

/* Each sorted path widens the boxes that it shares with the one before, and starts the others. */
static struct drawing lay_out(struct arena *arena, struct flame_graph *graph)
{
    struct drawing drawing = { .graph = graph, .rows = 1 };
    VEC(size_t) column = { 0 }; /* the boxes of the last path */
    VEC_PUSH(arena, &drawing.boxes, (struct box){ 0 });
    path_set_sort(&graph->paths);
    VEC_EACH (each, &graph->paths.paths) {
        const struct path *path = *each;
        long double weight = (long double)path_weight(path) * (graph->divisor < 0 ? -1 : 1);
        drawing.negative_paths += weight < 0;
        if (weight <= 0)
            continue;
        for (size_t i = 0; i < path->depth; i++) {
            if (i >= column.count ||
                drawing.boxes.items[column.items[i]].label != path->labels[i]) {
                struct box box = { path->labels[i], i + 1, drawing.boxes.items[0].weight };
                column.count = i;
                VEC_PUSH(arena, &column, drawing.boxes.count);
                VEC_PUSH(arena, &drawing.boxes, box);
            }
            drawing.boxes.items[column.items[i]].weight += weight;
        }
        drawing.boxes.items[0].weight += weight;
    }
    VEC_EACH (box, &drawing.boxes)
        if (width_of(&drawing, box->weight) >= NARROWEST)
            drawing.rows = MAX(drawing.rows, box->depth + 1);
    return drawing;
}

static size_t height_of(const struct drawing *drawing)
{
    return HEADING_HEIGHT + drawing->rows * ROW_HEIGHT + MARGIN;
}

static long double shown_value(const struct drawing *drawing, long double weight)
{
    return truncl(weight / fabsl((long double)drawing->graph->divisor));
}

static size_t prefix_size(const char *text, size_t characters)
{
    size_t size = strlen(text);
    size_t at = 0;
    for (; at < size && characters; characters--)
        at += next_character((const uint8_t *)text + at, size - at).size;
    return at;
}

/* What does not fit loses its module first, and then its end. flame.js does the same. */
static void put_fitted(struct chars *out, const char *text, size_t room)
{
    const char *tick = strchr(text, '`');
    if (text[prefix_size(text, room)] && tick)
        text = tick + 1;
    bool fits = !text[prefix_size(text, room)];
    put_xml(out, text, prefix_size(text, fits ? room : room - 1));
    put_text(out, fits ? "" : "\u2026");
}

static void put_box(struct chars *out, const struct drawing *drawing, const struct box *box)
{
    static const struct label root = { "all", LABEL_KEY };
    const struct label *label = box->label ? box->label : &root;
    double width = width_of(drawing, box->weight);
    if (width < NARROWEST)
        return;
    double x = MARGIN + width_of(drawing, box->start);
    size_t y = HEADING_HEIGHT + (drawing->rows - 1 - box->depth) * ROW_HEIGHT;
    put_text(out, "<g><title>");
    put_xml(out, label->text, strlen(label->text));
    put_format(out, " (%.0Lf, %.2Lf%%)</title>", shown_value(drawing, box->weight),
               100 * box->weight / drawing->boxes.items[0].weight);
    put_format(out, "<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" fill=\"", x, y, width,
               ROW_HEIGHT - 1);
    if (box->label)
        put_colour(out, label);
    else
        put_text(out, ROOT_COLOUR);
    put_text(out, "\"/>");
    double room = (width - 2 * TEXT_INSET) / CHARACTER_WIDTH;
    if (room >= 3) {
        put_format(out, "<text x=\"%.2f\" y=\"%zu\">", x + TEXT_INSET, y + BASELINE);
        put_fitted(out, label->text, (size_t)room);
        put_text(out, "</text>");
    }
    put_text(out, "</g>\n");
}

static void put_count(struct chars *out, uint64_t count, const char *noun, const char *more)
{
    if (count)
        put_format(out, ", %" PRIu64 " %s%s%s", count, noun, count == 1 ? "" : "s", more);
}

static void put_heading(struct chars *out, const struct flame_page *page,
                        const struct drawing *drawing)
{
    const struct statistic *statistic = drawing->graph->statistic;
    const char *name = statistic->aggregation->name;
    put_format(out, "<text class=\"heading\" x=\"%d\" y=\"%d\">@", MARGIN, HEADING_HEIGHT - MARGIN);
    put_xml(out, name, strlen(name));
    put_format(out, " = %s(): ", statistic_name(statistic));
    if (drawing->boxes.count > 1)
        put_format(out, "%.0Lf in all", shown_value(drawing, drawing->boxes.items[0].weight));
    else
        put_text(out, "no data");
    put_text(out, "<tspan class=\"loss\">");
    put_count(out, drawing->negative_paths, "negative row", " left out");
    put_count(out, page->drops, "drop", "");
    put_count(out, page->errors, "error", "");
    put_text(out, "</tspan></text>\n");
}

/* The data has a line for each box but the root: its depth, label, start and weight. */
static void put_graph(struct output *output, const struct flame_page *page,
                      const struct drawing *drawing, size_t top)
{
    struct chars *out = &output->pending;
    put_format(out, "<g class=\"graph\" transform=\"translate(0 %zu)\">\n", top);
    put_heading(out, page, drawing);
    put_text(out, "<g class=\"boxes\">\n");
    VEC_EACH (box, &drawing->boxes) {
        put_box(out, drawing, box);
        output_flush_if_full(output);
    }
    put_format(out, "</g>\n<metadata data-total=\"%.0Lf\" data-divisor=\"%.0Lf\">",
               drawing->boxes.items[0].weight, fabsl((long double)drawing->graph->divisor));
    for (size_t i = 1; i < drawing->boxes.count; i++) {
        const struct box *box = &drawing->boxes.items[i];
        put_format(out, "%zu %zu %.0Lf %.0Lf\n", box->depth, box->label->index, box->start,
                   box->weight);
        output_flush_if_full(output);
    }
    put_text(out, "</metadata>\n</g>\n");
}

/* A line for each: its colour, a blank and its text. */
static void put_labels(struct output *output, const struct path_maker *maker)
{
    struct chars *out = &output->pending;
    put_text(out, "<metadata id=\"labels\">");
    VEC_EACH (label, &maker->labels) {
        put_colour(out, *label);
        put_char(out, ' ');
        put_xml(out, (*label)->text, strlen((*label)->text));
        put_char(out, '\n');
        output_flush_if_full(output);
    }
    put_text(out, "</metadata>\n");
}

static void put_asset(struct chars *out, const char *element, const struct embedded_file *file)
{
    put_format(out, "<%s><![CDATA[\n", element);
    put_bytes(out, file->bytes, file->size);
    put_format(out, "]]></%s>\n", element);
}

static void put_opening(struct chars *out, size_t height)
{
    put_format(out,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
               "viewBox=\"0 0 %d %zu\">\n<title>Flame graph</title>\n",
               PAGE_WIDTH, height, PAGE_WIDTH, height);
    put_format(out,
               "<metadata id=\"sizes\">{\"margin\":%d,\"toolbar\":%d,\"heading\":%d,\"row\":%d,"
               "\"inset\":%d,\"baseline\":%d,\"character\":%g,\"narrowest\":%g}</metadata>\n",
               MARGIN, TOOLBAR_HEIGHT, HEADING_HEIGHT, ROW_HEIGHT, TEXT_INSET, BASELINE,
               CHARACTER_WIDTH, NARROWEST);
    put_asset(out, "style", &flame_assets[0]);
    put_text(out, "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
}

void flame_draw(struct output *output, const struct flame_page *page)
{
    AUTO_ARENA struct arena arena = { 0 };
    VEC(struct drawing) drawings = { 0 };
    size_t height = 0;
    for (size_t i = 0; i < page->graph_count; i++) {
        if (!page->graphs[i].statistic)
            continue;
        struct drawing drawing = lay_out(&arena, &page->graphs[i]);
        VEC_PUSH(&arena, &drawings, drawing);
        height += height_of(&drawing);
        if (drawing.negative_paths)
            warn_at(page->maker->namer.host->warner, NOWHERE,
                    "the flame graph of @%s leaves out %zu row%s with a negative value",
                    page->graphs[i].statistic->aggregation->name, drawing.negative_paths,
                    drawing.negative_paths == 1 ? "" : "s");
    }

    put_opening(&output->pending, MAX(height, HEADING_HEIGHT));
    size_t top = 0;
    VEC_EACH (drawing, &drawings) {
        put_graph(output, page, drawing, top);
        top += height_of(drawing);
    }
    put_labels(output, page->maker);
    put_asset(&output->pending, "script", &flame_assets[1]);
    put_text(&output->pending, "</svg>\n");
}
