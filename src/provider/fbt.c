/*
 * The entry and return of the kernel's functions. rawfbt is the same without fentry, and adds the
 * copies that the compiler made, such as NAME.isra.0.
 *
 * fentry is cheapest when it fires, but takes a program and a trampoline for each function. So a
 * few functions get that, and many share a program on kprobes: with one link for all where the
 * kernel has multi-links, and otherwise attached one at a time.
 */
#include <string.h>

#include "provider/functions.h"
#include "provider/hooks.h"
#include "provider/sharing.h"
#include "types/construct.h"

#define PROBES_OF_A_FUNCTION 4
#define REGISTER_ARGUMENTS 6
#define MOST_BEFORE_MULTI_LINKS 16
/* A kretprobe loses returns while many threads are inside its function, and fexit does not. */
#define MOST_FENTRY_PROBES 128
#define FEWEST_SLOW_PROBES 100

static const char *const probe_names[] = { "entry", "return" };

static bool is_raw(const struct provider *provider)
{
    return provider == &rawfbt_provider;
}

static bool is_return(const struct probe *probe)
{
    return (probe->id - FIRST_FBT_ID) % 2;
}

static struct function *function_of(const struct catalog *catalog, const struct probe *probe)
{
    return catalog->functions->all.items[provided(probe)->detail];
}

static bool module_matches(const struct search *search, const struct function *function)
{
    const char *pattern = search->description->parts[PROBE_MODULE];
    if (function->module)
        return part_matches(search, PROBE_MODULE, function->module);
    return part_matches(search, PROBE_MODULE, "vmlinux") || strcmp(pattern, "genunix") == 0 ||
           strcmp(pattern, "unix") == 0;
}

static void add_function(struct catalog *catalog, const struct search *search,
                         const struct function *function)
{
    uint32_t first_id =
        FIRST_FBT_ID + PROBES_OF_A_FUNCTION * function->number + 2 * is_raw(search->provider);
    for (uint32_t i = 0; i < COUNT_OF(probe_names); i++) {
        struct probe probe = { first_id + i,
                               { search->provider->name,
                                 function->module ? function->module : "vmlinux", function->name,
                                 probe_names[i] } };
        if (part_matches(search, PROBE_NAME, probe_names[i]))
            add_match(catalog, search,
                      (struct provided_probe){ probe, search->provider, function->number });
    }
}

static bool add_named(struct catalog *catalog, const struct search *search,
                      const struct function_list *list)
{
    const char *name = search->description->parts[PROBE_FUNCTION];
    const struct function *last = NULL;
    VEC_EACH (each, &list->all) {
        struct function *function = *each;
        /* BTF may describe static functions of one name several times. */
        if (strcmp(function->name, name) != 0 || !module_matches(search, function) ||
            (last && last->module == function->module))
            continue;
        function->is_named = true;
        add_function(catalog, search, function);
        last = function;
    }
    return last;
}

static void add_matching(struct catalog *catalog, const struct search *search)
{
    const struct function_list *list = functions_complete(catalog);
    VEC_EACH (each, &list->all) {
        const struct function *function = *each;
        if (part_matches(search, PROBE_FUNCTION, function->name) &&
            module_matches(search, function) && function_is_safe(list, function) &&
            (is_raw(search->provider) || !strchr(function->name, '.')))
            add_function(catalog, search, function);
    }
}

static bool explain_absence(struct catalog *catalog, const struct search *search, struct error *err)
{
    const char *name = search->description->parts[PROBE_FUNCTION];
    struct btf_match match;
    bool is_meant = search_names_provider(search) ||
                    (!is_glob(name) && search->matches->count == search->earlier_matches &&
                     kernel_types_find(catalog->types, NULL, BTF_NAME_FUNCTION, name, &match));
    if (!is_meant)
        return true;
    return provider_is_absent(
        catalog, search,
        is_raw(search->provider)
            ? "this kernel has no kprobes; use one built with CONFIG_KPROBE_EVENTS"
            : arena_printf(catalog->arena,
                           "this kernel %s and has no kprobes; sdt and rawtp need neither",
                           catalog->features.fentry_obstacle),
        err);
}

static bool match(struct catalog *catalog, const struct search *search, struct error *err)
{
    bool raw = is_raw(search->provider);
    if (!(part_matches(search, PROBE_NAME, "entry") ||
          part_matches(search, PROBE_NAME, "return")) ||
        !search_reaches(search, PROBE_FUNCTION, raw))
        return true;
    if (perf_event_type("kprobe") < 0 &&
        (raw || !kernel_allows_fentry(&catalog->features, catalog->types)))
        return explain_absence(catalog, search, err);
    const char *name = search->description->parts[PROBE_FUNCTION];
    if (is_glob(name))
        add_matching(catalog, search);
    else if ((raw || !strchr(name, '.')) &&
             !add_named(catalog, search, functions_described(catalog)))
        add_named(catalog, search, functions_complete(catalog));
    return true;
}

