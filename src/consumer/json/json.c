/*
 * One JSON object a line. docs/json.md is the schema, and a promise: members and kinds may be
 * added, and nothing may be removed, renamed or given another meaning.
 *
 * A record's line opens with its first action, and closes when the record ends or another line or
 * file must come between. So lines are in the order of the text format, and nothing is held back.
 */
#include "consumer/convert.h"
#include "consumer/json/values.h"
#include "consumer/printer.h"

struct json {
    struct printer printer;
    struct output *output;
    struct chars *out;
    struct json_writer writer;
    struct pen pen; /* formats into `text` */
    struct chars text;
    struct value_list keys;
    struct arena arena;
    struct table probes; /* the JSON of each, by its address */
    struct record_origin origin;
    bool is_line_open;
    bool has_line; /* the record has led to one */
};

static const char *const action_names[ACTION_EXIT + 1] = {
    [ACTION_TRACE] = "trace",         [ACTION_PRINT] = "print",
    [ACTION_TRACEMEM] = "tracemem",   [ACTION_PRINTF] = "printf",
    [ACTION_SYSTEM] = "system",       [ACTION_FREOPEN] = "freopen",
    [ACTION_FTRUNCATE] = "ftruncate", [ACTION_SETOPT] = "setopt",
    [ACTION_CLEAR] = "clear",         [ACTION_TRUNC] = "trunc",
    [ACTION_NORMALIZE] = "normalize", [ACTION_DENORMALIZE] = "denormalize",
    [ACTION_EXIT] = "exit",
};

/* Starts a member of an object, other than its first. */
static void begin_member(struct json *json, const char *name)
{
    put_text(json->out, ",\"");
    put_text(json->out, name);
    put_text(json->out, "\":");
}

static void put_number_member(struct json *json, const char *name, int64_t number)
{
    begin_member(json, name);
    put_signed(json->out, number);
}

static void put_text_member(struct json *json, const char *name, const char *text)
{
    begin_member(json, name);
    put_json_text(json->out, text);
}

static void put_probe(struct json *json, const struct probe *probe)
{
    struct chars *out = json->out;
    uintptr_t key = (uintptr_t)probe;
    struct table_entry *entry = table_slot(&json->arena, &json->probes, &key, sizeof(key));
    if (entry->value) {
        put_text(out, entry->value);
        return;
    }
    size_t start = out->length;
    put_json_probe(out, probe);
    entry->value = arena_strndup(&json->arena, out->bytes + start, out->length - start);
}

static void put_origin(struct json *json, const struct record_origin *origin)
{
    put_number_member(json, "timestamp", (int64_t)origin->timestamp_ns);
    put_number_member(json, "cpu", origin->cpu);
    put_number_member(json, "epid", (int64_t)origin->clause + 1);
    put_probe(json, origin->probe);
}

static void open_record_line(struct json *json)
{
    if (json->is_line_open)
        return;
    put_text(json->out, JSON_LINE_OF("record"));
    put_origin(json, &json->origin);
    put_text(json->out, ",\"actions\":[");
    json->is_line_open = json->has_line = true;
}

static void close_record_line(struct json *json)
{
    if (json->is_line_open)
        put_text(json->out, "]}\n");
    json->is_line_open = false;
}

static void begin_other_line(struct json *json, const char *start)
{
    close_record_line(json);
    put_text(json->out, start);
    json->has_line = true;
}

static void begin_record(struct printer *printer, const struct record_origin *origin)
{
    struct json *json = (struct json *)printer;
    json->origin = *origin;
    json->has_line = false;
}

static void end_record(struct printer *printer)
{
    struct json *json = (struct json *)printer;
    if (!json->has_line)
        open_record_line(json);
    close_record_line(json);
    output_flush_if_full(json->output);
}

static void leave_file(struct printer *printer, enum action_kind reason)
{
    (void)reason;
    close_record_line((struct json *)printer);
}

static void begin_action(struct json *json, enum action_kind kind)
{
    open_record_line(json);
    put_json_separator(json->out);
    put_text(json->out, "{\"action\":");
    put_json_text(json->out, action_names[kind]);
}

