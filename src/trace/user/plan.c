/* The firings for probes inside processes, and the probes that exist when the run begins. */
#include <string.h>

#include "trace/native/native.h"

#define COOKIE_WORD (offsetof(struct __sk_buff, cb) + KERNEL_SITE_COOKIE * sizeof(uint32_t))
/* The kernel zeroes this memory when the run starts, so most scripts get little. */
#define USUAL_LATE_SIZE (256 * KIB)
#define WILDCARD_LATE_SIZE (4 * MIB)

static const struct site sites[USER_FIRING_COUNT] = {
    [FIRING_INSIDE] = { .event = { EVENT_UPROBE, "probes that run inside processes" },
                        .access = { EVENT_IN_PROCESS, .arguments = { { SOURCE_FIELD_ADDRESS } },
                                    .selector = { SOURCE_COOKIE }, .is_native = true } },
    [FIRING_BY_UPROBE] = { .event = { EVENT_UPROBE, "probes in processes" },
                           .access = { EVENT_IN_PROCESS, .arguments = { { SOURCE_FIELD_ADDRESS } },
                                       .selector = { SOURCE_COOKIE } },
                           .may_sleep = true },
    [FIRING_IN_PACKET_PATH] = { .event = { EVENT_PACKET_SITE, "probes in a packet path" },
                                .access = { EVENT_IN_PACKET_PATH,
                                            .arguments = { { SOURCE_CONTEXT,
                                                             offsetof(struct __sk_buff, cb) } },
                                            .selector = { SOURCE_FIELD, COOKIE_WORD,
                                                          .size = sizeof(uint32_t) } } },
};

static struct planned_firing *add_firing(struct user_run *user, struct site site)
{
    struct run *run = user->run;
    struct planned_firing *planned = NEW(run->arena, struct planned_firing);
    site.event.is_multi = event_is_uprobe(&site.event) && user->has_multi_links;
    *planned = (struct planned_firing){ arena_copy(run->arena, &site, sizeof(site)),
                                        { site.role, site.access },
                                        -1 };
    VEC_PUSH(run->arena, &run->firings, planned);
    return planned;
}

static bool has_chosen_residence(const struct native_run *native)
{
    VEC_EACH (residence, &native->residences)
        if ((*residence)->is_chosen)
            return true;
    return false;
}

static bool may_run_in(const struct user_run *user, const struct clause *clause,
                       enum user_firing which)
{
    const struct native_run *native = user->run->native;
    if (which == FIRING_INSIDE ? !has_chosen_residence(native) || is_bound_to_kernel(native, clause)
                               : !user->run->is_privileged || is_bound_inside(native, clause))
        return false;
    if (which == FIRING_BY_UPROBE && !may_use_uprobes(user->run))
        return false;
    VEC_EACH (description, &clause->descriptions)
        if (which == FIRING_IN_PACKET_PATH ? may_match_packet_site(user->probes, *description)
                                           : interest_in(user->probes, *description) != NULL)
            return true;
    return false;
}

static void enable_clause(struct user_run *user, const struct clause *clause)
{
    struct run *run = user->run;
    for (enum user_firing which = 0; which < USER_FIRING_COUNT; which++) {
        if (!may_run_in(user, clause, which))
            continue;
        if (clause->lacks_types) {
            warn_at(run->request->warner, clause->where,
                    "this clause will never run: args[] has types only if a process has the probe "
                    "when dtrace starts; start that first, or cast arg0, arg1...");
            return;
        }
        if (!user->firings[which])
            user->firings[which] = add_firing(user, sites[which]);
        VEC_PUSH(run->arena, &user->firings[which]->firing.enablings, (struct enabling){ clause });
    }
}

static uint64_t late_size(const struct user_run *user)
{
    if (user->run->options->latesize)
        return user->run->options->latesize;
    VEC_EACH (interest, user_interests(user->probes)) {
        const char *const *parts = interest->description->parts;
        if (interest->is_for_functions && (interest->is_unmet || is_glob(parts[PROBE_MODULE])) &&
            (is_glob(parts[PROBE_FUNCTION]) || is_glob(parts[PROBE_NAME])))
            return WILDCARD_LATE_SIZE;
    }
    return USUAL_LATE_SIZE;
}

/* Probes that match now are refused one by one. These would be refused only as they turn up. */
static bool check_wildcards(const struct user_run *user, struct error *err)
{
    if (user->run->is_privileged && user->run->options->inprocess == INPROCESS_ON)
        VEC_EACH (interest, user_interests(user->probes))
            if (interest->pid == EVERY_PROCESS && interest->is_unmet)
                return fail(err, NOWHERE, 0,
                            "a probe in every process needs a uprobe, which inprocess=on forbids");
    return true;
}