/* A function that BTF does not describe is taken to have all its arguments in registers. */
static struct hook hook_of(struct catalog *catalog, const struct probe *probe, bool wants_types)
{
    const struct function *function = function_of(catalog, probe);
    enum hook_kind kind = is_return(probe) ? HOOK_RETURN : HOOK_ENTRY;
    struct hook hook;
    if (wants_types && function->has_btf &&
        hook_find_in(catalog, function->module ? function->module : "vmlinux", kind, function->name,
                     &hook))
        return hook;
    return (
        struct hook){ kind, function->name, { .module = function->module }, .result = &type_int64 };
}

static bool signature(struct catalog *catalog, const struct provided_probe *probe,
                      struct probe_signature *signature, struct error *err)
{
    (void)err;
    struct hook hook = hook_of(catalog, &probe->probe, true);
    if (hook.kind == HOOK_RETURN) {
        uniform_signature(signature, hook.result->kind == TYPE_VOID ? 1 : 2, hook.result);
        signature->arguments[0].native = &type_int;
    } else if (hook.btf.id) {
        hook_signature(&hook, signature);
    } else {
        uniform_signature(signature, REGISTER_ARGUMENTS, &type_int64);
    }
    return true;
}

/* The result is arg1. Linux does not tell which instruction returned, so arg0, its offset, is 0. */
static void move_result(const struct hook *hook, struct event_access *access)
{
    if (hook->kind != HOOK_RETURN)
        return;
    access->arguments[1] = access->arguments[0];
    access->arguments[0] = (struct value_source){ SOURCE_ZERO };
}

static bool plan_alone(struct catalog *catalog, const struct probe *probe, site_list *sites,
                       struct error *err)
{
    struct hook hook = hook_of(catalog, probe, true);
    struct site site = { 0 };
    bool is_named = function_of(catalog, probe)->is_named;
    if (!hook_plan(catalog, &hook, hook.btf.id && !is_raw(provided(probe)->provider), &site, err)) {
        error_wrap(err, "%s::%s:%s cannot fire", probe->parts[PROBE_PROVIDER], hook.name,
                   probe->parts[PROBE_NAME]);
        if (!is_named)
            warn_at(catalog->warner, NOWHERE, "%s", err->text);
        return !is_named;
    }
    move_result(&hook, &site.access);
    site.event.is_optional = !is_named;
    add_to_site(catalog, &site, probe, 0);
    *add_site(catalog, sites, site.event) = site;
    return true;
}

/* Gives whether it went on a multi-link. */
static bool plan_shared(struct catalog *catalog, const struct enabled_probe *enabled,
                        struct sharing *sharing, site_list *sites)
{
    const struct function *function = function_of(catalog, enabled->probe);
    struct hook hook = hook_of(catalog, enabled->probe, enabled->used_arguments != 0);
    /* One address that ftrace does not know would spoil the whole link. */
    bool is_multi = function->hook_count && function->hook_count == function->addresses.count &&
                    kernel_has_multi_links(&catalog->features);
    struct site model = {
        .event = { hook.kind == HOOK_RETURN ? EVENT_KRETPROBE : EVENT_KPROBE,
                   is_multi ? "a kprobe multi-link" : "kprobes", .is_multi = is_multi },
    };
    hook_read_registers(&hook, &model.access);
    move_result(&hook, &model.access);
    struct site *site = share_site(catalog, sharing, sites, &model, enabled);
    struct place place = { function->name, function->module, .is_optional = !function->is_named };
    if (!function->addresses.count)
        add_place(catalog, site, place);
    VEC_EACH (address, &function->addresses) {
        place.address = *address;
        add_place(catalog, site, place);
    }
    return is_multi;
}

static bool are_few(struct catalog *catalog, const enabled_list *enabled)
{
    if (enabled->count <= MOST_BEFORE_MULTI_LINKS || perf_event_type("kprobe") < 0)
        return true;
    return enabled->count <= MOST_FENTRY_PROBES &&
           !is_raw(provided(enabled->items[0].probe)->provider) &&
           !kernel_has_multi_links(&catalog->features) &&
           kernel_allows_fentry(&catalog->features, catalog->types);
}

static bool plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                 struct error *err)
{
    if (are_few(catalog, enabled)) {
        VEC_EACH (one, enabled)
            if (!plan_alone(catalog, one->probe, sites, err))
                return false;
        return true;
    }
    functions_locate(catalog);
    struct sharing sharing = { 0 };
    size_t slow_count = 0;
    VEC_EACH (one, enabled)
        slow_count += !plan_shared(catalog, one, &sharing, sites);
    if (slow_count >= FEWEST_SLOW_PROBES && !kernel_has_multi_links(&catalog->features))
        warn_at(catalog->warner, NOWHERE,
                "this kernel has no multi-links (CONFIG_FPROBE), so %zu probes are attached and "
                "detached one at a time",
                slow_count);
    return true;
}

const struct provider fbt_provider = { "fbt", match, signature, plan };
const struct provider rawfbt_provider = { "rawfbt", match, signature, plan };
