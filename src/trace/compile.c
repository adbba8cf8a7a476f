/* Runs the front end, and answers its questions about probes and the kernel. */
#include "kernel/machine.h"
#include "trace/run.h"

static bool match_probes(void *context, const struct probe_description *description, size_t source,
                         struct srcpos where, struct arena *arena, probe_list *matches,
                         struct error *err)
{
    (void)arena;
    struct run *run = context;
    size_t before = matches->count;
    if (!catalog_match(run->catalog, description, where, matches, err))
        return false;
    if (source < run->request->sources.count)
        run->match_counts[source] += matches->count - before;
    if (matches->count > before)
        return true;

    if (catalog_excuse(run->catalog)) {
        warn_at(run->request->warner, where, "%s matches nothing: %s", description->text,
                catalog_excuse(run->catalog));
        return true;
    }
    if (run->options->zdefs)
        return true;
    const char *const *parts = description->parts;
    const char *hint = catalog_hint(run->catalog, description);
    return fail(err, where, 0, "probe description %s:%s:%s:%s does not match any probes%s%s",
                parts[0], parts[1], parts[2], parts[3], hint ? "; " : "", hint ? hint : "");
}

static bool probe_signature(void *context, const struct probe *probe,
                            struct probe_signature *signature, struct error *err)
{
    return catalog_signature(((struct run *)context)->catalog, probe, signature, err);
}

static bool kernel_symbol(void *context, const char *module, const char *name, struct srcpos where,
                          uint64_t *address, struct error *err)
{
    const struct run *run = context;
    if (run->recording)
        return fail(err, where, 0,
                    "using `%s needs a live run: a recording holds nothing of the kernel's", name);
    return kallsyms_address(run->kallsyms, module, name, where, address, err);
}

static bool has_provider(void *context, const char *name)
{
    (void)context;
    return catalog_has_provider(name);
}

static bool has_module(void *context, const char *name)
{
    (void)context;
    return module_is_present(name);
}

bool compile_sources(struct run *run, struct error *err)
{
    const struct trace_request *request = run->request;
    run->match_counts = NEW_ARRAY(run->arena, size_t, request->sources.count);
    run->compiler_host = (struct compiler_host){
        .context = run,
        .match_probes = match_probes,
        .probe_signature = probe_signature,
        .kernel_symbol = kernel_symbol,
        .has_provider = has_provider,
        .has_module = has_module,
        .kernel_types = run->target.types,
        .warner = request->warner,
        .macro_arguments = request->macro_arguments.items,
        .macro_argument_count = request->macro_arguments.count,
        .target_pid = run->children.count ? child_pid(run->children.items[0]) : 0,
        .recording_library = run->recording_library,
    };
    if (run->recording)
        run->compiler_host.target_pid = run->recording->processes.items[0]->pid;
    run->compiler = compiler_create(run->arena, &run->compiler_host, run->options);
    VEC_EACH (source, &request->sources)
        if (!compiler_add(run->compiler, source, err))
            return false;
    VEC_EACH (setting, &request->overrides)
        if (!options_set(run->options, run->arena, setting->name, setting->value, NOWHERE, err))
            return false;
    if (run->options->cpu >= run->target.cpu_count)
        return fail(err, NOWHERE, 0, "the cpu option names CPU %ld, but the last one here is %u",
                    run->options->cpu, run->target.cpu_count - 1);
    return compiler_check(run->compiler, &run->program, err);
}
