#include "provider/syscall_sites.h"

#include <asm/ptrace.h>

#include "kernel/tracefs.h"
#include "provider/hooks.h"
#include "provider/recorded.h"
#include "provider/syscall_names.h"
#include "provider/syscall_views.h"

#define MOST_OWN_EVENTS 8
/* A trace event starts with a common header and the call's number. */
#define FIRST_EVENT_FIELD 16

static const uint16_t argument_registers[SYSCALL_ARGUMENTS] = {
    offsetof(struct pt_regs, rdi), offsetof(struct pt_regs, rsi), offsetof(struct pt_regs, rdx),
    offsetof(struct pt_regs, r10), offsetof(struct pt_regs, r8),  offsetof(struct pt_regs, r9),
};

/* A 32-bit call has other numbers. Trace events leave it out; the dispatchers test TS_COMPAT. */
#define ONLY_64_BIT "/!(curthread->thread_info.status & 2)/ "
#define RESULT_OR_MINUS_1 "(uint64_t)arg0 >= -4095UL ? -1 : arg0"
#define RESULT "{ __arg[0] = " RESULT_OR_MINUS_1 "; __arg[1] = " RESULT_OR_MINUS_1 "; }"

/* The probes that one end of one call fires. */
struct call_end {
    VEC(struct selectable) probes;
    bool is_named;
};

struct syscall_plan {
    struct catalog *catalog;
    struct call_end ends[2][SYSCALL_LIMIT];
    size_t used_ends;
    bool reads_stack;
};

bool syscall_event_find(struct catalog *catalog, uint32_t number, bool at_return,
                        struct syscall_event *event)
{
    struct tracepoint_format format;
    event->name = arena_printf(catalog->arena, "sys_%s_%s", at_return ? "exit" : "enter",
                               syscall_event_name(syscall_name(catalog, number)));
    if (!tracefs_read_format(catalog->arena, catalog_events(catalog), "syscalls", event->name,
                             &format) ||
        !format.fields.count)
        return false;
    /* After the number come the arguments, and on newer kernels copies of what they point to. */
    *event = (struct syscall_event){ event->name, format.id, format.fields.items + 1 };
    while (event->argument_count < MIN(format.fields.count - 1, SYSCALL_ARGUMENTS) &&
           !strstr(event->arguments[event->argument_count], "__data_loc"))
        event->argument_count++;
    return true;
}

static void add_probe(struct syscall_plan *plan, const struct probe *probe, uint32_t number,
                      const char *view)
{
    struct call_end *end = &plan->ends[syscall_detail_of(probe).is_return][number];
    plan->used_ends += !end->probes.count;
    VEC_PUSH(plan->catalog->arena, &end->probes, (struct selectable){ probe, number, view });
}

static const char *view_text(struct arena *arena, const struct syscall_view *view, bool at_return)
{
    const char *text = arena_printf(arena, "/%s/ {", view->condition ? view->condition : "1");
    for (int i = 0; !at_return && view->arguments[i]; i++)
        text = arena_printf(arena, "%s __arg[%d] = arg%c;", text, i, view->arguments[i]);
    return arena_printf(arena, "%s }", text);
}

/* A script that names the newer call knows Linux, and would see each call twice. */
static void add_views(struct syscall_plan *plan, const struct probe *probe)
{
    bool at_return = syscall_detail_of(probe).is_return;
    for (const struct syscall_view *view = syscall_views; view < syscall_views + syscall_view_count;
         view++) {
        uint32_t number;
        if (strcmp(view->old_name, probe->parts[PROBE_FUNCTION]) == 0 &&
            syscall_number(plan->catalog, view->new_name, &number) &&
            !plan->ends[at_return][number].is_named)
            add_probe(plan, probe, number, view_text(plan->catalog->arena, view, at_return));
    }
}

static void add_end(struct catalog *catalog, struct site *site, const struct call_end *end)
{
    site->may_sleep = true;
    VEC_EACH (one, &end->probes) {
        struct selectable probe = *one;
        if (site->access.selector.kind == SOURCE_ZERO)
            probe.selector = 0;
        VEC_PUSH(catalog->arena, &site->probes, probe);
    }
}

static void read_result(struct site *site, uint16_t offset, const char *adapter)
{
    site->access.result = (struct value_source){ SOURCE_CONTEXT, offset };
    site->access.arguments[0] = site->access.result;
    site->adapter = adapter;
}

