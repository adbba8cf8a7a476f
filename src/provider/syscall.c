/*
 * The probes for the entry and return of each system call.
 *
 * A call that newer ones have replaced has two probes of one name. Globs match the one that fires
 * for the call alone, so that nothing is counted twice. Naming the call gives the one that also
 * fires for its successors.
 */
#include <string.h>

#include "provider/syscall_names.h"
#include "provider/syscall_sites.h"
#include "provider/syscall_views.h"
#include "types/construct.h"

/* Ids follow the call's number. The second probes of replaced calls take numbers that are unused.
 */
#define FIRST_SPARE_NUMBER SYSCALL_LIMIT

static void add_call(struct catalog *catalog, const struct search *search, uint32_t id_number,
                     struct syscall_detail detail)
{
    static const char *const names[] = { "entry", "return" };
    for (uint32_t i = 0; i < COUNT_OF(names); i++) {
        if (!part_matches(search, PROBE_NAME, names[i]))
            continue;
        struct provided_probe probe = {
            { FIRST_SYSCALL_ID + 2 * id_number + i,
              { "syscall", "vmlinux", syscall_name(catalog, detail.number), names[i] } },
            &syscall_provider,
        };
        detail.is_return = i == 1;
        memcpy(&probe.detail, &detail, sizeof(detail));
        add_match(catalog, search, probe);
    }
}

static void add_named_call(struct catalog *catalog, const struct search *search, uint32_t number)
{
    struct syscall_detail detail = { (uint16_t)number };
    const char *name = syscall_name(catalog, number);
    for (uint32_t i = 0; i < syscall_view_count && !detail.has_views; i++) {
        detail.has_views = strcmp(syscall_views[i].old_name, name) == 0;
        if (detail.has_views)
            number = FIRST_SPARE_NUMBER + i;
    }
    size_t before = search->matches->count;
    add_call(catalog, search, number, detail);
    for (size_t i = before; i < search->matches->count; i++)
        catalog->by_id.items[search->matches->items[i]->id]->has_named_function = true;
}

static bool match(struct catalog *catalog, const struct search *search, struct error *err)
{
    (void)err;
    const char *function = search->description->parts[PROBE_FUNCTION];
    uint32_t number;
    if (!part_matches(search, PROBE_MODULE, "vmlinux") ||
        !(part_matches(search, PROBE_NAME, "entry") || part_matches(search, PROBE_NAME, "return")))
        return true;
    if (is_glob(function)) {
        seek_new_syscalls(catalog);
        for (number = 0; number < SYSCALL_LIMIT; number++) {
            const char *name = syscall_name(catalog, number);
            if (name && part_matches(search, PROBE_FUNCTION, name))
                add_call(catalog, search, number, (struct syscall_detail){ (uint16_t)number });
        }
    } else if (syscall_is_only_in_solaris(function)) {
        if (!is_glob(search->description->parts[PROBE_PROVIDER]))
            catalog->excuse =
                arena_printf(catalog->arena, "Linux has no system call like %s", function);
    } else if (syscall_number(catalog, syscall_linux_name(function), &number)) {
        add_named_call(catalog, search, number);
    }
    return true;
}

/* From a trace event's field, such as "const char * buf". Its pointers are the process's. */
static const char *field_type(struct arena *arena, const char *field)
{
    const char *name = strrchr(field, ' ');
    const char *type = arena_strndup(arena, field, name ? (size_t)(name - field) : 0);
    const char *tag = "__attribute__((user))";
    for (const char *at; (at = strstr(type, tag));)
        type = arena_printf(arena, "%.*s%s", (int)(at - type), type, at + strlen(tag));
    return strchr(type, '*') ? arena_printf(arena, "userland %s", type) : type;
}

static bool signature(struct catalog *catalog, const struct provided_probe *probe,
                      struct probe_signature *signature, struct error *err)
{
    (void)err;
    struct syscall_detail detail = syscall_detail_of(&probe->probe);
    struct syscall_event event;
    uniform_signature(signature, detail.is_return ? 2 : SYSCALL_ARGUMENTS, &type_int64);
    if (detail.is_return || !syscall_event_find(catalog, detail.number, false, &event))
        return true;
    signature->count = event.argument_count;
    for (unsigned i = 0; i < signature->count; i++)
        signature->arguments[i] =
            (struct probe_argument){ NULL, field_type(catalog->arena, event.arguments[i]), NULL,
                                     i };
    return true;
}

const struct provider syscall_provider = { "syscall", match, signature, plan_syscall_sites };
