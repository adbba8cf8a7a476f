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

static void begin_record(struct printer *printer, const struct record_origin *origin)
{
    struct text *text = (struct text *)printer;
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

static void end_record(struct printer *printer)
{
    struct text *text = (struct text *)printer;
    if (text->is_in_row)
        put_char(text->pen.out, '\n');
    output_flush_if_full(text->output);
}

static void trace(struct text *text, const struct value *value)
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

static void show_action(struct printer *printer, const struct action *action,
                        const struct value_list *operands)
{
    struct text *text = (struct text *)printer;
    if (action->kind == ACTION_PRINTF) {
        struct format_arguments arguments = { .values = operands->items, .count = operands->count };
        convert_format(&text->pen, action->format, &arguments);
    } else if (action->kind == ACTION_TRACE) {
        trace(text, &operands->items[0]);
    } else if (action->kind == ACTION_PRINT) {
        object_print(&text->pen, &operands->items[0]);
    } else if (action->kind == ACTION_TRACEMEM) {
        pen_hex_dump(&text->pen, operands->items[0].bytes, tracemem_size(operands));
    }
}

static bool run_command(struct printer *printer, const char *command, struct error *err)
{
    return output_run_command(((struct text *)printer)->output, command, err);
}

static void begin_summary(struct printer *printer)
{
    put_char(((struct text *)printer)->pen.out, '\n');
}

static void close_text(struct printer *printer)
{
    struct text *text = (struct text *)printer;
    pen_free(&text->pen);
    value_list_free(&text->keys);
    free(text);
}

struct printer *text_printer_open(struct output *output, struct namer namer)
{
    struct text *text = must_calloc(1, sizeof(*text));
    text->printer = (struct printer){
        .begin_record = begin_record,
        .end_record = end_record,
        .action = show_action,
        .printa = text_printa,
        .system = run_command,
        .begin_summary = begin_summary,
        .aggregation = text_aggregation,
        .close = close_text,
    };
    text->output = output;
    text->pen = (struct pen){ .out = &output->pending, .namer = namer };
    return &text->printer;
}
