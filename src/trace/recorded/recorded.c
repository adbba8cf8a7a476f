#include "trace/recorded/recorded.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/embedded.h"
#include "provider/recorded.h"
#include "replay/log/folder.h"
#include "trace/native/native.h"

static bool check_clauses(const struct run *run, struct error *err)
{
    if (run->request->mode != TRACE_COMPILE && !run->program->clauses.count && !run->options->zdefs)
        return fail(err, NOWHERE, 0, "no probes specified: the program has no clause");
    VEC_EACH (clause, &run->program->clauses) {
        const char *feature = clause_ties(*clause).to_kernel;
        if (feature)
            return fail(err, (*clause)->where, 0,
                        "using %s%s needs a live run: a recording holds nothing of the kernel's",
                        feature, strcmp(feature, "curthread") ? "" : ", as fds[] and cwd do,");
    }
    return check_format(run, err);
}

static struct script_watch describe_watch(const struct probe *probe)
{
    const struct watch_probe *watch = as_watch_probe(probe);
    struct script_watch described = { watch->pid, 0, watch->address, watch->size };
    if (!watch->file)
        return described;
    described.file = watch->file->recorded->id;
    VEC_EACH (segment, &watch->file->elf->segments) {
        if (segment->type == PT_LOAD && segment->flags & PF_X) {
            described.address -= segment->address - segment->offset;
            break;
        }
    }
    return described;
}

static void plan_probes(struct recorded_run *recorded, const struct site *site)
{
    struct script_plan *plan = &recorded->plan;
    struct arena *arena = recorded->run.arena;
    VEC_EACH (one, &site->probes) {
        const char *name = one->probe->parts[PROBE_NAME];
        if (site->source == SCRIPT_LIFE)
            plan->life_probes |= 1U << one->selector;
        else if (site->source == SCRIPT_WATCH)
            VEC_PUSH(arena, &plan->watches, describe_watch(one->probe));
        else if (site->source == SCRIPT_TIMER)
            VEC_PUSH(arena, &plan->timers,
                     (struct script_timer){ provided(one->probe)->detail,
                                            strncmp(name, "tick-", strlen("tick-")) != 0 });
    }
}

static bool reads_flags(const struct expr *expr)
{
    if (!expr)
        return false;
    if (expr->kind == EXPR_CALL && expr->subroutine == SUBR_UREGS &&
        (expr->operands[0]->kind != EXPR_INTEGER || expr->operands[0]->integer == ROW_FLAGS))
        return true;
    for (size_t i = 0; i < expr->operand_count; i++)
        if (reads_flags(expr->operands[i]))
            return true;
    return false;
}

static bool complete_plan(struct recorded_run *recorded, struct error *err)
{
    struct run *run = &recorded->run;
    struct script_plan *plan = &recorded->plan;
    plan->census = run->recording;
    VEC_EACH (clause, &run->program->clauses)
        plan->reads_flags |= reads_flags((*clause)->predicate) || reads_flags((*clause)->body);
    VEC_EACH (planned, &run->firings) {
        const struct site *site = (*planned)->site;
        plan_probes(recorded, site);
        bpf_code code;
        if (!link_natively(run, *planned, run->arena, &code, err))
            return false;
        plan->programs[site->source] = (struct script_program){ code.items, code.count };
    }
    return true;
}

static bool make_world(void *context, int fd, uint64_t address, struct resident *resident,
                       struct error *err)
{
    struct recorded_run *recorded = context;
    const struct image *image = &recorded->run.image;
    recorded->world = recorded->tables.world = world_create_in(image, fd, address, err);
    if (!recorded->world)
        return false;
    world_describe(recorded->world, address, resident);
    rows_share(&recorded->rows, (uint8_t *)recorded->world->control + image->rows_offset,
               image->rows_size);
    return true;
}

static bool consume(void *context, struct error *err)
{
    return consumer_poll(((struct recorded_run *)context)->consumer, err);
}

static void gather(void *context)
{
    consumer_gather(((struct recorded_run *)context)->consumer);
}

static bool is_interrupted(void *context)
{
    (void)context;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return sigtimedwait(&signals, NULL, &(struct timespec){ 0 }) > 0;
}

/* As with -c, it goes to standard error where it would spoil JSON or a picture. */
static bool echo(void *context, int stream, const void *bytes, size_t size)
{
    const struct run *run = context;
    bool is_diverted = run->options->oformat != OUTPUT_TEXT && !run->request->output_path;
    FILE *out = stream == STDOUT_FILENO && !is_diverted ? stdout : stderr;
    return fwrite(bytes, 1, size, out) == size && fflush(out) == 0;
}

