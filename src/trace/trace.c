#include <fcntl.h>

#include "kernel/features.h"
#include "kernel/machine.h"
#include "trace/run.h"

/* A command's own output would spoil JSON or a picture, so it goes to standard error then. */
static struct child *start_command(const struct run *run, const char *command, struct error *err)
{
    bool is_diverted = run->options->oformat != OUTPUT_TEXT && !run->request->output_path;
    AUTO_CLOSE int output = is_diverted ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) : -1;
    if (output >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    struct child *child = child_start(command, err);
    if (output >= 0)
        dup2(output, STDOUT_FILENO);
    return child;
}

bool check_format(const struct run *run, struct error *err)
{
    enum output_format format = run->options->oformat;
    if ((format == OUTPUT_FOLDED || format == OUTPUT_FLAMEGRAPH) &&
        !run->program->aggregations.count)
        return fail(
            err, NOWHERE, 0,
            "this oformat shows aggregations, and the program has none; try @[ustack()] = count()");
    return true;
}

static bool open_targets(struct run *run, struct error *err)
{
    VEC_EACH (target, &run->request->targets) {
        struct child *child = target->command ? start_command(run, target->command, err)
                                              : child_attach(target->pid, err);
        if (!child)
            return false;
        VEC_PUSH(run->arena, &run->children, child);
    }
    return true;
}

/* For -e, which finds every error that is the script's. */
static bool link_firings(const struct run *run, struct error *err)
{
    for (size_t i = 0; i < run->firings.count; i++) {
        AUTO_ARENA struct arena arena = { 0 };
        program_chain chain;
        if (!codegen_link(run->codegen, &arena, i, (struct liberties){ 0 }, &chain, err))
            return false;
    }
    return true;
}

static bool run_stages(struct run *run, int *exit_status, struct error *err)
{
    const struct trace_request *request = run->request;
    if (!open_targets(run, err))
        return false;
    enum process_reach reach = run->is_privileged ? PROCESSES_AT_ONCE : PROCESSES_AT_HAND;
    catalog_set_targets(run->catalog, run->children,
                        request->mode == TRACE_LIST ? PROCESSES_LISTED : reach);
    if (!compile_sources(run, err))
        return false;
    if (request->mode == TRACE_LIST)
        return list_probes(run, err);
    if (request->mode != TRACE_COMPILE && !run->program->clauses.count && !run->options->zdefs)
        return fail(err, NOWHERE, 0, "no probes specified: the program has no clause");
    if (!check_format(run, err) || !check_privilege(run, err) || !plan_firings(run, err))
        return false;
    if (request->show_code || run->options->verbose)
        codegen_print(run->codegen, stderr);
    if (request->verbose)
        explain_plan(run);
    if (request->mode == TRACE_COMPILE)
        return link_firings(run, err);
    return (!run->is_privileged || load_firings(run, err)) && user_stacks_open(run, err) &&
           native_open(run, err) && follow_probes(run, exit_status, err);
}

bool trace_run(struct trace_request *request, struct arena *arena, int *exit_status,
               struct error *err)
{
    struct run run = {
        .request = request,
        .arena = arena,
        .options = &request->options,
        .target = { kernel_types_open("/sys/kernel/btf"), possible_cpu_count(), in_pid_namespace(),
                    map_kernel_code, &run },
        .kallsyms = kallsyms_open("/proc/kallsyms"),
        .is_privileged = request->mode != TRACE_RUN || kernel_allows_tracing(),
    };
    run.catalog = catalog_open(arena, run.target.types, run.options, request->warner);
    *exit_status = 0;
    bool succeeded = run_stages(&run, exit_status, err);

    latecomers_stop(&run);
    native_move_out(&run, true);
    VEC_EACH (child, &run.children)
        child_close(*child);
    user_stacks_close(run.user_stacks);
    unload_firings(&run);
    native_close(&run);
    catalog_close(run.catalog);
    kallsyms_close(run.kallsyms);
    kernel_types_close(run.target.types);
    return succeeded;
}
