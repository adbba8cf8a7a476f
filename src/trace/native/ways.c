/* Decides for each probe whether its clauses run inside the process, and if not, why not. */
#include "trace/native/native.h"

#define EACH_CLAUSE_OF(clause, native, one)             \
    VEC_EACH (clause, &(native)->run->program->clauses) \
        if ((one)->runs[(*(clause))->index])

static const char every_process[] = "a wildcard names it in every process";
static const char in_packet_path[] = "it shares variables with a packet path in the kernel";

static struct group *group_of(const struct native_run *native, const struct clause *clause)
{
    return group_root(needs_of_clause(native, clause)->group);
}

bool is_bound_inside(const struct native_run *native, const struct clause *clause)
{
    const struct group *group = group_of(native, clause);
    return native->is_settled && group && !group->obstacle && group->pid;
}

bool is_bound_to_kernel(const struct native_run *native, const struct clause *clause)
{
    const struct group *group = group_of(native, clause);
    return needs_of_clause(native, clause)->obstacle || (group && group->obstacle);
}

static const char *clause_obstacle(struct native_run *native, const struct clause *clause,
                                   const struct residence *residence)
{
    const struct clause_needs *needs = needs_of_clause(native, clause);
    const struct group *group = group_of(native, clause);
    if (residence->obstacle || needs->obstacle)
        return residence->obstacle ? residence->obstacle : needs->obstacle;
    if (needs->to_namespaces && residence->has_own_namespaces && may_use_uprobes(native->run))
        return arena_printf(&native->arena, "the script uses %s, and the process is in a container",
                            needs->to_namespaces);
    if (group && !group->obstacle && group->is_shared && group->pid != residence->pid)
        return shared_with_another_process;
    return group ? group->obstacle : NULL;
}

static const char *probe_obstacle(struct native_run *native, const struct placed_probe *one)
{
    const struct user_probe *probe = one->probe;
    if (probe->kind == USER_PACKET_SITE)
        return in_packet_path;
    if (probe->pid == EVERY_PROCESS || general_twin(native->run->user->probes, probe))
        return every_process;
    const struct residence *residence = residence_of(native, probe->pid);
    if (!residence || (native->is_settled && !residence->is_chosen && !residence->obstacle))
        return "nothing else runs inside the process";
    const struct file_plan *plan = find_plan(residence, probe->file);
    if (plan && plan->is_final)
        return "its file has been patched already";
    EACH_CLAUSE_OF (clause, native, one) {
        const char *obstacle = clause_obstacle(native, *clause, residence);
        if (obstacle)
            return obstacle;
    }
    return NULL;
}

static void visit(struct native_run *native, const struct clause *clause,
                  const struct interest *interest, pid_t pid)
{
    struct residence *residence = residence_of(native, pid);
    struct group *group = group_of(native, clause);
    group_visit(group, pid);
    group_block(group, clause_obstacle(native, clause, residence));
    if (interest->is_unmet && may_use_uprobes(native->run))
        group_block(group, "it has variables, and its sites are not known yet");
}

static void note_interest(struct native_run *native, const struct clause *clause,
                          const struct interest *interest)
{
    const struct run *run = native->run;
    if (run->is_privileged && interest->has_packet_owner &&
        may_match_packet_site(run->user->probes, interest->description))
        group_block(group_of(native, clause), in_packet_path);
    if (interest->pid != EVERY_PROCESS)
        visit(native, clause, interest, interest->pid);
    else if (run->is_privileged)
        group_block(group_of(native, clause), "it shares variables with probes in every process");
    else
        VEC_EACH (child, &run->children)
            visit(native, clause, interest, child_pid(*child));
}

static void gather_groups(struct native_run *native, const placed_list *probes)
{
    VEC_EACH (one, probes) {
        struct group *group = NULL;
        EACH_CLAUSE_OF (clause, native, *one)
            group = group_join(group, group_of(native, *clause));
        group_visit(group, (*one)->probe->pid);
    }
    VEC_EACH (clause, &native->run->program->clauses) {
        VEC_EACH (description, &(*clause)->descriptions) {
            const struct interest *interest = interest_in(native->run->user->probes, *description);
            if (interest)
                note_interest(native, *clause, interest);
        }
    }
}

/* A probe that needs a uprobe takes its group along, and the group its other probes. */
static void spread_reasons(struct native_run *native, const placed_list *probes)
{
    VEC_EACH (each, probes) {
        struct placed_probe *one = *each;
        if (!one->reason)
            one->reason = probe_obstacle(native, one);
        if (!one->reason || native->is_settled || !may_use_uprobes(native->run))
            continue;
        EACH_CLAUSE_OF (clause, native, one)
            if (group_of(native, *clause) && !group_of(native, *clause)->obstacle)
                group_block(group_of(native, *clause),
                            arena_printf(&native->arena, "it shares variables or exit() with %s",
                                         probe_label(&native->arena, one->probe)));
    }
    VEC_EACH (one, probes)
        if (!(*one)->reason)
            (*one)->reason = probe_obstacle(native, *one);
}

static bool awaits_probes(struct native_run *native, const struct residence *residence)
{
    VEC_EACH (clause, &native->run->program->clauses) {
        VEC_EACH (description, &(*clause)->descriptions) {
            const struct interest *interest = interest_in(native->run->user->probes, *description);
            bool is_about_it =
                interest && (interest->pid == residence->pid ||
                             (interest->pid == EVERY_PROCESS && !native->run->is_privileged));
            if (is_about_it && interest->is_unmet && !clause_obstacle(native, *clause, residence))
                return true;
        }
    }
    return false;
}

