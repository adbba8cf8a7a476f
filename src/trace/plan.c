/* Finds the sites of the probes that clauses enable, and generates the code for each. */
#include "trace/run.h"

/* Where a probe fires, and which of the probes there it is. */
struct placement {
    struct planned_firing *planned;
    uint32_t selector;
    const struct clause *view;
    const struct clause **last_clause; /* to have been given this selector without a view */
};

struct probe_plan {
    bool is_enabled, observes_thread, reads_stack;
    uint32_t used_arguments;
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
            if ((*probe)->id < FIRST_USER_ID)
                last_id = MAX(last_id, (*probe)->id);
    planner->by_id = NEW_ARRAY(run->arena, struct probe_plan, last_id + 1);

    VEC_EACH (clause, &run->program->clauses) {
        bool observes_thread = clause_observes_thread(*clause);
        bool reads_stack = clause_reads_kernel_stack(*clause);
        uint32_t used_arguments = clause_used_arguments(*clause);
        VEC_EACH (probe, &(*clause)->probes) {
            if ((*probe)->id >= FIRST_USER_ID)
                continue;
            struct probe_plan *plan = &planner->by_id[(*probe)->id];
            if (!plan->is_enabled)
                VEC_PUSH(run->arena, &planner->enabled, (struct enabled_probe){ *probe });
            plan->is_enabled = true;
            plan->observes_thread |= observes_thread;
            plan->reads_stack |= reads_stack;
            plan->used_arguments |= used_arguments;
        }
    }
    VEC_EACH (one, &planner->enabled) {
        /* Without privilege, a tick can only observe the thread that the tracer runs it in. */
        one->observes_thread = planner->by_id[one->probe->id].observes_thread && run->is_privileged;
        one->reads_stack = planner->by_id[one->probe->id].reads_stack;
        one->used_arguments = planner->by_id[one->probe->id].used_arguments;
    }
}

static bool check_adapter(struct run *run, const struct site *site, const char *text,
                          const struct clause **adapter, struct error *err)
{
    return !text || compiler_check_adapter(run->compiler, site->event.name, text,
                                           &site->event_signature, adapter, err);
}

/* NULL on failure. */
static struct planned_firing *plan_site(struct planner *planner, const struct site *site,
                                        struct error *err)
{
    struct run *run = planner->run;
    struct planned_firing *planned = NEW(run->arena, struct planned_firing);
    *planned = (struct planned_firing){ site,
                                        { site->role, site->access, .is_silent = site->is_silent },
                                        -1 };
    VEC_PUSH(run->arena, &run->firings, planned);
    struct event_access *access = &planned->firing.event;
    access->is_interrupt = site->event.kind == EVENT_CPU_CLOCK;
    access->is_function = event_is_function(&site->event);
    access->is_shared = site->event.kind == EVENT_TRACEPOINT;
    uint32_t last_selector = 0;
    VEC_EACH (one, &site->probes)
        last_selector = MAX(last_selector, one->selector);
    const struct clause **last_clauses =
        NEW_ARRAY(run->arena, const struct clause *, last_selector + 1);
    VEC_EACH (one, &site->probes) {
        struct placement placement = { planned, one->selector, NULL, &last_clauses[one->selector] };
        if (!check_adapter(run, site, one->view, &placement.view, err))
            return NULL;
        VEC_PUSH(run->arena, &planner->by_id[one->probe->id].placements, placement);
    }
    return check_adapter(run, site, site->adapter, &planned->firing.adapter, err) ? planned : NULL;
}

/* One event fires a clause once, however many of the clause's probes stand for it. */
static void enable(struct arena *arena, const struct placement *placement,
                   const struct clause *clause, const struct probe *probe)
{
    if (*placement->last_clause == clause)
        return;
    if (!placement->view)
        *placement->last_clause = clause;
    struct firing *firing = &placement->planned->firing;
    size_t count = firing->enablings.count;
    if (!count || firing->enablings.items[count - 1].clause != clause || placement->view)
        VEC_PUSH(arena, &firing->enablings, (struct enabling){ clause, .view = placement->view });
    VEC_PUSH(arena, &firing->enablings.items[firing->enablings.count - 1].probes,
             (struct selectable){ probe, placement->selector });
}