bool plan_user_firings(struct run *run, struct error *err)
{
    struct user_probes *probes = catalog_user_probes(run->catalog);
    if (!probes || !user_interests(probes)->count)
        return true;
    struct user_run *user = run->user = NEW(run->arena, struct user_run);
    *user = (struct user_run){ .run = run, .probes = probes };
    user->has_multi_links = run->is_privileged && kernel_has_uprobe_links(&run->catalog->features);
    user->needs = NEW_ARRAY(run->arena, struct probe_needs, run->program->clauses.count);
    if (!check_wildcards(user, err) ||
        (run->options->inprocess != INPROCESS_OFF && !survey_prepare(err)))
        return false;

    placement_requests requests = { 0 };
    VEC_EACH (clause, &run->program->clauses) {
        user->needs[(*clause)->index] = (struct probe_needs){ clause_used_arguments(*clause),
                                                              clause_reads_user_stack(*clause) };
        VEC_EACH (each, &(*clause)->probes) {
            const struct user_probe *probe = as_user_probe(*each);
            if (!probe)
                continue;
            user->has_offset_probes |= probe->kind == USER_OFFSET;
            VEC_PUSH(run->arena, &requests, (struct placement_request){ probe, *clause });
        }
    }
    user->first_placed = gather_probes(user, &requests);
    VEC_EACH (clause, &run->program->clauses)
        enable_clause(user, *clause);
    if (!place_probes(user, &user->first_placed, err))
        return false;
    if (user->packet_placements.count)
        run->target.forbids_allocation = true; /* most kernels give tc no thread storage */
    else if (user->firings[FIRING_IN_PACKET_PATH])
        user->firings[FIRING_IN_PACKET_PATH]->is_speculative = true;
    if (user->firings[FIRING_BY_UPROBE] || user->firings[FIRING_IN_PACKET_PATH])
        user->gate = add_firing(
            user, (struct site){ FIRING_GATE, { EVENT_UPROBE, "new code in a process" } });
    size_t largest = rows_size(&user->rows);
    VEC_EACH (each, &run->native->residences) {
        largest = MAX(largest, rows_size(&(*each)->rows));
        /* The script may have nothing to run there after all. */
        (*each)->is_chosen = (*each)->is_chosen && user->firings[FIRING_INSIDE];
    }
    run->rows_size = largest + late_size(user);
    return true;
}

size_t user_attachment_steps(const struct run *run)
{
    size_t steps = 0;
    if (run->user)
        VEC_EACH (event, &run->user->events)
            steps += attachment_steps(*event);
    return steps;
}

bool attach_user_probes(struct run *run, struct error *err)
{
    if (!run->user)
        return true;
    rows_share(&run->user->rows, (uint8_t *)run->memory.control + run->image.rows_offset,
               run->image.rows_size);
    return attach_placed(run->user, run->attachments, err);
}

static void explain_way(const struct placed_probe *one)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *label = probe_label(&arena, one->probe);
    if (one->is_skipped)
        (void)printf("\t%s: skipped: %s\n", label, one->failure);
    else if (!one->residence)
        (void)printf("\t%s: in the kernel, by a uprobe: %s\n", label, one->reason);
    else if (one->split_reason)
        (void)printf("\t%s: in the process, but at some sites by a uprobe: %s\n", label,
                     one->split_reason);
    else if (one->breakpoint_reason)
        (void)printf("\t%s: in the process, by a breakpoint: %s\n", label, one->breakpoint_reason);
    else
        (void)printf("\t%s: in the process, by a jump\n", label);
}

void explain_user_probes(const struct run *run)
{
    if (!run->user)
        return;
    VEC_EACH (one, &run->user->first_placed)
        if ((*one)->probe->kind != USER_PACKET_SITE)
            explain_way(*one);
    VEC_EACH (event, &run->user->events) {
        size_t count = (*event)->places.count;
        (void)printf("\t%s%s: %zu %s%s in %s\n", (*event)->places.items[0].name,
                     count > 1 ? " and others" : "", count,
                     (*event)->kind == EVENT_URETPROBE ? "uretprobe" : "uprobe",
                     count > 1 ? "s" : "", (*event)->name);
    }
    VEC_EACH (one, &run->user->packet_placements) {
        const char *const *parts = one->probe->provided.probe.parts;
        (void)printf("\t%s:%s:%s:%s: a site in the tc program\n", parts[0], parts[1], parts[2],
                     parts[3]);
    }
}

void close_user_probes(struct run *run)
{
    if (!run->user)
        return;
    latecomers_close(run);
    rows_free(&run->user->rows);
    arena_free(&run->user->arena);
    run->user = NULL;
}
