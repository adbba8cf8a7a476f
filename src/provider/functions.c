#include "provider/functions.h"

#include <string.h>

#include "kernel/tracefs.h"
#include "symbols/kallsyms.h"

/*
 * Prefixes of what runs on the way to a clause or inside one, of locks that a clause may itself
 * take, and of what runs while the kernel is not watching over its readers.
 */
static const char *const unsafe_prefixes[] = {
    "bpf_",
    "__bpf_",
    "htab_",
    "__htab_",
    "trace_call_bpf",
    "copy_from_kernel_nofault",
    "copy_from_user_nofault",
    "strncpy_from_kernel_nofault",
    "strncpy_from_user_nofault",
    "ftrace_",
    "__ftrace_",
    "kprobe_",
    "kretprobe_",
    "fprobe_",
    "rethook_",
    "arch_rethook_",
    "migrate_disable",
    "migrate_enable",
    "preempt_count_",
    "rcu_read_",
    "__rcu_read_",
    "rcu_is_watching",
    "_raw_spin_",
    "native_queued_spin_",
    "__pv_queued_spin_",
    "ct_",
    "arch_cpu_idle",
    "default_idle",
};

bool function_is_safe(const struct function_list *list, const struct function *function)
{
    if (!function->hook_count && list->has_hook_counts)
        return false;
    const char *name = function->name;
    for (size_t i = 0; i < COUNT_OF(unsafe_prefixes); i++) {
        const char *prefix = unsafe_prefixes[i];
        if (name[0] == prefix[0] && strncmp(name, prefix, strlen(prefix)) == 0)
            return false;
    }
    return true;
}

static struct function *add_function(struct catalog *catalog, const char *module, const char *name)
{
    struct function *function = NEW(catalog->arena, struct function);
    *function = (struct function){ name, module, (uint32_t)catalog->functions->all.count };
    VEC_PUSH(catalog->arena, &catalog->functions->all, function);
    return function;
}

static void add_described(void *catalog, const char *module, const char *name)
{
    add_function(catalog, module, name)->has_btf = true;
}

struct function_list *functions_described(struct catalog *catalog)
{
    if (!catalog->functions) {
        catalog->functions = NEW(catalog->arena, struct function_list);
        kernel_types_each(catalog->types, BTF_NAME_FUNCTION, add_described, catalog);
    }
    return catalog->functions;
}

/* Where the function is in the table, or where it belongs. */
static struct function **place_in(struct function **chain, const char *module)
{
    while (*chain && strcmp((*chain)->module ? (*chain)->module : "", module ? module : "") != 0)
        chain = &(*chain)->namesake;
    return chain;
}

static struct function **place_of(struct catalog *catalog, const char *module, const char *name)
{
    struct table_entry *entry =
        table_slot(catalog->arena, &catalog->functions->by_name, name, strlen(name));
    return place_in((struct function **)&entry->value, module);
}

static void add_hook(void *context, const char *module, const char *name)
{
    struct function **place = place_of(context, module, name);
    if (!*place)
        *place = add_function(context, module, name);
    (*place)->hook_count++;
}

struct function_list *functions_complete(struct catalog *catalog)
{
    struct function_list *list = functions_described(catalog);
    if (list->is_complete)
        return list;
    list->is_complete = true;
    VEC_EACH (function, &list->all) {
        struct function **place = place_of(catalog, (*function)->module, (*function)->name);
        if (!*place)
            *place = *function;
    }
    list->has_hook_counts =
        tracefs_each_function(catalog->arena, catalog_events(catalog), add_hook, catalog);
    return list;
}

static void add_address(void *context, const struct kernel_symbol *symbol, uint64_t end)
{
    (void)end;
    struct catalog *catalog = context;
    struct function *chain = table_get_text(&catalog->functions->by_name, symbol->name);
    struct function *function =
        *place_in(&chain, strcmp(symbol->module, "vmlinux") == 0 ? NULL : symbol->module);
    if (function)
        VEC_PUSH(catalog->arena, &function->addresses, symbol->address);
}

void functions_locate(struct catalog *catalog)
{
    struct function_list *list = functions_complete(catalog);
    if (list->is_located)
        return;
    list->is_located = true;
    struct kallsyms *symbols = kallsyms_open("/proc/kallsyms");
    kallsyms_each_function(symbols, add_address, catalog);
    kallsyms_close(symbols);
}
