/* A script's run, from BEGIN to END, one move of the replay at a time. */
#include <inttypes.h>

#include "replay/script/internal.h"

#define POLL_INTERVAL_NS (50 * NS_PER_MS)

void script_consume(struct script *script)
{
    const struct script_client *client = &script->plan->client;
    script->is_consuming = true;
    hooks_settle_counts(script);
    script->is_consuming = false;
    SCENE->wants_consumer = false;
    if (!script->has_failed && !client->consume(client->context, script->err))
        script->has_failed = true;
    if (script->has_failed)
        script->control->activity = ACTIVITY_STOPPED;
}

bool script_goes_on(struct script *script)
{
    const struct script_client *client = &script->plan->client;
    uint64_t now_ns = monotonic_ns();
    if (now_ns - script->polled_ns >= POLL_INTERVAL_NS) {
        script->polled_ns = now_ns;
        if (client->is_interrupted(client->context))
            script->control->activity = ACTIVITY_STOPPED;
        script_consume(script);
    }
    return script->control->activity == ACTIVITY_TRACING && !script->has_failed;
}

struct scene_instant script_now(const struct script *script)
{
    const struct replayer *replayer = script->replayer;
    const struct replay_thread *thread = replayer->current;
    if (!thread)
        return at_event(replay_event_count(replayer));
    return (struct scene_instant){ replayer->pending_number, thread->task.ticks,
                                   thread->task.registers.general.pc };
}

static bool echo(struct replayer *replayer, int stream, const void *bytes, size_t size)
{
    struct script *script = replayer->hooks.context;
    script_consume(script);
    return script->plan->client.echo(script->plan->client.context, stream, bytes, size);
}

static bool set_up(struct script *script, int fd, struct error *err)
{
    const struct script_plan *plan = script->plan;
    struct replay_hooks hooks = { script, plan->client.echo ? echo : NULL, events_see_item,
                                  stage_take_signal };
    script->replayer = replay_open(fd, hooks, plan->reads_flags || plan->watches.count, err);
    if (!script->replayer || !stage_open(script, err) || !hooks_plant(script, err) ||
        !stage_share(script, err))
        return false;
    /* A host would replay these calls by itself, and it fires no proc probes. */
    script->replayer->shows_every_event =
        plan->life_probes &
        (1U << LIFE_SIGNAL_SEND | 1U << LIFE_SIGNAL_DISCARD | 1U << LIFE_SIGNAL_CLEAR);
    script->watchpoints = NEW_ARRAY(&script->arena, struct watchpoint *, plan->watches.count);
    cast_open(script);
    clock_open(script);
    VEC_EACH (thread, &script->replayer->threads)
        cast_add(script, *thread, NULL, SCENE->clock_ns);
    clock_pass_event(script);
    return true;
}

struct script *script_open(int fd, const struct script_plan *plan, struct error *err)
{
    struct script *script = must_calloc(1, sizeof(*script));
    script->plan = plan;
    script->err = err;
    if (set_up(script, fd, err))
        return script;
    script_close(script);
    return NULL;
}

void script_close(struct script *script)
{
    if (!script)
        return;
    for (size_t i = 0; i < script->actors.capacity; i++)
        if (script->actors.entries[i].value)
            cast_remove(script, script->actors.entries[i].value);
    replay_close(script->replayer);
    stage_close(script);
    arena_free(&script->arena);
    free(script);
}

const uint64_t *script_clock(const struct script *script)
{
    (void)script;
    return &SCENE->clock_ns;
}

static void fire_in_tracer(struct script *script, enum script_source source, uint64_t time_ns)
{
    struct script_firing firing = { 0 };
    begin_firing(&firing, 0, &(struct general_registers){ 0 });
    cast_present(script, NULL);
    stage_fire(script, &firing, source, script_now(script), time_ns);
}

static void follow_event(struct script *script, const struct replay_thread *thread)
{
    struct actor *actor = script->happening.actor;
    events_note_outcome(script, thread);
    /* The thread's clock must not yet allow for a wait that the next stretch may bring. */
    cast_present(script, actor);
    clock_pass_event(script);
    if (actor)
        events_fire_outcome(script, thread);
    watches_update(script);
}

static bool move(struct script *script)
{
    struct replayer *replayer = script->replayer;
    const struct replay_thread *thread = replayer->current;
    cast_present(script, cast_find(script, thread->id));
    events_fire_birth(script);
    struct instant goal = clock_fire_timers(script);
    if (script->control->activity != ACTIVITY_TRACING)
        return true;
    script->happening.is_seen = false;
    struct pace pace = FULL_SPEED;
    pace.merges_iterations = true;
    enum replay_stop stop = replay_advance(replayer, goal, pace, script->err);
    if (stop == REPLAY_FAILED)
        return false;
    if (script->happening.is_seen)
        follow_event(script, thread);
    else if (stop == REPLAY_WATCHPOINT)
        watches_fire_for_instruction(script);
    return true;
}

static void describe_ending(struct script *script, struct script_outcome *outcome)
{
    const struct replayer *replayer = script->replayer;
    uint64_t count = replay_event_count(replayer);
    *outcome = (struct script_outcome){ NULL, replayer->ending == ENDING_WHOLE, replayer->status };
    if (replayer->ending == ENDING_STOPPED)
        outcome->shortfall =
            arena_printf(&script->arena, "the recording was stopped after event %" PRIu64 ": %s",
                         count, replayer->reason);
    else if (replayer->ending == ENDING_CUT_SHORT)
        outcome->shortfall =
            arena_printf(&script->arena, "the recording is cut short after event %" PRIu64, count);
}

bool script_run(struct script *script, struct script_outcome *outcome, struct error *err)
{
    struct control *control = script->control;
    script->err = err;
    script->polled_ns = monotonic_ns();
    fire_in_tracer(script, SCRIPT_BEGIN, SCENE->clock_ns);
    if (control->activity == ACTIVITY_STARTING)
        control->activity = ACTIVITY_TRACING;
    script_consume(script);
    if (script->replayer->current) {
        watches_update(script);
        events_fire_start(script);
    }
    while (script->replayer->current && script_goes_on(script))
        script->has_failed |= !move(script);
    control->activity = ACTIVITY_STOPPED;
    script_consume(script);
    describe_ending(script, outcome);
    return !script->has_failed;
}

void script_finish(struct script *script)
{
    const struct replay_thread *thread = script->replayer->current;
    const struct stretch *stretch = &SCENE->stretch;
    /* After exit(), the host has run on to the end of its stride, which is no business of END's. */
    fire_in_tracer(script, SCRIPT_END, thread ? SCENE->clock_ns : stretch->end_ns);
}

const char *script_breakpoint(struct script *script)
{
    struct scene_instant at = SCENE->breakpoint;
    struct instant instant = { at.event - 1, 0, at.ticks, at.pc, at.count ? at.count : NO_COUNT };
    return SCENE->has_breakpoint ? instant_format(instant, script->breakpoint) : NULL;
}
