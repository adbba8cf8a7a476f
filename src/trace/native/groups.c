#include "trace/native/groups.h"

#include <string.h>

#include "provider/user/probes.h"

const char shared_with_another_process[] = "it shares variables with another process";

struct grouper {
    const struct run *run;
    struct groups groups;
    struct variable_use speculations;
    struct variable_use activity; /* exit() must stop all probes at one instant */
    const char *trust_at_end;     /* it binds all END clauses, as they can hand values on */
};

struct group *group_root(struct group *group)
{
    while (group && group->parent)
        group = group->parent;
    return group;
}

void group_block(struct group *group, const char *obstacle)
{
    group = group_root(group);
    if (group && !group->obstacle)
        group->obstacle = obstacle;
}

void group_visit(struct group *group, pid_t pid)
{
    group = group_root(group);
    if (!group || !pid || group->pid == pid)
        return;
    if (!group->pid)
        group->pid = pid;
    else if (group->is_shared)
        group_block(group, shared_with_another_process);
    else
        group->has_more_pids = true;
}

struct group *group_join(struct group *one, struct group *other)
{
    one = group_root(one);
    other = group_root(other);
    if (!one || !other || one == other)
        return one ? one : other;
    other->parent = one;
    one->is_shared |= other->is_shared;
    one->has_more_pids |= other->has_more_pids;
    group_block(one, other->obstacle);
    group_visit(one, other->pid);
    if (one->is_shared && one->has_more_pids)
        group_block(one, shared_with_another_process);
    return one;
}

static bool has_probe(const struct clause *clause, uint32_t id)
{
    VEC_EACH (probe, &clause->probes)
        if ((*probe)->id == id)
            return true;
    return false;
}

static bool has_interest(const struct run *run, const struct clause *clause)
{
    VEC_EACH (description, &clause->descriptions)
        if (interest_in(catalog_user_probes(run->catalog), *description))
            return true;
    return false;
}

static bool runs_between(const struct run *run, const struct clause *clause)
{
    VEC_EACH (probe, &clause->probes)
        if ((*probe)->id != PROBE_ID_BEGIN && (*probe)->id != PROBE_ID_END)
            return true;
    return has_interest(run, clause);
}

static bool has_foreign_probe(const struct clause *clause)
{
    VEC_EACH (probe, &clause->probes)
        if (!as_user_probe(*probe))
            return true;
    return false;
}

static void note_use(struct variable_use *use, const struct grouper *grouper,
                     const struct clause *clause, bool writes)
{
    bool is_handler = has_probe(clause, PROBE_ID_ERROR);
    bool is_between = runs_between(grouper->run, clause);
    use->is_set_at_begin |= writes && (is_handler || has_probe(clause, PROBE_ID_BEGIN));
    use->is_used_at_end |= is_handler || has_probe(clause, PROBE_ID_END);
    use->is_used_between |= is_between;
    use->is_changing |= writes && is_between;
}

static const char *own_obstacle(const struct run *run, struct clause_ties ties)
{
    if (ties.to_kernel)
        return arena_printf(run->arena, "the script uses %s", ties.to_kernel);
    if (ties.to_trust && run->is_privileged)
        return arena_printf(run->arena, "the script uses %s, which a process must not control",
                            ties.to_trust);
    return NULL;
}

static void study(struct grouper *grouper, const struct clause *clause)
{
    const struct run *run = grouper->run;
    struct clause_ties ties = clause_ties(clause);
    const char *obstacle = own_obstacle(run, ties);
    grouper->groups.clauses[clause->index] =
        (struct clause_needs){ NULL, obstacle, ties.to_namespaces };
    if (ties.to_trust && has_probe(clause, PROBE_ID_END))
        grouper->trust_at_end = obstacle;
    /* What it stores may be an address that means nothing elsewhere. */
    const char *taint = ties.to_kernel ? obstacle : NULL;
    if (ties.keeps_own_address && (run->is_privileged || has_foreign_probe(clause)))
        taint = "a variable holds the address of another";
    VEC_EACH (index, &clause->reads)
        note_use(&grouper->groups.variables[*index], grouper, clause, false);
    VEC_EACH (index, &clause->writes) {
        struct variable_use *use = &grouper->groups.variables[*index];
        note_use(use, grouper, clause, true);
        if (taint && run->program->variables.items[*index]->scope != SCOPE_FIRING)
            use->obstacle = taint;
    }
    if (ties.speculates) {
        note_use(&grouper->speculations, grouper, clause, true);
        if (has_probe(clause, PROBE_ID_BEGIN) || has_probe(clause, PROBE_ID_END))
            grouper->speculations.obstacle = "it shares speculations with BEGIN or END";
    }
}