static void put_formatted(struct json *json, const char *name, const struct format *format,
                          const struct format_arguments *arguments)
{
    json->text.length = 0;
    if (format)
        convert_format(&json->pen, format, arguments);
    begin_member(json, name);
    put_json_string(json->out, json->text.bytes, json->text.length);
}

/* null if the action has no such operand. */
static void put_operand(struct json *json, const char *name, const struct value_list *operands,
                        size_t index)
{
    begin_member(json, name);
    if (index < operands->count)
        json_value(&json->writer, &operands->items[index]);
    else
        put_text(json->out, "null");
}

static void put_memory(struct json *json, const uint8_t *bytes, size_t size)
{
    put_text(json->out, ",\"hex\":\"");
    for (size_t i = 0; i < size; i++) {
        put_hex(json->out, bytes[i] >> 4);
        put_hex(json->out, bytes[i] & 0xf);
    }
    put_char(json->out, '"');
}

static void put_type(struct json *json, const struct type *type)
{
    AUTO_ARENA struct arena scratch = { 0 };
    put_text_member(json, "ctype", type_spell(&scratch, type));
}

static void show_action(struct printer *printer, const struct action *action,
                        const struct value_list *operands)
{
    struct json *json = (struct json *)printer;
    struct format_arguments arguments = { .values = operands->items, .count = operands->count };
    begin_action(json, action->kind);
    if (action->aggregations.count)
        put_text_member(json, "aggregation", action->aggregations.items[0]->name);
    switch (action->kind) {
    case ACTION_PRINT:
        put_type(json, operands->items[0].type);
        put_operand(json, "value", operands, 0);
        break;
    case ACTION_TRACE:
        put_operand(json, "value", operands, 0);
        break;
    case ACTION_TRACEMEM:
        put_memory(json, operands->items[0].bytes, tracemem_size(operands));
        break;
    case ACTION_PRINTF:
        put_formatted(json, "text", action->format, &arguments);
        begin_member(json, "values");
        json_values(&json->writer, operands);
        break;
    case ACTION_FREOPEN:
        put_formatted(json, "path", action->format, &arguments);
        break;
    case ACTION_SETOPT:
        put_operand(json, "option", operands, 0);
        put_operand(json, "value", operands, 1);
        break;
    case ACTION_TRUNC:
        put_number_member(json, "keep", operands->count ? (int64_t)operands->items[0].word : 0);
        break;
    case ACTION_NORMALIZE:
        put_operand(json, "divisor", operands, 0);
        break;
    case ACTION_EXIT:
        put_operand(json, "status", operands, 0);
        break;
    case ACTION_FTRUNCATE:
    case ACTION_CLEAR:
    case ACTION_DENORMALIZE:
    case ACTION_PRINTA:
    case ACTION_SYSTEM:
    case ACTION_SPECULATE:
    case ACTION_COMMIT:
    case ACTION_DISCARD:
    case ACTION_RAISE:
        break;
    }
    put_char(json->out, '}');
}

static bool run_command(struct printer *printer, const char *command, struct error *err)
{
    struct json *json = (struct json *)printer;
    int status = 0;
    json->text.length = 0;
    /* The command may look at what has been printed, so let it see all the lines that are whole. */
    close_record_line(json);
    output_flush(json->output);
    if (!capture_command(command, &json->text, &status, err))
        return false;
    begin_action(json, ACTION_SYSTEM);
    put_text_member(json, "command", command);
    put_number_member(json, "status", status);
    begin_member(json, "text");
    put_json_string(json->out, json->text.bytes, json->text.length);
    put_char(json->out, '}');
    return true;
}

static void put_columns(struct json *json, const struct listing *listing)
{
    put_text(json->out, ",\"aggregations\":[");
    for (size_t i = 0; i < listing->column_count; i++) {
        const struct statistic *statistic = &listing->columns[i]->statistic;
        put_json_separator(json->out);
        put_text(json->out, "{\"name\":");
        put_json_text(json->out, statistic->aggregation->name);
        put_text_member(json, "function", statistic_name(statistic));
        put_number_member(json, "divisor", statistic->divisor);
        put_char(json->out, '}');
    }
    put_char(json->out, ']');
}

