#include "consumer/actions.h"

#include "consumer/convert.h"

void performer_free(struct performer *performer)
{
    arena_free(&performer->arena);
}

static int64_t number_at(const struct value_list *operands, size_t index, int64_t otherwise)
{
    return index < operands->count ? (int64_t)operands->items[index].word : otherwise;
}

static void trace_memory(struct performer *performer, const struct value_list *operands)
{
    const struct value *memory = &operands->items[0];
    /* A negative length shows it all, as one that is too great does. */
    uint64_t shown = (uint64_t)number_at(operands, 1, -1);
    text_tracemem(performer->text, memory->bytes, MIN(shown, memory->size));
}

static struct listing sorted_listing(const struct performer *performer,
                                     struct tally *const *columns, size_t count)
{
    const struct options *options = performer->options;
    struct sort_order order = {
        .by_key = options->aggsortkey,
        .is_reversed = options->aggsortrev,
        .first_column = options->aggsortpos,
        .first_key = options->aggsortkeypos,
    };
    return listing_make(columns, count, order);
}

/* Brings the tallies up to the firing, and gives that of the action's nth aggregation. */
static struct tally *tally_at(struct performer *performer, const struct action *action, size_t n,
                              uint64_t firing_ns)
{
    totals_catch_up(performer->totals, firing_ns);
    return &performer->totals->tallies[action->aggregations.items[n]->index];
}

static void print_aggregations(struct performer *performer, const struct action *action,
                               uint64_t firing_ns)
{
    size_t count = action->aggregations.count;
    AUTO_FREE struct tally **columns = must_calloc(count, sizeof(struct tally *));
    for (size_t i = 0; i < count; i++)
        columns[i] = tally_at(performer, action, i, firing_ns);
    struct listing listing = sorted_listing(performer, columns, count);
    text_printa(performer->text, action->format, &listing);
    for (size_t i = 0; listing.row_count && i < count; i++)
        columns[i]->was_printed = true;
    listing_free(&listing);
}

void perform_summary(struct performer *performer)
{
    text_begin_summary(performer->text);
    for (size_t i = 0; i < performer->totals->count; i++) {
        struct tally *tally = &performer->totals->tallies[i];
        if (tally->was_printed)
            continue;
        struct listing listing = sorted_listing(performer, &tally, 1);
        text_aggregation(performer->text, &listing);
        listing_free(&listing);
    }
}

static bool normalize(struct performer *performer, const struct action *action, int64_t divisor,
                      struct error *err)
{
    if (divisor == 0)
        return fail(err, NOWHERE, 0, "cannot divide by zero");
    performer->totals->tallies[action->aggregations.items[0]->index].statistic.divisor = divisor;
    return true;
}

typedef bool output_operation(struct output *output, const char *argument, struct error *err);

/* The formatted text is not for a terminal, so traced bytes stay as they are. */
static bool with_formatted_text(struct performer *performer, output_operation *operation,
                                const struct format *format, const struct value_list *operands,
                                struct error *err)
{
    struct chars argument = { 0 };
    struct pen pen = { .out = &argument, .namer = performer->totals->namer, .is_raw = true };
    struct format_arguments arguments = { .values = operands->items, .count = operands->count };
    if (format)
        convert_format(&pen, format, &arguments);
    bool succeeded = operation(performer->output, chars_terminated(&argument), err);
    pen_free(&pen);
    chars_free(&argument);
    return succeeded;
}

static const char *text_at(struct arena *arena, const struct value_list *operands, size_t index)
{
    const struct value *value = &operands->items[index];
    return arena_strndup(arena, (const char *)value->bytes, value_text_length(value));
}

static bool set_option(struct performer *performer, const struct value_list *operands,
                       struct error *err)
{
    AUTO_ARENA struct arena scratch = { 0 };
    const char *name = text_at(&scratch, operands, 0);
    const char *value = operands->count > 1 ? text_at(&scratch, operands, 1) : NULL;
    if (!option_is_dynamic(name))
        return fail(err, NOWHERE, 0, "'%s' is not an option that can change while tracing", name);
    return options_set(performer->options, &performer->arena, name, value, NOWHERE, err);
}

/* Returns the name of the action if it failed, and otherwise NULL. */
static const char *attempt(struct performer *performer, const struct action *action,
                           const struct value_list *operands, uint64_t firing_ns, struct error *err)
{
    const struct format *format = action->format;
    switch (action->kind) {
    case ACTION_TRACE:
        text_trace(performer->text, &operands->items[0]);
        break;
    case ACTION_PRINT:
        text_print(performer->text, &operands->items[0]);
        break;
    case ACTION_TRACEMEM:
        trace_memory(performer, operands);
        break;
    case ACTION_PRINTF:
        text_printf(performer->text, format, operands);
        break;
    case ACTION_PRINTA:
        print_aggregations(performer, action, firing_ns);
        break;
    case ACTION_SYSTEM:
        return with_formatted_text(performer, output_run_command, format, operands, err) ? NULL
                                                                                         : "system";
    case ACTION_FREOPEN:
        return with_formatted_text(performer, output_redirect, format, operands, err) ? NULL
                                                                                      : "freopen";
    case ACTION_FTRUNCATE:
        return output_truncate(performer->output, err) ? NULL : "ftruncate";
    case ACTION_SETOPT:
        return set_option(performer, operands, err) ? NULL : "setopt";
    case ACTION_CLEAR:
        tally_clear(tally_at(performer, action, 0, firing_ns));
        break;
    case ACTION_TRUNC:
        totals_truncate(tally_at(performer, action, 0, firing_ns), number_at(operands, 0, 0));
        break;
    case ACTION_NORMALIZE:
    case ACTION_DENORMALIZE:
        return normalize(performer, action, number_at(operands, 0, 1), err) ? NULL : "normalize";
    case ACTION_EXIT:
    case ACTION_SPECULATE:
    case ACTION_COMMIT:
    case ACTION_DISCARD:
    case ACTION_RAISE:
        break;
    }
    return NULL;
}

void perform_action(struct performer *performer, const struct recorded_action *recorded,
                    const struct value_list *operands, uint64_t firing_ns)
{
    struct error failure;
    const char *failed_action = attempt(performer, recorded->action, operands, firing_ns, &failure);
    if (failed_action)
        report_failed_action(performer->reporter, failed_action, recorded->where, &failure);
}
