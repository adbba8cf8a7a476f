/* BEGIN, END and ERROR. The tracer runs the first two itself; a clause that faults calls the third.
 */
#include "provider/provider.h"
#include "types/construct.h"

#define ERROR_ARGUMENTS 6

static bool match(struct catalog *catalog, const struct search *search, struct error *err)
{
    (void)err;
    static const char *const names[] = {
        [PROBE_ID_BEGIN] = "BEGIN",
        [PROBE_ID_END] = "END",
        [PROBE_ID_ERROR] = "ERROR",
    };
    for (uint32_t id = PROBE_ID_BEGIN; id <= PROBE_ID_ERROR; id++)
        offer_probe(
            catalog, search,
            (struct provided_probe){ { id, { "dtrace", "", "", names[id] } }, &dtrace_provider });
    return true;
}

static bool signature(struct catalog *catalog, const struct provided_probe *probe,
                      struct probe_signature *signature, struct error *err)
{
    (void)catalog;
    (void)err;
    uniform_signature(signature, probe->probe.id == PROBE_ID_ERROR ? ERROR_ARGUMENTS : 0,
                      &type_int64);
    return true;
}

static bool plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                 struct error *err)
{
    (void)err;
    VEC_EACH (one, enabled) {
        if (one->probe->id == PROBE_ID_ERROR)
            continue;
        struct site *site =
            add_site(catalog, sites, (struct event){ EVENT_REQUEST, "the tracer's own thread" });
        site->role = one->probe->id == PROBE_ID_BEGIN ? FIRING_BEGIN : FIRING_END;
        site->source = one->probe->id == PROBE_ID_BEGIN ? SCRIPT_BEGIN : SCRIPT_END;
        site->access.is_rare = true;
        add_to_site(catalog, site, one->probe, 0);
    }
    return true;
}

const struct provider dtrace_provider = { "dtrace", match, signature, plan };
