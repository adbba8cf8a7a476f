/* Finds the sites of the probes that clauses enable, and generates the code for each. */
#include "trace/run.h"

/* Where a probe fires, and which of the probes there it is. */
struct placement {
    struct planned_firing *planned;
    uint32_t selector;
};

struct probe_plan {
    size_t enabled_at; /* 1 + its index among the enabled probes, or 0 */
    VEC(struct placement) placements;
};

struct planner {
    struct run *run;
    struct probe_plan *by_id;
    enabled_list enabled;
};

static void find_enabled_probes(struct planner *planner)
{
    struct run *run = planner->run;
    uint32_t last_id = PROBE_ID_ERROR;
    VEC_EACH (clause, &run->program->clauses)
        VEC_EACH (probe, &(*clause)->probes)
            last_id = MAX(last_id, (*probe)->id);
    planner->by_id = NEW_ARRAY(run->arena, struct probe_plan, last_id + 1);

    VEC_EACH (clause, &run->program->clauses) {
        bool observes_thread = clause_observes_thread(*clause);
        VEC_EACH (probe, &(*clause)->probes) {
            struct probe_plan *plan = &planner->by_id[(*probe)->id];
            if (!plan->enabled_at) {
                VEC_PUSH(run->arena, &planner->enabled, (struct enabled_probe){ *probe });
                plan->enabled_at = planner->enabled.count;
            }
            planner->enabled.items[plan->enabled_at - 1].observes_thread |= observes_thread;
        }
    }
}

static struct planned_firing *plan_site(struct planner *planner, const struct site *site)
{
    struct arena *arena = planner->run->arena;
    struct planned_firing *planned = NEW(arena, struct planned_firing);
    *planned = (struct planned_firing){ site,
                                        { site->role, site->access, .is_silent = site->is_silent },
                                        -1 };
    VEC_EACH (one, &site->probes)
        VEC_PUSH(arena, &planner->by_id[one->probe->id].placements,
                 (struct placement){ planned, one->selector });
    VEC_PUSH(arena, &planner->run->firings, planned);
    return planned;
}

static void enable(struct arena *arena, struct placement placement, const struct clause *clause,
                   const struct probe *probe)
{
    struct firing *firing = &placement.planned->firing;
    size_t count = firing->enablings.count;
    if (!count || firing->enablings.items[count - 1].clause != clause)
        VEC_PUSH(arena, &firing->enablings, (struct enabling){ clause });
    VEC_PUSH(arena, &firing->enablings.items[firing->enablings.count - 1].probes,
             (struct selectable){ probe, placement.selector });
}

static bool add_role(struct planner *planner, enum firing_role role, struct error *err)
{
    struct run *run = planner->run;
    if (!codegen_needs(run->codegen, role))
        return true;
    const struct site *site = catalog_plan_role(run->catalog, role, err);
    return site && codegen_add(run->codegen, &plan_site(planner, site)->firing, err);
}

static bool generate_code(struct planner *planner, const struct firing *handler, struct error *err)
{
    struct run *run = planner->run;
    run->codegen = codegen_create(run->arena, run->program, run->options, &run->target);
    if (handler->enablings.count && !codegen_add_handler(run->codegen, handler, err))
        return false;
    VEC_EACH (planned, &run->firings)
        if (!codegen_add(run->codegen, &(*planned)->firing, err))
            return false;
    return add_role(planner, FIRING_SETUP, err) && add_role(planner, FIRING_CONTEXT_SWITCH, err) &&
           codegen_finish(run->codegen, &run->image, err);
}

bool plan_firings(struct run *run, struct error *err)
{
    struct planner planner = { run };
    site_list sites = { 0 };
    find_enabled_probes(&planner);
    if (!catalog_plan(run->catalog, &planner.enabled, &sites, err))
        return false;
    VEC_EACH (pointer, &sites) {
        const struct site *site = *pointer;
        struct planned_firing *planned = plan_site(&planner, site);
        if (site->adapter &&
            !compiler_check_adapter(run->compiler, site->event.name, site->adapter,
                                    &site->event_signature, &planned->firing.adapter, err))
            return false;
    }

    struct planned_firing *handler = NEW(run->arena, struct planned_firing);
    handler->firing.event.is_rare = true;
    VEC_PUSH(run->arena, &planner.by_id[PROBE_ID_ERROR].placements,
             (struct placement){ handler, 0 });
    VEC_EACH (clause, &run->program->clauses)
        VEC_EACH (probe, &(*clause)->probes)
            VEC_EACH (placement, &planner.by_id[(*probe)->id].placements)
                enable(run->arena, *placement, *clause, *probe);
    return generate_code(&planner, &handler->firing, err);
}
