/*
 * The formats that show only aggregations: folded stacks and flame graphs. Whatever else a script
 * prints goes to standard error as text, so it is neither lost nor in the way.
 *
 * Folded lines are written when they are asked for. A picture must be whole, so rows are gathered
 * until the run ends or the output moves to another file.
 */
#include "consumer/printer.h"
#include "consumer/profile/flame.h"

struct profile {
    struct printer printer;
    struct output *output;
    struct output aside; /* standard error */
    struct printer *text;
    struct path_maker maker;
    struct flame_graph *graphs; /* by aggregation index */
    size_t graph_count;
    uint64_t drops, errors;
    bool has_drawn;
};

static void begin_record(struct printer *printer, const struct record_origin *origin)
{
    struct printer *text = ((struct profile *)printer)->text;
    text->begin_record(text, origin);
}

static void end_record(struct printer *printer)
{
    struct printer *text = ((struct profile *)printer)->text;
    text->end_record(text);
}

static bool run_command(struct printer *printer, const char *command, struct error *err)
{
    struct profile *profile = (struct profile *)printer;
    output_flush(profile->output);
    return output_run_command(&profile->aside, command, err);
}

static void show_action(struct printer *printer, const struct action *action,
                        const struct value_list *operands)
{
    struct profile *profile = (struct profile *)printer;
    bool keeps_rows = operands->count && operands->items[0].word;
    if (action->kind == ACTION_CLEAR || (action->kind == ACTION_TRUNC && !keeps_rows))
        path_set_settle(&profile->graphs[action->aggregations.items[0]->index].paths);
    profile->text->action(profile->text, action, operands);
}

static void forget(struct flame_graph *graph)
{
    path_set_free(&graph->paths);
    graph->statistic = NULL;
}

static void fold(struct profile *profile, struct flame_graph *graph)
{
    struct chars *out = &profile->output->pending;
    path_set_sort(&graph->paths);
    VEC_EACH (path, &graph->paths.paths) {
        int64_t weight = statistic_normalize(graph->statistic, path_weight(*path));
        if (!weight)
            continue;
        if (profile->graph_count > 1) {
            put_char(out, '@');
            put_text(out, graph->statistic->aggregation->name);
            put_char(out, ';');
        }
        for (size_t i = 0; i < (*path)->depth; i++) {
            put_text(out, (*path)->labels[i]->text);
            put_char(out, i + 1 < (*path)->depth ? ';' : ' ');
        }
        put_signed(out, weight);
        put_char(out, '\n');
        output_flush_if_full(profile->output);
    }
    forget(graph);
}

static void show_printa(struct printer *printer, const struct format *format,
                        const struct listing *listing)
{
    (void)format;
    struct profile *profile = (struct profile *)printer;
    for (size_t i = 0; i < listing->column_count; i++) {
        const struct statistic *statistic = &listing->columns[i]->statistic;
        struct flame_graph *graph = &profile->graphs[statistic->aggregation->index];
        graph->statistic = statistic;
        graph->divisor = statistic->divisor;
        path_set_update(&graph->paths, &profile->maker, listing, i);
        if (profile->maker.is_for_folding)
            fold(profile, graph);
    }
}

/* Once freopen() has sent pictures elsewhere, an empty aggregation is no reason for another. */
static void show_aggregation(struct printer *printer, const struct listing *listing)
{
    if (listing->row_count || !((struct profile *)printer)->has_drawn)
        show_printa(printer, NULL, listing);
}

static bool has_graphs(const struct profile *profile)
{
    for (size_t i = 0; i < profile->graph_count; i++)
        if (profile->graphs[i].statistic)
            return true;
    return false;
}

static void forget_all(struct profile *profile)
{
    for (size_t i = 0; i < profile->graph_count; i++)
        forget(&profile->graphs[i]);
}

static void draw(struct profile *profile)
{
    /* A second picture after the first would spoil both. */
    struct error failure;
    if (output_is_named(profile->output) && !output_truncate(profile->output, &failure))
        output_fail(profile->output, &failure);
    struct flame_page page = {
        .graphs = profile->graphs,
        .graph_count = profile->graph_count,
        .maker = &profile->maker,
        .drops = profile->drops,
        .errors = profile->errors,
    };
    flame_draw(profile->output, &page);
    forget_all(profile);
    profile->drops = profile->errors = 0;
    profile->has_drawn = true;
}

static void leave_file(struct printer *printer, enum action_kind reason)
{
    struct profile *profile = (struct profile *)printer;
    if (reason == ACTION_FTRUNCATE)
        forget_all(profile);
    else if (has_graphs(profile))
        draw(profile);
}

static void finish(struct printer *printer)
{
    struct profile *profile = (struct profile *)printer;
    if (!profile->maker.is_for_folding && (has_graphs(profile) || !profile->has_drawn))
        draw(profile);
}

static void end_pass(struct printer *printer)
{
    output_flush(&((struct profile *)printer)->aside);
}

static void note_mishap(struct printer *printer, const struct mishap *mishap)
{
    struct profile *profile = (struct profile *)printer;
    *(mishap->kind == MISHAP_DROPS ? &profile->drops : &profile->errors) += mishap->count;
    output_flush(&profile->aside);
}

static void close_profile(struct printer *printer)
{
    struct profile *profile = (struct profile *)printer;
    forget_all(profile);
    free(profile->graphs);
    path_maker_free(&profile->maker);
    profile->text->close(profile->text);
    output_close(&profile->aside);
    free(profile);
}

struct printer *profile_printer_open(struct output *output, struct namer namer,
                                     const struct program *program)
{
    struct profile *profile = must_calloc(1, sizeof(*profile));
    profile->printer = (struct printer){
        .begin_record = begin_record,
        .end_record = end_record,
        .action = show_action,
        .printa = show_printa,
        .system = run_command,
        .leave_file = leave_file,
        .aggregation = show_aggregation,
        .finish = finish,
        .mishap = note_mishap,
        .end_pass = end_pass,
        .close = close_profile,
    };
    profile->output = output;
    profile->aside.original.fd = STDERR_FILENO;
    profile->text = text_printer_open(&profile->aside, namer);
    profile->maker.namer = namer;
    profile->maker.is_for_folding = namer.options->oformat == OUTPUT_FOLDED;
    profile->graph_count = program->aggregations.count;
    profile->graphs = must_calloc(profile->graph_count, sizeof(*profile->graphs));
    return &profile->printer;
}