static bool plan_own_event(struct catalog *catalog, uint32_t number, bool at_return,
                           const struct call_end *end, site_list *sites)
{
    struct syscall_event event;
    if (!syscall_event_find(catalog, number, at_return, &event))
        return false;
    struct site *site =
        add_site(catalog, sites,
                 (struct event){ EVENT_TRACEPOINT,
                                 arena_printf(catalog->arena, "the trace event %s", event.name),
                                 .tracepoint_id = event.id });
    add_end(catalog, site, end);
    if (at_return)
        read_result(site, FIRST_EVENT_FIELD, RESULT);
    for (uint16_t i = 0; !at_return && i < SYSCALL_ARGUMENTS; i++)
        site->access.arguments[i] =
            i < event.argument_count
                ? (struct value_source){ SOURCE_CONTEXT, (uint16_t)(FIRST_EVENT_FIELD + 8 * i) }
                : (struct value_source){ SOURCE_USER_REGISTER, argument_registers[i] };
    return true;
}

static bool prefers_own_events(const struct syscall_plan *plan, const site_list *sites)
{
    /* Linux 6.1 gives these events the process's registers, from which it finds no kernel stack. */
    if (plan->reads_stack || plan->catalog->recording)
        return false;
    /* The kernel skips a timer interrupt's program while a trace event's is running. */
    VEC_EACH (site, sites)
        if ((*site)->event.kind == EVENT_CPU_CLOCK)
            return false;
    return plan->used_ends <= MOST_OWN_EVENTS && !plan->catalog->options->dispatch;
}

/* False, having added nothing, if a call has no trace event. */
static bool plan_own_events(const struct syscall_plan *plan, site_list *sites)
{
    size_t before = sites->count;
    for (uint32_t i = 0; i < 2 * SYSCALL_LIMIT; i++) {
        const struct call_end *end = &plan->ends[i % 2][i / 2];
        if (end->probes.count && !plan_own_event(plan->catalog, i / 2, i % 2, end, sites)) {
            sites->count = before;
            return false;
        }
    }
    return true;
}

/* Both tracepoints pass the registers, and then the call's number or its result. */
static struct site *add_dispatcher(struct catalog *catalog, bool at_return, site_list *sites,
                                   struct error *err)
{
    if (catalog->recording) {
        struct site *site =
            add_recorded_site(catalog, sites, at_return ? SCRIPT_CALL_RETURN : SCRIPT_CALL_ENTRY);
        site->adapter = at_return ? RESULT : NULL;
        return site;
    }
    struct site *site = add_site(catalog, sites, (struct event){ 0 });
    if (!plan_raw_tracepoint(catalog, at_return ? "sys_exit" : "sys_enter", site, err))
        return NULL;
    site->access = (struct event_access){ 0 };
    if (at_return) {
        site->access.selector =
            (struct value_source){ SOURCE_POINTED, 0, offsetof(struct pt_regs, orig_rax) };
        read_result(site, 8, ONLY_64_BIT RESULT);
        return site;
    }
    site->access.selector = (struct value_source){ SOURCE_CONTEXT, 8 };
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        site->access.arguments[i] =
            (struct value_source){ SOURCE_POINTED, 0, argument_registers[i] };
    site->adapter = ONLY_64_BIT;
    return site;
}

static bool plan_dispatcher(const struct syscall_plan *plan, bool at_return, site_list *sites,
                            struct error *err)
{
    struct site *site = NULL;
    for (uint32_t number = 0; number < SYSCALL_LIMIT; number++) {
        const struct call_end *end = &plan->ends[at_return][number];
        if (!end->probes.count)
            continue;
        if (!site)
            site = add_dispatcher(plan->catalog, at_return, sites, err);
        if (!site)
            return false;
        add_end(plan->catalog, site, end);
    }
    return true;
}

bool plan_syscall_sites(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                        struct error *err)
{
    struct syscall_plan *plan = NEW(catalog->arena, struct syscall_plan);
    plan->catalog = catalog;
    VEC_EACH (one, enabled) {
        struct syscall_detail detail = syscall_detail_of(one->probe);
        add_probe(plan, one->probe, detail.number, NULL);
        plan->reads_stack |= one->reads_stack;
        plan->ends[detail.is_return][detail.number].is_named |=
            provided(one->probe)->has_named_function;
    }
    VEC_EACH (one, enabled)
        if (syscall_detail_of(one->probe).has_views)
            add_views(plan, one->probe);
    return (prefers_own_events(plan, sites) && plan_own_events(plan, sites)) ||
           (plan_dispatcher(plan, false, sites, err) && plan_dispatcher(plan, true, sites, err));
}
