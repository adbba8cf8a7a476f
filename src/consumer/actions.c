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
    performer->printer->printa(performer->printer, action->format, &listing);
    for (size_t i = 0; listing.row_count && i < count; i++)
        columns[i]->was_printed = true;
    listing_free(&listing);
}

void perform_summary(struct performer *performer)
{
    struct printer *printer = performer->printer;
    if (printer->begin_summary)
        printer->begin_summary(printer);
    for (size_t i = 0; i < performer->totals->count; i++) {
        struct tally *tally = &performer->totals->tallies[i];
        if (tally->was_printed)
            continue;
        struct listing listing = sorted_listing(performer, &tally, 1);
        printer->aggregation(printer, &listing);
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

static bool run_command(struct performer *performer, const struct action *action,
                        const struct value_list *operands, struct error *err)
{
    AUTO_FREE char *command = convert_raw(performer->totals->namer, action->format, operands);
    return performer->printer->system(performer->printer, command, err);
}

static bool change_file(struct performer *performer, const struct action *action,
                        const struct value_list *operands, struct error *err)
{
    if (performer->printer->leave_file)
        performer->printer->leave_file(performer->printer, action->kind);
    if (action->kind == ACTION_FTRUNCATE)
        return output_truncate(performer->output, err);
    AUTO_FREE char *path = convert_raw(performer->totals->namer, action->format, operands);
    return output_redirect(performer->output, path, err);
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
    switch (action->kind) {
    case ACTION_PRINTA:
        print_aggregations(performer, action, firing_ns);
        break;
    case ACTION_SYSTEM:
        return run_command(performer, action, operands, err) ? NULL : "system";
    case ACTION_FREOPEN:
        return change_file(performer, action, operands, err) ? NULL : "freopen";
    case ACTION_FTRUNCATE:
        return change_file(performer, action, operands, err) ? NULL : "ftruncate";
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
    case ACTION_TRACE:
    case ACTION_PRINT:
    case ACTION_TRACEMEM:
    case ACTION_PRINTF:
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
    const struct action *action = recorded->action;
    struct error failure;
    const char *failed_action = attempt(performer, action, operands, firing_ns, &failure);
    if (failed_action)
        report_failed_action(performer->reporter, failed_action, recorded->where, &failure);
    else if (action->kind != ACTION_PRINTA && action->kind != ACTION_SYSTEM)
        performer->printer->action(performer->printer, action, operands);
}
