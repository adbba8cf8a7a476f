/* Records as text. Aggregations are in text_table.c. */
#include "consumer/text.h"

#include "consumer/convert.h"
#include "consumer/object.h"

#define CPU_WIDTH 3
#define ID_WIDTH 6
#define NAME_WIDTH 32
#define FLOW_WIDTH 41
/* Entries that are traced without their returns would otherwise indent without end. */
#define MAX_FLOW_INDENT 256

void text_init(struct text *text, struct output *output, struct namer namer)
{
    *text = (struct text){ .output = output, .pen = { .out = &output->pending, .namer = namer } };
}

void text_free(struct text *text)
{
    pen_free(&text->pen);
    value_list_free(&text->keys);
}

static void put_number_column(struct chars *out, uint32_t number, size_t width)
{
    size_t start = out->length;
    put_unsigned(out, number);
    align_right(out, start, width);
    put_char(out, ' ');
}

static void put_probe_part(struct pen *pen, const struct probe *probe, enum probe_part part)
{
    pen_text(pen, probe->parts[part], strlen(probe->parts[part]), true);
}

static void put_function_and_name(struct pen *pen, const struct probe *probe)
{
    put_probe_part(pen, probe, PROBE_FUNCTION);
    put_char(pen->out, ':');
    put_probe_part(pen, probe, PROBE_NAME);
}

/* "entry" also matches the likes of "function-entry". */
static bool name_ends_with(const struct probe *probe, const char *word)
{
    const char *name = probe->parts[PROBE_NAME];
    const char *dash = strrchr(name, '-');
    return strcmp(dash ? dash + 1 : name, word) == 0;
}

/* When several clauses record one firing, the outermost of their rows gets the arrow. */
static void put_flow(struct text *text, const struct record_origin *origin)
{
    struct chars *out = text->pen.out;
    const struct probe *probe = origin->probe;
    bool enters = origin->is_first && name_ends_with(probe, "entry");
    bool returns = origin->is_last && name_ends_with(probe, "return");
    bool is_syscall = strcmp(probe->parts[PROBE_PROVIDER], "syscall") == 0;
    if (returns && text->flow_depth)
        text->flow_depth--;

    size_t start = out->length;
    put_repeated(out, ' ', MIN(text->flow_depth * 2, MAX_FLOW_INDENT));
    if (enters || returns) {
        static const char *const arrows[2][2] = { { " -> ", " <- " }, { " => ", " <= " } };
        put_text(out, arrows[is_syscall][returns]);
        put_probe_part(&text->pen, probe, PROBE_FUNCTION);
    } else {
        put_text(out, "| ");
        put_function_and_name(&text->pen, probe);
    }
    align_left(out, start, FLOW_WIDTH);
    text->flow_depth += enters;
}

void text_begin_record(struct text *text, const struct record_origin *origin)
{
    const struct options *options = text->pen.namer.options;
    struct chars *out = text->pen.out;
    text->is_in_row = !options->quiet;
    if (!text->is_in_row)
        return;
    if (!text->has_heading)
        put_text(out, options->flowindent ? "CPU FUNCTION                                 \n"
                                          : "CPU     ID                    FUNCTION:NAME\n");
    text->has_heading = true;

    put_number_column(out, origin->cpu, CPU_WIDTH);
    if (options->flowindent) {
        put_flow(text, origin);
    } else {
        put_number_column(out, origin->probe->id, ID_WIDTH);
        size_t start = out->length;
        put_function_and_name(&text->pen, origin->probe);
        align_right(out, start, NAME_WIDTH);
    }
    put_char(out, ' ');
}

void text_end_record(struct text *text)
{
    if (text->is_in_row)
        put_char(text->pen.out, '\n');
    output_flush_if_full(text->output);
}

void text_trace(struct text *text, const struct value *value)
{
    static const struct column_widths widths = {
        .signed_by_size = { 3, 5, 10, 19 },
        .unsigned_by_size = { 3, 5, 10, 20 },
        .text = 33,
    };
    const struct options *options = text->pen.namer.options;
    if (options->rawbytes && value_is_text(value))
        pen_hex_dump(&text->pen, value->bytes, value->size);
    else if (options->quiet && value->type->kind != TYPE_SYMBOL)
        pen_value(&text->pen, value);
    else
        pen_column(&text->pen, value, &widths);
}

void text_print(struct text *text, const struct value *value)
{
    object_print(&text->pen, value);
}

void text_tracemem(struct text *text, const uint8_t *bytes, size_t size)
{
    pen_hex_dump(&text->pen, bytes, size);
}

void text_printf(struct text *text, const struct format *format, const struct value_list *values)
{
    struct format_arguments arguments = { .values = values->items, .count = values->count };
    convert_format(&text->pen, format, &arguments);
}
