/* From the probes of one file in one process to its patches. */
#include "trace/native/native.h"

struct file_plan *find_plan(const struct residence *residence, const struct user_file *file)
{
    VEC_EACH (plan, &residence->plans)
        if ((*plan)->file == file)
            return *plan;
    return NULL;
}

void forget_plans(struct residence *residence)
{
    VEC_EACH (plan, &residence->plans)
        arena_free(&(*plan)->arena);
    residence->plans.count = 0;
}

static bool is_in(const struct placed_probe *one, const struct file_plan *plan, pid_t pid)
{
    return one->probe->file == plan->file && one->probe->kind != USER_PACKET_SITE &&
           (one->probe->pid == pid || one->probe->pid == EVERY_PROCESS);
}

struct hook *hook_at_point(const struct placed_probe *one, size_t index)
{
    if (!one->residence)
        return NULL;
    struct hook *hook =
        &find_plan(one->residence, one->probe->file)->hooks.items[one->first_hook + index];
    return !hook->obstacle || hook->has_breakpoint ? hook : NULL;
}

static void add_hooks(struct file_plan *plan, struct placed_probe *one, bool prefers_uprobe)
{
    one->first_hook = plan->hooks.count;
    VEC_EACH (point, &one->points) {
        VEC_PUSH(&plan->arena, &plan->hooks,
                 (struct hook){ point->address, ERRAND_NONE,
                                point->guard == ROW_IF_TAKEN ? point->condition : HOOK_ALWAYS,
                                one->probe->kind == USER_STATIC, prefers_uprobe });
        if (point->semaphore)
            VEC_PUSH(&plan->arena, &plan->semaphores, point->semaphore);
    }
}

/* Probes only ever go from having hooks to having uprobes, or to having nothing. */
static bool is_current(const struct file_plan *plan, pid_t pid, const placed_list *probes)
{
    size_t hook_count = plan->errand_count + plan->idle_count;
    VEC_EACH (one, probes)
        if (is_in(*one, plan, pid) && !(*one)->reason)
            hook_count += (*one)->points.count;
    return plan->graft.patches && hook_count == plan->hooks.count;
}

struct file_plan *plan_file(struct native_run *native, struct residence *residence,
                            const struct user_process *process, const struct loaded_file *loaded,
                            const placed_list *probes)
{
    struct file_plan *plan = find_plan(residence, loaded->file);
    if (!plan) {
        plan = NEW(&native->arena, struct file_plan);
        VEC_PUSH(&native->arena, &residence->plans, plan);
    } else if (plan->is_final || is_current(plan, residence->pid, probes)) {
        return plan;
    }
    arena_free(&plan->arena);
    *plan = (struct file_plan){ loaded->file };

    address_list pinned = { 0 };
    for (int kind = USER_ENTRY; kind >= 0; kind--) {
        VEC_EACH (each, probes) {
            struct placed_probe *one = *each;
            if ((int)one->probe->kind != kind || !is_in(one, plan, residence->pid))
                continue;
            find_exact_points(native->run->user, one);
            if (!one->reason)
                add_hooks(plan, one, !must_stay_inside(native, one));
            else if (may_use_uprobes(native->run))
                VEC_EACH (point, &one->points)
                    VEC_PUSH(&plan->arena, &pinned, point->address);
        }
    }
    size_t probe_hooks = plan->hooks.count;
    add_errands(&plan->arena, process, loaded, &plan->hooks);
    plan->errand_count = plan->hooks.count - probe_hooks;
    struct patch_request request = {
        loaded->file->elf, plan->hooks.items, plan->hooks.count,
        pinned.items,      pinned.count,      native->is_settled || !native->run->is_privileged,
    };
    plan->graft = (struct graft_plan){ request.file, plan_patches(&plan->arena, &request),
                                       plan->semaphores.items, plan->semaphores.count };
    return plan;
}