static const struct probe *probe_by_id(void *context, uint32_t id)
{
    return catalog_probe(((struct run *)context)->catalog, id);
}

static void report_ending(const struct run *run, const struct script_outcome *outcome)
{
    pid_t pid = run->recording->processes.items[0]->pid;
    if (outcome->shortfall)
        warn_at(run->request->warner, NOWHERE, "%s", outcome->shortfall);
    else if (outcome->has_ended)
        run->request->notifier.notify(run->request->notifier.context,
                                      describe_end(run->arena, pid, outcome->status));
}

static bool follow(struct recorded_run *recorded, struct error *err)
{
    struct run *run = &recorded->run;
    struct script_outcome outcome;
    report_matches(run);
    hold_stop_signals();
    bool has_run = script_run(recorded->script, &outcome, err);
    if (has_run)
        report_ending(run, &outcome);
    /* What was found before the replay failed is still worth printing. */
    struct error later;
    struct error *wanted = has_run ? err : &later;
    if (!consumer_drain(recorded->consumer, wanted))
        return false;
    script_finish(recorded->script);
    return consumer_drain(recorded->consumer, wanted) &&
           consumer_finish(recorded->consumer, wanted) && has_run;
}

static bool play(struct recorded_run *recorded, int fd, struct error *err)
{
    struct run *run = &recorded->run;
    recorded->plan.client = (struct script_client){
        recorded,
        make_world,
        consume,
        gather,
        is_interrupted,
        names_furnish,
        run->options->echo ? echo : NULL,
    };
    recorded->script = script_open(fd, &recorded->plan, err);
    if (!recorded->script)
        return false;
    const struct world *world = recorded->world;
    run->memory = (struct shared_memory){ run->image.geometry, world->control,
                                          .recorded_clock_ns = script_clock(recorded->script) };
    run->memory.geometry.cpu_count = 0;
    add_world_buffers(run, world, false);
    struct consumer_host host = { recorded, probe_by_id, names_find, run->request->warner,
                                  names_settle };
    recorded->consumer = consumer_open(run->image.schema, &run->memory, run->options, &host,
                                       run->request->output_path, err);
    bool succeeded = recorded->consumer && follow(recorded, err);
    consumer_close(recorded->consumer);
    return succeeded;
}

static bool run_stages(struct recorded_run *recorded, int *fd, struct error *err)
{
    struct run *run = &recorded->run;
    const struct trace_request *request = run->request;
    catalog_set_targets(run->catalog, run->children,
                        request->mode == TRACE_LIST ? PROCESSES_LISTED : PROCESSES_AT_ONCE);
    catalog_set_recording(run->catalog, run->recording);
    if (!compile_sources(run, err))
        return false;
    if (request->mode == TRACE_LIST)
        return list_probes(run, err);
    if (!check_clauses(run, err) || !plan_firings(run, err) || !complete_plan(recorded, err))
        return false;
    if (request->show_code || run->options->verbose)
        codegen_print(run->codegen, stderr);
    if (request->verbose)
        explain_plan(run);
    if (request->mode == TRACE_COMPILE)
        return true;
    int log = *fd;
    *fd = -1;
    return play(recorded, log, err);
}

bool trace_recording(struct trace_request *request, struct arena *arena, int *exit_status,
                     const char **breakpoint, struct error *err)
{
    AUTO_CLOSE int fd = folder_open_log(request->recording, err);
    struct census *census = fd < 0 ? NULL : census_take(fd, err);
    if (!census)
        return false;
    const struct source library = { recorded_libraries[0].name, recorded_libraries[0].bytes };
    struct recorded_run recorded = {
        .run = { .request = request,
                 .arena = arena,
                 .options = &request->options,
                 .target = { kernel_types_open("/sys/kernel/btf"), .cpu_count = 1 },
                 .kallsyms = kallsyms_open("/proc/kallsyms"),
                 .recording = census,
                 .recording_library = &library,
                 .plan_recorded_hooks = plan_hooks },
        .modules.warner = request->warner,
    };
    struct run *run = &recorded.run;
    run->catalog = catalog_open(arena, run->target.types, run->options, request->warner);
    bool succeeded = run_stages(&recorded, &fd, err);
    const char *instant = succeeded && recorded.script ? script_breakpoint(recorded.script) : NULL;
    *breakpoint = instant ? arena_strdup(arena, instant) : NULL;
    *exit_status = run->memory.control ? (int)run->memory.control->exit_status : 0;

    names_close(&recorded);
    script_close(recorded.script);
    world_close(recorded.world);
    rows_free(&recorded.rows);
    catalog_close(run->catalog);
    kallsyms_close(run->kallsyms);
    kernel_types_close(run->target.types);
    census_free(census);
    return succeeded;
}