static void bind(struct grouper *grouper, const struct clause *clause, struct variable_use *use,
                 bool is_shared)
{
    struct clause_needs *needs = &grouper->groups.clauses[clause->index];
    if (!needs->obstacle)
        needs->obstacle = use->obstacle;
    if (!use->is_changing)
        return;
    if (!use->group) {
        use->group = NEW(grouper->run->arena, struct group);
        use->group->is_shared = is_shared;
    }
    /* What END does with a process's values is as much a matter of trust. */
    if (runs_between(grouper->run, clause))
        needs->group = group_join(needs->group, use->group);
    if (runs_between(grouper->run, clause))
        group_block(use->group, needs->obstacle);
    else if (has_probe(clause, PROBE_ID_END))
        group_block(use->group, grouper->trust_at_end);
}

static void bind_variables(struct grouper *grouper, const struct clause *clause)
{
    const variable_set *sets[] = { &clause->reads, &clause->writes };
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        VEC_EACH (index, sets[i]) {
            enum variable_scope scope = grouper->run->program->variables.items[*index]->scope;
            if (scope != SCOPE_FIRING)
                bind(grouper, clause, &grouper->groups.variables[*index], scope == SCOPE_GLOBAL);
        }
    }
    if (clause_ties(clause).speculates)
        bind(grouper, clause, &grouper->speculations, true);
}

/* A tick comes at no instant in particular, so its exit() may take a moment to reach a process. */
static bool has_exact_probes(const struct run *run, const struct clause *clause)
{
    VEC_EACH (probe, &clause->probes)
        if ((*probe)->id >= PROBE_ID_ERROR &&
            strcmp((*probe)->parts[PROBE_PROVIDER], "profile") != 0)
            return true;
    return has_interest(run, clause);
}

static void bind_exits(struct grouper *grouper)
{
    const struct run *run = grouper->run;
    VEC_EACH (clause, &run->program->clauses)
        grouper->activity.is_changing |=
            clause_ties(*clause).exits && has_exact_probes(run, *clause);
    VEC_EACH (clause, &run->program->clauses)
        if (has_exact_probes(run, *clause))
            bind(grouper, *clause, &grouper->activity, true);
}

/* ERROR's clauses are part of every other. */
static void spread_handler(struct grouper *grouper, const struct clause *handler)
{
    const struct clause_needs its = grouper->groups.clauses[handler->index];
    VEC_EACH (clause, &grouper->run->program->clauses) {
        struct clause_needs *needs = &grouper->groups.clauses[(*clause)->index];
        if (!runs_between(grouper->run, *clause))
            continue;
        needs->group = group_join(needs->group, its.group);
        needs->obstacle = needs->obstacle ? needs->obstacle : its.obstacle;
        needs->to_namespaces = needs->to_namespaces ? needs->to_namespaces : its.to_namespaces;
        group_block(needs->group, needs->obstacle);
    }
}

static void bind_firing(struct grouper *grouper, const struct planned_firing *planned)
{
    struct group *group = NULL;
    const char *obstacle = NULL;
    VEC_EACH (enabling, &planned->firing.enablings) {
        const struct clause_needs *needs = &grouper->groups.clauses[enabling->clause->index];
        group = group_join(group, needs->group);
        obstacle = obstacle ? obstacle : needs->obstacle;
    }
    if (!group)
        return;
    group_block(group, obstacle);
    if (planned->site->event.kind == EVENT_TIMER)
        group_join(group, arena_copy(grouper->run->arena, &(struct group){ .is_shared = true },
                                     sizeof(struct group)));
    else
        group_block(group, "it shares variables or exit() with a probe in the kernel");
}

struct groups groups_find(const struct run *run)
{
    const struct program *program = run->program;
    struct grouper grouper = {
        run,
        { NEW_ARRAY(run->arena, struct clause_needs, program->clauses.count),
          NEW_ARRAY(run->arena, struct variable_use, program->variables.count) },
    };
    VEC_EACH (clause, &program->clauses)
        study(&grouper, *clause);
    VEC_EACH (clause, &program->clauses)
        bind_variables(&grouper, *clause);
    if (may_use_uprobes(run))
        bind_exits(&grouper);
    VEC_EACH (clause, &program->clauses)
        if (has_probe(*clause, PROBE_ID_ERROR))
            spread_handler(&grouper, *clause);
    VEC_EACH (planned, &run->firings)
        if ((*planned)->firing.role == FIRING_PROBES)
            bind_firing(&grouper, *planned);
    return grouper.groups;
}