static bool has_probes_in(const placed_list *probes, pid_t pid, const struct user_file *file)
{
    VEC_EACH (one, probes)
        if (!(*one)->reason && (*one)->probe->pid == pid && (!file || (*one)->probe->file == file))
            return true;
    return false;
}

bool must_stay_inside(const struct native_run *native, const struct placed_probe *one)
{
    EACH_CLAUSE_OF (clause, native, one)
        if (is_bound_inside(native, *clause))
            return true;
    return !may_use_uprobes(native->run);
}

/* Whether each of its sites may go its own way. */
static bool is_divisible(const struct native_run *native, const struct placed_probe *one)
{
    EACH_CLAUSE_OF (clause, native, one)
        if (group_of(native, *clause))
            return false;
    return may_use_uprobes(native->run) && one->probe->kind != USER_STATIC;
}

/* These say whether the plan can stand. */
static bool accept_hooks(struct native_run *native, struct file_plan *plan,
                         struct placed_probe *one)
{
    const char *obstacle = NULL;
    size_t unfit_count = 0;
    one->breakpoint_reason = NULL;
    for (size_t i = 0; i < one->points.count; i++) {
        const struct hook *hook = &plan->hooks.items[one->first_hook + i];
        if (hook->has_breakpoint && native->run->options->inprocess != INPROCESS_ON) {
            one->breakpoint_reason = hook->obstacle;
        } else if (hook->obstacle) {
            obstacle = hook->obstacle;
            unfit_count++;
        }
    }
    bool is_all_unfit = unfit_count == one->points.count;
    one->split_reason = obstacle;
    if (!obstacle || (!is_all_unfit && is_divisible(native, one)))
        return true;
    one->reason = obstacle;
    one->is_site_unfit = true;
    if (is_all_unfit && is_divisible(native, one))
        plan->idle_count += unfit_count;
    return false;
}

static bool accept_errands(struct native_run *native, struct residence *residence,
                           const struct file_plan *plan)
{
    for (size_t i = plan->hooks.count - plan->errand_count; i < plan->hooks.count; i++) {
        const struct hook *hook = &plan->hooks.items[i];
        bool is_optional = hook->cookie == ERRAND_SPAWNED || hook->cookie == ERRAND_FORK ||
                           hook->cookie == ERRAND_FORKED;
        if (!hook->obstacle || hook->has_breakpoint || is_optional || native->is_settled)
            continue;
        const struct elf_symbol *function = elf_symbol_at(plan->file->elf, hook->address);
        residence->obstacle =
            arena_printf(&native->arena, "dtrace must watch %s, but %s",
                         function ? function->name : "a function", hook->obstacle);
        return false;
    }
    return true;
}

static bool plan_residence(struct native_run *native, struct residence *residence,
                           const placed_list *probes)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct user_process process = residence->first_seen;
    struct error ignored;
    bool has_probes = has_probes_in(probes, residence->pid, NULL), stands = true;
    if (!native->is_settled)
        residence->is_chosen = has_probes || awaits_probes(native, residence);
    else if (has_probes)
        user_probes_read_process(native->run->user->probes, residence->pid, &arena, &process,
                                 &ignored);
    if (native->is_settled ? !has_probes : !residence->is_chosen)
        return true;
    VEC_EACH (loaded, &process.files) {
        if (!has_errands(&process, loaded) && !find_plan(residence, loaded->file) &&
            !has_probes_in(probes, residence->pid, loaded->file))
            continue;
        const struct file_plan *plan = plan_file(native, residence, &process, loaded, probes);
        stands &= accept_errands(native, residence, plan);
    }
    VEC_EACH (each, probes) {
        struct placed_probe *one = *each;
        if (one->reason || one->probe->pid != residence->pid)
            continue;
        /* A library that has been unloaded since it was matched may come back. */
        struct file_plan *plan = plan_file(native, residence, &process,
                                           &(struct loaded_file){ one->probe->file }, probes);
        stands &= accept_hooks(native, plan, one);
    }
    return stands;
}

static void settle(struct native_run *native)
{
    VEC_EACH (clause, &native->run->program->clauses) {
        struct group *group = group_of(native, *clause);
        if (group && group->pid && !residence_of(native, group->pid)->is_chosen)
            group_block(group, "nothing else runs inside the process");
    }
    native->is_settled = true;
}

void choose_ways(struct native_run *native, const placed_list *probes)
{
    if (!native->is_settled)
        gather_groups(native, probes);
    for (bool stands = false; !stands;) {
        spread_reasons(native, probes);
        stands = true;
        VEC_EACH (residence, &native->residences)
            stands &= plan_residence(native, *residence, probes);
    }
    VEC_EACH (residence, &native->residences) {
        if (!(*residence)->is_chosen)
            forget_plans(*residence);
        VEC_EACH (plan, &(*residence)->plans)
            (*plan)->is_final = true;
    }
    VEC_EACH (each, probes) {
        struct placed_probe *one = *each;
        struct residence *residence =
            one->probe->pid == EVERY_PROCESS ? NULL : residence_of(native, one->probe->pid);
        one->residence = one->reason ? NULL : residence;
        one->may_have_uprobe = !must_stay_inside(native, one);
        /* Where nothing is patched, a uprobe may take whatever place is cheapest. */
        if (!residence || !find_plan(residence, one->probe->file))
            one->has_points = false;
    }
    if (!native->is_settled)
        settle(native);
}
