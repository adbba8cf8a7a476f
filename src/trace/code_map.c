/* Tells the kernel's ordinary code from the code that only carries events to tracers. */
#include <string.h>

#include "runtime/scratch.h"
#include "trace/run.h"

static const char *const carriers[] = {
    "bpf_trace_run", "bpf_get_stack", "__bpf_get_stack", "__bpf_trace_",
    "__traceiter_",  "perf_trace_",   "perf_syscall_",
};

struct mapper {
    struct arena *arena;
    code_map map;
    enum code_kind kind;
    uint64_t end;
};

static enum code_kind kind_of(const struct kernel_symbol *symbol)
{
    /* BPF programs share their pages, so the tracer's may come to lie between those listed now. */
    if (strcmp(symbol->module, "bpf") == 0)
        return CODE_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(carriers); i++)
        if (strncmp(symbol->name, carriers[i], strlen(carriers[i])) == 0)
            return CODE_CARRIER;
    return CODE_ORDINARY;
}

static void mark(struct mapper *mapper, uint64_t address, enum code_kind kind)
{
    if (kind != mapper->kind)
        VEC_PUSH(mapper->arena, &mapper->map, code_map_entry(address, kind));
    mapper->kind = kind;
}

static void add_function(void *context, const struct kernel_symbol *symbol, uint64_t end)
{
    struct mapper *mapper = context;
    if (symbol->address > mapper->end)
        mark(mapper, mapper->end, CODE_UNKNOWN);
    mark(mapper, symbol->address, kind_of(symbol));
    mapper->end = end;
}

code_map map_kernel_code(void *context)
{
    struct run *run = context;
    struct mapper mapper = { run->arena };
    kallsyms_each_function(run->kallsyms, add_function, &mapper);
    mark(&mapper, mapper.end, CODE_UNKNOWN);
    return mapper.map;
}
