/* timestamp, walltimestamp and vtimestamp. */
#include "codegen/lower/lower.h"

#define CLOCK_FIELD(member) ((int64_t)offsetof(struct thread_clock, member))
#define SWITCHED_IN ((int64_t)offsetof(struct cpu_state, switched_in_ns))

static struct ir_value read_clock(struct lower *l)
{
    return ir_get(l->ir, IR_CONTEXT, BUILTIN_TIMESTAMP);
}

struct ir_value firing_timestamp(struct lower *l)
{
    struct ir_value now = ir_new_register(l->ir);
    ir_label known = ir_new_label(l->ir);
    ir_move(l->ir, now, ir_load(l->ir, scratch_pointer(l), SCRATCH_FIELD(timestamp_ns), WORD));
    ir_jump_unless_zero(l->ir, now, known);
    ir_move(l->ir, now, read_clock(l));
    ir_store(l->ir, l->scratch, SCRATCH_FIELD(timestamp_ns), WORD, now);
    ir_bind(l->ir, known);
    return now;
}

/* The thread's CPU time so far, given that its clock has been started and that it runs here. */
static struct ir_value time_on_cpu(struct lower *l, struct ir_value clock, struct ir_value cpu,
                                   struct ir_value now)
{
    struct ir_value since = ir_new_register(l->ir);
    struct ir_value switched_in = ir_load(l->ir, cpu, SWITCHED_IN, WORD);
    ir_label later = ir_new_label(l->ir);
    ir_move(l->ir, since, ir_load(l->ir, clock, CLOCK_FIELD(since_ns), WORD));
    ir_branch(l->ir, since, IR_ABOVE, switched_in, later);
    ir_move(l->ir, since, switched_in);
    ir_bind(l->ir, later);
    struct ir_value stretch = ir_binary(l->ir, IR_SUBTRACT, now, since);
    return ir_binary(l->ir, IR_ADD, stretch, ir_load(l->ir, clock, CLOCK_FIELD(total_ns), WORD));
}

/*
 * The scheduler's own count of CPU time moves only at ticks and switches. So it serves as the
 * start, the first time that a thread asks, and from then on each stretch on a CPU is timed.
 */
static struct ir_value thread_time(struct lower *l)
{
    l->unit->demands.uses_threads = true;
    l->unit->demands.uses_thread_clock = true;
    struct ir_value result = ir_new_register(l->ir);
    ir_label started = ir_new_label(l->ir);
    ir_label no_room = ir_new_label(l->ir);
    ir_label done = ir_new_label(l->ir);
    struct ir_value clock = ir_get(l->ir, IR_THREAD_STORAGE, true);
    ir_jump_if_zero(l->ir, clock, no_room);
    ir_jump_unless_zero(l->ir, ir_load(l->ir, clock, CLOCK_FIELD(since_ns), WORD), started);
    ir_store(l->ir, clock, CLOCK_FIELD(total_ns), WORD,
             ir_get(l->ir, IR_CONTEXT, BUILTIN_VTIMESTAMP));
    ir_store(l->ir, clock, CLOCK_FIELD(since_ns), WORD, read_clock(l));
    ir_bind(l->ir, started);
    struct ir_value cpu = cpu_state_pointer(l, no_room);
    ir_move(l->ir, result, time_on_cpu(l, clock, cpu, read_clock(l)));
    ir_jump(l->ir, done);
    ir_bind(l->ir, no_room);
    count_drop(l, DROP_VARIABLE);
    ir_move(l->ir, result, ir_get(l->ir, IR_CONTEXT, BUILTIN_VTIMESTAMP));
    ir_bind(l->ir, done);
    return result;
}

void lower_context_switch(struct lower *l, ir_label done)
{
    ir_label untimed = ir_new_label(l->ir);
    struct ir_value cpu = cpu_state_pointer(l, done);
    struct ir_value now = read_clock(l);
    struct ir_value clock = ir_get(l->ir, IR_THREAD_STORAGE, false);
    ir_jump_if_zero(l->ir, clock, untimed);
    ir_jump_if_zero(l->ir, ir_load(l->ir, clock, CLOCK_FIELD(since_ns), WORD), untimed);
    ir_store(l->ir, clock, CLOCK_FIELD(total_ns), WORD, time_on_cpu(l, clock, cpu, now));
    ir_bind(l->ir, untimed);
    ir_store(l->ir, cpu, SWITCHED_IN, WORD, now);
}

struct ir_value lower_clock(struct lower *l, enum builtin clock)
{
    if (clock == BUILTIN_VTIMESTAMP)
        return l->firing->event.is_native ? ir_get(l->ir, IR_CONTEXT, clock) : thread_time(l);
    struct ir_value now = l->caches_clock ? firing_timestamp(l) : read_clock(l);
    if (clock == BUILTIN_TIMESTAMP)
        return now;
    return ir_binary(l->ir, IR_ADD, now,
                     ir_load(l->ir, in_state(l, 0).base, CONTROL_FIELD(wall_offset_ns), WORD));
}
