/*
 * The entry and return of each system call.
 *
 * A few named calls get their own trace events, which cost the other calls least. More than that
 * share one program on sys_enter and one on sys_exit, since the kernel takes tens of milliseconds
 * to detach each trace event.
 */
#include <asm/ptrace.h>
#include <string.h>

#include "kernel/tracefs.h"
#include "provider/hooks.h"
#include "provider/syscall_names.h"
#include "types/construct.h"

#define MOST_OWN_EVENTS 8
#define ARGUMENT_COUNT 6
/* A trace event starts with a common header and the call's number. */
#define FIRST_EVENT_FIELD 16

static const uint16_t argument_registers[ARGUMENT_COUNT] = {
    offsetof(struct pt_regs, rdi), offsetof(struct pt_regs, rsi), offsetof(struct pt_regs, rdx),
    offsetof(struct pt_regs, r10), offsetof(struct pt_regs, r8),  offsetof(struct pt_regs, r9),
};

/* A 32-bit call has other numbers. Trace events leave it out; the dispatchers test TS_COMPAT. */
#define ONLY_64_BIT "/!(curthread->thread_info.status & 2)/ "
#define RESULT_OR_MINUS_1 "(uint64_t)arg0 >= -4095UL ? -1 : arg0"
#define RESULT "{ __arg[0] = " RESULT_OR_MINUS_1 "; __arg[1] = " RESULT_OR_MINUS_1 "; }"

static bool is_return(const struct probe *probe)
{
    return (probe->id - FIRST_SYSCALL_ID) % 2;
}

static uint32_t number_of(const struct probe *probe)
{
    return (probe->id - FIRST_SYSCALL_ID) / 2;
}

static void add_call(struct catalog *catalog, const struct search *search, uint32_t number)
{
    static const char *const names[] = { "entry", "return" };
    for (uint32_t i = 0; i < COUNT_OF(names); i++) {
        struct probe probe = { FIRST_SYSCALL_ID + 2 * number + i,
                               { "syscall", "vmlinux", syscall_name(catalog, number), names[i] } };
        if (part_matches(search, PROBE_NAME, names[i]))
            add_match(catalog, search, (struct provided_probe){ probe, &syscall_provider });
    }
}

static bool match(struct catalog *catalog, const struct search *search, struct error *err)
{
    (void)err;
    const char *function = search->description->parts[PROBE_FUNCTION];
    uint32_t number;
    if (!part_matches(search, PROBE_MODULE, "vmlinux") ||
        !(part_matches(search, PROBE_NAME, "entry") || part_matches(search, PROBE_NAME, "return")))
        return true;
    if (!is_glob(function)) {
        if (syscall_number(catalog, function, &number))
            add_call(catalog, search, number);
        return true;
    }
    seek_new_syscalls(catalog);
    for (number = 0; number < SYSCALL_LIMIT; number++) {
        const char *name = syscall_name(catalog, number);
        if (name && part_matches(search, PROBE_FUNCTION, name))
            add_call(catalog, search, number);
    }
    return true;
}

static bool signature(struct catalog *catalog, const struct provided_probe *probe,
                      struct probe_signature *signature, struct error *err)
{
    (void)catalog;
    (void)err;
    uniform_signature(signature, is_return(&probe->probe) ? 2 : ARGUMENT_COUNT, &type_int64);
    return true;
}

static void read_result(struct site *site, uint16_t offset, const char *adapter)
{
    site->access.result = (struct value_source){ SOURCE_CONTEXT, offset };
    site->access.arguments[0] = site->access.result;
    site->adapter = adapter;
}

/* False if the call has no trace event. */
static bool plan_own_event(struct catalog *catalog, const struct probe *probe, site_list *sites)
{
    const char *name =
        arena_printf(catalog->arena, "sys_%s_%s", is_return(probe) ? "exit" : "enter",
                     syscall_event_name(probe->parts[PROBE_FUNCTION]));
    struct tracepoint_format format;
    if (!tracefs_read_format(catalog->arena, catalog_events(catalog), "syscalls", name, &format))
        return false;
    struct site *site = add_site(
        catalog, sites,
        (struct event){ EVENT_TRACEPOINT, arena_printf(catalog->arena, "the trace event %s", name),
                        .tracepoint_id = format.id });
    add_to_site(catalog, site, probe, 0);
    if (is_return(probe)) {
        read_result(site, FIRST_EVENT_FIELD, RESULT);
        return true;
    }
    /* After the number come the arguments, and on newer kernels copies of what they point to. */
    size_t recorded = 0;
    while (recorded + 1 < format.fields.count &&
           !strstr(format.fields.items[recorded + 1], "__data_loc"))
        recorded++;
    for (uint16_t i = 0; i < ARGUMENT_COUNT; i++)
        site->access.arguments[i] =
            i < recorded
                ? (struct value_source){ SOURCE_CONTEXT, (uint16_t)(FIRST_EVENT_FIELD + 8 * i) }
                : (struct value_source){ SOURCE_USER_REGISTER, argument_registers[i] };
    return true;
}

static bool plan_own_events(struct catalog *catalog, const enabled_list *enabled, site_list *sites)
{
    /* The kernel skips a timer interrupt's program while a trace event's is running. */
    VEC_EACH (site, sites)
        if ((*site)->event.kind == EVENT_CPU_CLOCK)
            return false;
    if (enabled->count > MOST_OWN_EVENTS)
        return false;
    size_t before = sites->count;
    VEC_EACH (one, enabled) {
        if (!plan_own_event(catalog, one->probe, sites)) {
            sites->count = before;
            return false;
        }
    }
    return true;
}

/* Both tracepoints pass the registers, and then the call's number or its result. */
static struct site *plan_dispatcher(struct catalog *catalog, bool at_return, site_list *sites,
                                    struct error *err)
{
    struct site *site = add_site(catalog, sites, (struct event){ 0 });
    if (!plan_raw_tracepoint(catalog, at_return ? "sys_exit" : "sys_enter", site, err))
        return NULL;
    if (at_return) {
        site->access.selector =
            (struct value_source){ SOURCE_POINTED, 0, offsetof(struct pt_regs, orig_rax) };
        read_result(site, 8, ONLY_64_BIT RESULT);
        return site;
    }
    site->access.selector = (struct value_source){ SOURCE_CONTEXT, 8 };
    for (size_t i = 0; i < ARGUMENT_COUNT; i++)
        site->access.arguments[i] =
            (struct value_source){ SOURCE_POINTED, 0, argument_registers[i] };
    site->adapter = ONLY_64_BIT;
    return site;
}

static bool plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                 struct error *err)
{
    if (plan_own_events(catalog, enabled, sites))
        return true;
    struct site *dispatchers[2] = { NULL, NULL };
    VEC_EACH (one, enabled) {
        struct site **site = &dispatchers[is_return(one->probe)];
        if (!*site)
            *site = plan_dispatcher(catalog, is_return(one->probe), sites, err);
        if (!*site)
            return false;
        add_to_site(catalog, *site, one->probe, number_of(one->probe));
    }
    return true;
}

const struct provider syscall_provider = { "syscall", match, signature, plan };
