/* profile-N fires on every CPU and tick-N on one. Naming any rate makes its probe. */
#include <asm/ptrace.h>
#include <string.h>

#include "provider/recorded.h"
#include "types/construct.h"

#define SHORTEST_INTERVAL_NS 50000
#define LONGEST_INTERVAL_NS (UINT64_C(1) << 62)

static const char *const listed[] = {
    "profile-97",   "profile-199",  "profile-499", "profile-997", "profile-1999",
    "profile-4001", "profile-4999", "tick-1",      "tick-10",     "tick-100",
    "tick-500",     "tick-1000",    "tick-5000",
};

/* The event gives the program counter and the code segment, whose low bits are the privilege. */
static const char adapter[] = "{ __arg[0] = arg1 & 3 ? 0 : arg0; __arg[1] = arg1 & 3 ? arg0 : 0; }";

static bool is_tick(const char *name)
{
    return strncmp(name, "tick-", strlen("tick-")) == 0;
}

static struct provided_probe describe(uint32_t id, const char *name)
{
    struct provided_probe probe = { { id, { "profile", "", "", name } }, &profile_provider };
    if (!parse_interval_ns(strchr(name, '-') + 1, &probe.detail))
        probe.detail = 0;
    return probe;
}

static bool match(struct catalog *catalog, const struct search *search, struct error *err)
{
    const char *name = search->description->parts[PROBE_NAME];
    size_t before = search->matches->count;
    for (uint32_t i = 0; i < COUNT_OF(listed); i++)
        offer_probe(catalog, search, describe(FIRST_PROFILE_ID + i, listed[i]));
    if (search->matches->count > before || is_glob(name) ||
        !(is_tick(name) || strncmp(name, "profile-", strlen("profile-")) == 0))
        return true;

    struct provided_probe probe =
        describe(made_up_id(catalog, name), arena_strdup(catalog->arena, name));
    if (!probe.detail)
        return fail(err, search->where, 0,
                    "%s has no valid rate; write a number, then hz, ns, us, ms, s, m, h or d",
                    name);
    if (probe.detail < SHORTEST_INTERVAL_NS || probe.detail > LONGEST_INTERVAL_NS)
        return fail(err, search->where, 0, "%s is out of range; the fastest rate is %lu hz", name,
                    NS_PER_S / SHORTEST_INTERVAL_NS);
    offer_probe(catalog, search, probe);
    return true;
}

static bool signature(struct catalog *catalog, const struct provided_probe *probe,
                      struct probe_signature *signature, struct error *err)
{
    (void)catalog;
    (void)probe;
    (void)err;
    uniform_signature(signature, 2, &type_uintptr);
    return true;
}

static bool plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                 struct error *err)
{
    (void)err;
    if (catalog->recording) {
        plan_in_order(catalog, enabled, sites, SCRIPT_TIMER);
        return true;
    }
    int chosen_cpu =
        catalog->options->cpu == OPTION_ANY_CPU ? EVERY_CPU : (int)catalog->options->cpu;
    VEC_EACH (one, enabled) {
        bool ticks = is_tick(one->probe->parts[PROBE_NAME]);
        struct event event = { EVENT_TIMER, "a timer in the tracer", provided(one->probe)->detail,
                               chosen_cpu };
        struct site *site = add_site(catalog, sites, event);
        add_to_site(catalog, site, one->probe, 0);
        /* A clause that cannot tell where it runs needs no interrupt. */
        site->access.is_rare = ticks && !one->observes_thread;
        if (site->access.is_rare)
            continue;
        site->event.kind = EVENT_CPU_CLOCK;
        site->event.name = "a timer interrupt";
        if (ticks && chosen_cpu == EVERY_CPU)
            site->event.cpu = 0;
        site->access.arguments[0] =
            (struct value_source){ SOURCE_CONTEXT, offsetof(struct pt_regs, rip) };
        site->access.arguments[1] =
            (struct value_source){ SOURCE_CONTEXT, offsetof(struct pt_regs, cs) };
        site->adapter = adapter;
    }
    return true;
}

const struct provider profile_provider = { "profile", match, signature, plan };