/* Views come second, so that they give way to the event's own probe. */
static void enable_clause(struct planner *planner, const struct clause *clause)
{
    for (int wants_views = 0; wants_views <= 1; wants_views++)
        VEC_EACH (probe, &clause->probes)
            if ((*probe)->id < FIRST_USER_ID)
                VEC_EACH (placement, &planner->by_id[(*probe)->id].placements)
                    if ((placement->view != NULL) == wants_views)
                        enable(planner->run->arena, placement, clause, *probe);
}

/* A site is left with no clause if all that it had were views that gave way. */
static void drop_idle_firings(struct run *run)
{
    size_t kept = 0;
    VEC_EACH (planned, &run->firings)
        if ((*planned)->firing.enablings.count)
            run->firings.items[kept++] = *planned;
    run->firings.count = kept;
}

static bool add_role(struct planner *planner, enum firing_role role, struct error *err)
{
    struct run *run = planner->run;
    if (!run->is_privileged || !codegen_needs(run->codegen, role))
        return true;
    const struct site *site = catalog_plan_role(run->catalog, role, err);
    struct planned_firing *planned = site ? plan_site(planner, site, err) : NULL;
    return planned && codegen_add(run->codegen, &planned->firing, err);
}

static bool generate_code(struct planner *planner, const struct firing *handler, struct error *err)
{
    struct run *run = planner->run;
    run->codegen = codegen_create(run->arena, run->program, run->options, &run->target);
    codegen_reserve_rows(run->codegen, run->rows_size);
    if (handler->enablings.count && !codegen_add_handler(run->codegen, handler, err))
        return false;
    VEC_EACH (planned, &run->firings)
        if (!codegen_add(run->codegen, &(*planned)->firing, err))
            return false;
    return add_role(planner, FIRING_SETUP, err) && add_role(planner, FIRING_CONTEXT_SWITCH, err) &&
           codegen_finish(run->codegen, &run->image, err);
}

/* Only trying shows whether a process will take the script in. */
static bool plan_until_lodged(struct planner *planner, const struct firing *handler,
                              struct error *err)
{
    struct run *run = planner->run;
    size_t kernel_count = run->firings.count;
    enum lodging outcome = MUST_PLAN_AGAIN;
    while (outcome == MUST_PLAN_AGAIN) {
        run->firings.count = kernel_count;
        close_user_probes(run);
        if (!native_begin_plan(run, err) || !plan_user_firings(run, err))
            return false;
        native_end_plan(run);
        if (!generate_code(planner, handler, err))
            return false;
        outcome = run->request->mode == TRACE_RUN ? native_move_in(run, err) : LODGED;
    }
    return outcome == LODGED;
}

bool plan_firings(struct run *run, struct error *err)
{
    struct planner planner = { run };
    site_list sites = { 0 };
    find_enabled_probes(&planner);
    if (!catalog_plan(run->catalog, &planner.enabled, &sites, err))
        return false;
    VEC_EACH (site, &sites) {
        run->target.forbids_allocation |= (*site)->forbids_allocation;
        if (!plan_site(&planner, *site, err))
            return false;
    }

    struct planned_firing *handler = NEW(run->arena, struct planned_firing);
    const struct clause *last_handler = NULL;
    handler->firing.event.is_rare = true;
    VEC_PUSH(run->arena, &planner.by_id[PROBE_ID_ERROR].placements,
             (struct placement){ handler, .last_clause = &last_handler });
    VEC_EACH (clause, &run->program->clauses)
        enable_clause(&planner, *clause);
    drop_idle_firings(run);
    if (run->recording)
        return run->plan_recorded_hooks(run, err) && generate_code(&planner, &handler->firing, err);
    return plan_until_lodged(&planner, &handler->firing, err);
}
