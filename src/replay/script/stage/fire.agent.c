/* From a hook or a replayed event to the clauses. */
#include "replay/script/stage/internal.h"
#include "runtime/operands.h"

#define ORDERS ((const struct agent_orders *)pointer_at(AGENT_STATE))

static __attribute__((noinline)) void break_off(struct native_firing *firing)
{
    firing->signal = 0;
    if (!SCENE->has_breakpoint)
        SCENE->breakpoint = SCENE->instant;
    SCENE->has_breakpoint = SCENE->wants_consumer = true;
    PRIVATE->control->activity = ACTIVITY_STOPPED;
}

static inline void run(struct native_firing *firing, native_program *program)
{
    SCENE->firing_ns = 0;
    program(0, 0, 0, 0, 0, firing);
    /* breakpoint() is the only action here that raises a signal. */
    if (firing->signal)
        break_off(firing);
    if (SCENE->wants_consumer)
        stage_ask(ASK_CONSUMER);
}

/* The firing must lie on the stage's stack, where the resident's code looks for it. */
void stage_fire(struct script_firing *firing, enum script_source source)
{
    struct script_firing own;
    copy_bytes(&own, firing, sizeof(own));
    if (PRIVATE->programs[source])
        run(&own.native, PRIVATE->programs[source]);
}

static inline const void *in_rows(const struct resident *resident, uint64_t offset)
{
    return resident->rows + (offset < resident->rows_size ? offset : 0);
}

static __attribute__((noinline)) bool leaves_function(struct native_firing *firing,
                                                      const struct probe_row *row)
{
    if (row->guard == ROW_IF_TAKEN)
        return branch_is_taken(firing->registers[ROW_FLAGS], row->condition);
    const struct row_operand *operand = in_rows(firing->resident, row->target);
    uint64_t target = native_operand(row->target, 0, 0, 0, 0, firing);
    return (!operand->is_memory || read_memory(firing, &target, sizeof(target), target)) &&
           target_is_outside(row, firing->registers[ROW_RIP], target);
}

/* The row that applies to this firing, or 0 if none does. */
static inline uint32_t choose_row(struct native_firing *firing, uint32_t first)
{
    const struct probe_row *row = in_rows(firing->resident, first);
    uint32_t pid = (uint32_t)SCENE->task.pid;
    if ((row->pid && row->pid != pid) || (row->guard && !leaves_function(firing, row)))
        return 0;
    for (uint32_t next = row->next, i = 0; next && i < MOST_CHAINED_ROWS; next = row->next, i++) {
        row = in_rows(firing->resident, next);
        if (row->pid == pid)
            return next;
    }
    return first;
}

static inline void fire_rows(struct native_firing *firing, const uint32_t *rows, uint64_t ticks)
{
    uint64_t pc = firing->registers[ROW_RIP];
    if (SCENE->hooked.ticks == ticks && SCENE->hooked.pc == pc)
        return;
    SCENE->hooked = (struct hooked){ ticks, pc };
    SCENE->instant = (struct scene_instant){ SCENE->event, ticks, pc };
    for (; *rows; rows++) {
        firing->cookie = choose_row(firing, *rows);
        if (firing->cookie)
            run(firing, PRIVATE->programs[SCRIPT_HOOK]);
    }
}

void stage_fire_rows(struct script_firing *firing, const uint32_t *rows, uint64_t ticks)
{
    struct script_firing own;
    copy_bytes(&own, firing, sizeof(own));
    fire_rows(&own.native, rows, ticks);
}

void stage_hook(const uint32_t *rows)
{
    fire_rows(pointer_at(STAGE_HOOK_FIRING), rows, ORDERS->tick_limit - ORDERS->budget);
}

static void fire_call(const struct event *event, enum script_source source, uint64_t pc)
{
    struct script_firing firing;
    if (event->kind != EVENT_SYSCALL || !PRIVATE->programs[source])
        return;
    begin_call_firing(&firing, &event->registers);
    if (source == SCRIPT_CALL_RETURN)
        end_call_firing(&firing, event->result);
    SCENE->instant = (struct scene_instant){ SCENE->event, event->ticks, pc };
    SCENE->given_ns = source == SCRIPT_CALL_RETURN ? SCENE->stretch.from_ns : SCENE->stretch.to_ns;
    run(&firing.native, PRIVATE->programs[source]);
    SCENE->given_ns = 0;
}

static void observe(const struct event *event, const struct event *next)
{
    if (!next) {
        SCENE->entered = SCENE->event;
        fire_call(event, SCRIPT_CALL_ENTRY, event->registers.pc);
        return;
    }
    SCENE->event++;
    begin_stretch(SCENE, event->ticks, next);
    fire_call(event, SCRIPT_CALL_RETURN, event->registers.pc + SYSCALL_LENGTH);
}

void stage_observe(const struct event *event, const struct event *next)
{
    stage_call(observe, (uintptr_t)event, (uintptr_t)next, 0);
}
