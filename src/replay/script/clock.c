/*
 * The recorded clock. Each event has a reading of the time stamp counter. Between two events, time
 * is shared out evenly among the ticks of the thread that ran.
 */
#include <string.h>

#include "replay/script/internal.h"

/* For a recording that was cut short before its second reading. */
#define GUESSED_RATE ((INT64_C(1) << RATE_BITS) / 3)
/* As in a live run, only a real step of the wall clock is passed on. */
#define SMALLEST_WALL_STEP_NS (100 * NS_PER_MS)

static int64_t rate_between(const struct clock_reading *from, const struct clock_reading *to)
{
    if (from == to)
        return GUESSED_RATE;
    unsigned __int128 scaled = (unsigned __int128)(to->monotonic_ns - from->monotonic_ns)
                               << RATE_BITS;
    return (int64_t)MIN(scaled / (to->cycles - from->cycles), INT64_MAX);
}

/* Readings come only with events that we apply, so one line serves for all of a host's run. */
static void choose_line(struct script *script, uint64_t cycles)
{
    const struct clock_reading *readings = script->plan->census->readings.items;
    size_t last = script->plan->census->readings.count - 1;
    while (script->reading < last && readings[script->reading + 1].cycles <= cycles)
        script->reading++;
    const struct clock_reading *now = &readings[script->reading];
    SCENE->line = (struct clock_line){ now->cycles, now->monotonic_ns,
                                       script->reading < last ? rate_between(now, now + 1)
                                                              : rate_between(readings, now) };
    int64_t *offset_ns = &script->control->wall_offset_ns;
    uint64_t step_ns = now->real_ns - now->monotonic_ns - (uint64_t)*offset_ns;
    if (MIN(step_ns, -step_ns) > SMALLEST_WALL_STEP_NS)
        *offset_ns = (int64_t)(now->real_ns - now->monotonic_ns);
}

/* Whether no thread runs in the stretch, since the one that ends it is waiting in the kernel. */
static bool is_idle(const struct replayer *replayer)
{
    return replayer->current->is_in_call || replayer->pending.kind == EVENT_EXIT;
}

void clock_pass_event(struct script *script)
{
    const struct replayer *replayer = script->replayer;
    if (!replayer->current)
        return;
    choose_line(script, replayer->clocks.timestamp);
    SCENE->event = replayer->pending_number;
    begin_stretch(SCENE, replayer->current->task.ticks, &replayer->pending);
    struct actor *actor = cast_find(script, replayer->current->id);
    uint64_t back_ns = is_idle(replayer) ? SCENE->stretch.end_ns : SCENE->stretch.from_ns;
    actor->absent_ns += back_ns - actor->seen_ns;
}

void clock_open(struct script *script)
{
    const struct script_plan *plan = script->plan;
    uint64_t start_ns = plan->census->readings.items[0].monotonic_ns;
    choose_line(script, 0);
    SCENE->stretch = (struct stretch){ .end_ns = start_ns };
    SCENE->clock_ns = start_ns;
    script->deadlines_ns = NEW_ARRAY(&script->arena, uint64_t, plan->timers.count);
    for (size_t i = 0; i < plan->timers.count; i++)
        script->deadlines_ns[i] = start_ns + plan->timers.items[i].interval_ns;
}

static size_t next_timer(const struct script *script)
{
    size_t next = 0;
    for (size_t i = 1; i < script->plan->timers.count; i++)
        if (script->deadlines_ns[i] < script->deadlines_ns[next])
            next = i;
    return next;
}

/* The last event before the deadline, as far as the block at hand shows. The pending one is. */
static uint64_t last_event_before(const struct script *script, uint64_t deadline_ns)
{
    size_t size;
    const uint8_t *bytes = log_rest_of_block(script->replayer->log, &size);
    uint64_t count = 0;
    struct item_header header;
    for (size_t at = 0; at < size; at += item_stored_size(header)) {
        uint64_t cycles;
        memcpy(&header, bytes + at, sizeof(header));
        if (header.type == ITEM_CLOCK)
            break;
        if (header.type != ITEM_EVENT)
            continue;
        memcpy(&cycles, bytes + at + sizeof(header) + offsetof(struct event, timestamp),
               sizeof(cycles));
        if (time_at_cycles(&SCENE->line, cycles) >= deadline_ns)
            break;
        count++;
    }
    return replay_event_count(script->replayer) + MAX(count, 1);
}

static uint64_t ticks_at_time(const struct stretch *stretch, uint64_t time_ns)
{
    uint64_t length_ns = stretch->to_ns - stretch->from_ns;
    if (time_ns <= stretch->from_ns)
        return stretch->from_ticks;
    if (time_ns >= stretch->to_ns)
        return AT_EVENT;
    return stretch->from_ticks +
           share_of(stretch_parts(stretch), time_ns - stretch->from_ns, length_ns);
}

static void fire_timer(struct script *script, size_t index)
{
    const struct replayer *replayer = script->replayer;
    const struct script_timer *timer = &script->plan->timers.items[index];
    const struct general_registers *registers = &replayer->current->task.registers.general;
    uint64_t time_ns = script->deadlines_ns[index];
    script->deadlines_ns[index] += timer->interval_ns;
    if (is_idle(replayer) && timer->needs_thread)
        return;
    struct script_firing firing = { .arguments = { 0, is_idle(replayer) ? 0 : registers->pc } };
    begin_firing(&firing, index, registers);
    /* The time that it has yet to wait is not yet to be taken off. */
    uint64_t early_ns = is_idle(replayer) ? SCENE->stretch.end_ns - time_ns : 0;
    SCENE->absent_ns -= early_ns;
    stage_fire(script, &firing, SCRIPT_TIMER, script_now(script), time_ns);
    SCENE->absent_ns += early_ns;
}

struct instant clock_fire_timers(struct script *script)
{
    const struct replayer *replayer = script->replayer;
    uint64_t applied = replay_event_count(replayer);
    while (script->plan->timers.count && script_goes_on(script)) {
        size_t next = next_timer(script);
        uint64_t deadline_ns = script->deadlines_ns[next];
        if (deadline_ns > SCENE->stretch.end_ns) {
            if (script->quiet_until <= applied)
                script->quiet_until = last_event_before(script, deadline_ns);
            return (struct instant){ script->quiet_until };
        }
        struct instant due = { applied, .ticks = ticks_at_time(&SCENE->stretch, deadline_ns) };
        if (!replay_has_reached(replayer, due))
            return due;
        fire_timer(script, next);
    }
    return THE_END;
}
