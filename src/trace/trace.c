#include "kernel/machine.h"
#include "trace/run.h"

static bool open_targets(struct run *run, struct error *err)
{
    VEC_EACH (target, &run->request->targets) {
        struct child *child =
            target->command ? child_start(target->command, err) : child_attach(target->pid, err);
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
    if (!open_targets(run, err) || !compile_sources(run, err))
        return false;
    if (request->mode == TRACE_LIST)
        return list_probes(run, err);
    if (request->mode != TRACE_COMPILE && !run->program->clauses.count && !run->options->zdefs)
        return fail(err, NOWHERE, 0, "no probes specified: the program has no clause");
    if (!plan_firings(run, err))
        return false;
    if (request->show_code || run->options->verbose)
        codegen_print(run->codegen, stderr);
    if (request->verbose)
        explain_plan(run);
    if (request->mode == TRACE_COMPILE)
        return link_firings(run, err);
    return load_firings(run, err) && follow_probes(run, exit_status, err);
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
    };
    run.catalog = catalog_open(arena, run.target.types, run.options, request->warner);
    *exit_status = 0;
    bool succeeded = run_stages(&run, exit_status, err);

    VEC_EACH (child, &run.children)
        child_close(*child);
    unload_firings(&run);
    catalog_close(run.catalog);
    kallsyms_close(run.kallsyms);
    kernel_types_close(run.target.types);
    return succeeded;
}