static void put_row(struct json *json, const struct format *format, const struct listing *listing,
                    const struct listing_row *row)
{
    key_decode(&json->keys, listing_aggregation(listing), row->key);
    put_text(json->out, "{\"keys\":");
    json_values(&json->writer, &json->keys);
    put_text(json->out, ",\"values\":[");
    for (size_t i = 0; i < listing->column_count; i++) {
        put_json_separator(json->out);
        put_json_statistic(json->out, &listing->columns[i]->statistic, row->cells[i].words);
    }
    put_char(json->out, ']');
    struct format_arguments arguments = { json->keys.items, json->keys.count, listing, row };
    if (format)
        put_formatted(json, "text", format, &arguments);
    put_char(json->out, '}');
}

/* `origin` is NULL at the end of the run. */
static void put_aggregation_line(struct json *json, const struct record_origin *origin,
                                 const struct format *format, const struct listing *listing)
{
    begin_other_line(json, JSON_LINE_OF("aggregation"));
    if (origin)
        put_origin(json, origin);
    put_columns(json, listing);
    put_text(json->out, ",\"rows\":[");
    for (size_t i = 0; i < listing->row_count; i++) {
        output_flush_if_full(json->output);
        put_repeated(json->out, ',', i > 0);
        put_row(json, format, listing, &listing->rows[i]);
    }
    put_text(json->out, "]}\n");
}

static void show_printa(struct printer *printer, const struct format *format,
                        const struct listing *listing)
{
    struct json *json = (struct json *)printer;
    put_aggregation_line(json, &json->origin, format, listing);
}

static void show_aggregation(struct printer *printer, const struct listing *listing)
{
    put_aggregation_line((struct json *)printer, NULL, NULL, listing);
}

static void put_error(struct json *json, const struct mishap *mishap)
{
    begin_other_line(json, JSON_LINE_OF("error"));
    if (mishap->kind == MISHAP_MALFORMED) {
        put_text_member(json, "kind", "malformed");
        put_text_member(json, "buffer", mishap->name);
        return;
    }
    bool is_fault = mishap->kind == MISHAP_FAULT;
    put_origin(json, is_fault ? mishap->origin : &json->origin);
    put_text_member(json, "kind", is_fault ? "fault" : "action");
    put_text_member(json, is_fault ? "fault" : "action", mishap->name);
    if (is_fault)
        put_number_member(json, "statement", mishap->statement);
    if (mishap->address) {
        begin_member(json, "address");
        put_json_address(json->out, *mishap->address);
    }
    if (mishap->number)
        put_number_member(json, "value", *mishap->number);
    put_text_member(json, "file", mishap->where.file);
    put_number_member(json, "line", mishap->where.line);
    put_number_member(json, "column", mishap->where.column);
}

static void show_mishap(struct printer *printer, const struct mishap *mishap)
{
    struct json *json = (struct json *)printer;
    if (mishap->kind == MISHAP_DROPS) {
        begin_other_line(json, JSON_LINE_OF("drop"));
        put_text_member(json, "kind", mishap->name);
        if (mishap->cpu)
            put_number_member(json, "cpu", *mishap->cpu);
    } else {
        put_error(json, mishap);
    }
    begin_member(json, "count");
    put_unsigned(json->out, mishap->count);
    put_text_member(json, "message", mishap->message);
    put_text(json->out, "}\n");
}

static void close_json(struct printer *printer)
{
    struct json *json = (struct json *)printer;
    json_writer_free(&json->writer);
    pen_free(&json->pen);
    chars_free(&json->text);
    value_list_free(&json->keys);
    arena_free(&json->arena);
    free(json);
}

struct printer *json_printer_open(struct output *output, struct namer namer)
{
    struct json *json = must_calloc(1, sizeof(*json));
    json->printer = (struct printer){
        .begin_record = begin_record,
        .end_record = end_record,
        .action = show_action,
        .printa = show_printa,
        .system = run_command,
        .leave_file = leave_file,
        .aggregation = show_aggregation,
        .mishap = show_mishap,
        .close = close_json,
    };
    json->output = output;
    json->out = &output->pending;
    json->writer = (struct json_writer){ .out = json->out, .namer = namer };
    json->pen = (struct pen){ .out = &json->text, .namer = namer, .is_raw = true };
    return &json->printer;
}
