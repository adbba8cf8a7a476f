/* From BEGIN to END: lets the probes fire, and keeps the consumer going until something stops them.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <time.h>

#include "inject/station.h"
#include "kernel/facts.h"
#include "kernel/machine.h"
#include "kernel/objects.h"
#include "trace/run.h"

/* Probes ring the doorbell when it matters, so this sets only how soon a stray line appears. */
#define USUAL_POLL_NS (50 * NS_PER_MS)
#define MISS_CHECK_NS NS_PER_S
#define SMALLEST_CLOCK_STEP_NS (100 * NS_PER_MS)

enum {
    WAIT_SIGNALS,
    WAIT_DOORBELL,
    WAIT_NATIVE_DOORBELL,
    WAIT_FIRST_CHILD
};

struct follower {
    struct run *run;
    struct consumer *consumer;
    struct pollfd *waits;
    uint64_t misses_checked_ns;
    bool has_begun; /* BEGIN did not call exit() */
};

static void notify(const struct run *run, const char *text)
{
    run->request->notifier.notify(run->request->notifier.context, text);
}

void report_matches(const struct run *run)
{
    for (size_t i = 0; i < run->request->sources.count; i++) {
        const struct source *source = &run->request->sources.items[i];
        size_t count = run->match_counts[i];
        const char *name =
            source->is_file ? source->name
                            : arena_strndup(run->arena, source->text, strcspn(source->text, "{/;"));
        notify(run, arena_printf(run->arena, "%s '%s' matched %zu probe%s",
                                 source->is_file ? "script" : "description", name, count,
                                 count == 1 ? "" : "s"));
    }
}

static const struct probe *probe_by_id(void *context, uint32_t id)
{
    return catalog_probe(((struct run *)context)->catalog, id);
}

static struct symbol_name name_address(void *context, bool is_user, uint64_t owner,
                                       uint64_t address)
{
    if (is_user)
        return user_stacks_name(((struct run *)context)->user_stacks, owner, address);
    const struct kernel_symbol *symbol = kallsyms_find(((struct run *)context)->kallsyms, address);
    if (!symbol)
        return (struct symbol_name){ 0 };
    return (struct symbol_name){ symbol->module, symbol->name, address - symbol->address };
}

static void set_wall_clock(const struct run *run)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t offset_ns =
        wall.tv_sec * (int64_t)NS_PER_S + wall.tv_nsec - (int64_t)probe_clock_ns(&run->memory);
    /* Only a real step is passed on: the jitter of measuring would make the clock run backwards. */
    if ((uint64_t)llabs(offset_ns - run->memory.control->wall_offset_ns) > SMALLEST_CLOCK_STEP_NS)
        run->memory.control->wall_offset_ns = offset_ns;
}

static void tell_facts(const struct run *run, bool is_first_time)
{
    if (!run->image.facts_offset)
        return;
    int64_t *facts = (void *)((uint8_t *)run->memory.control + run->image.facts_offset);
    if (is_first_time)
        learn_lasting_facts(facts, run->target.cpu_count);
    refresh_changing_facts(facts);
}

static bool fire(const struct run *run, enum firing_role role, struct error *err)
{
    cpu_set_t former;
    bool is_pinned = run->options->cpu != OPTION_ANY_CPU;
    if (is_pinned && !pin_thread((int)run->options->cpu, &former, err))
        return false;
    VEC_EACH (each, &run->firings) {
        const struct planned_firing *planned = *each;
        if (planned->firing.role != role)
            continue;
        if (planned->station)
            station_fire(planned->station);
        else if (!run_program(planned->program_fd, NULL, err))
            return false;
    }
    if (is_pinned)
        sched_setaffinity(0, sizeof(former), &former);
    return true;
}

/* The kernel counts these for each program, not for each CPU, so they are put down to the first. */
static void count_misses(struct follower *follower)
{
    uint64_t misses = attachments_misses(follower->run->attachments);
    VEC_EACH (planned, &follower->run->firings)
        if (!(*planned)->firing.event.is_rare && (*planned)->program_fd >= 0)
            misses += program_misses((*planned)->program_fd);
    follower->run->memory.cpus[0].state->drops[DROP_RECURSION] = misses;
    follower->misses_checked_ns = monotonic_ns();
}

static bool is_stopped(const struct run *run)
{
    return __atomic_load_n(&run->memory.control->activity, __ATOMIC_ACQUIRE) == ACTIVITY_STOPPED;
}

/* Says whether the last of them has now ended. */
static bool reap_children(struct follower *follower)
{
    const struct run *run = follower->run;
    size_t running = 0;
    for (size_t i = 0; i < run->children.count; i++) {
        struct pollfd *wait = &follower->waits[WAIT_FIRST_CHILD + i];
        if (wait->revents && child_has_ended(run->children.items[i])) {
            notify(run, child_describe_end(run->children.items[i], run->arena));
            *wait = (struct pollfd){ .fd = -1 };
        }
        running += wait->fd >= 0;
    }
    return run->children.count && !running;
}

static bool consume_until_stopped(struct follower *follower, struct error *err)
{
    struct run *run = follower->run;
    while (!is_stopped(run)) {
        uint64_t wait_ns =
            run->options->switchrate_ns ? run->options->switchrate_ns : USUAL_POLL_NS;
        struct timespec timeout = { (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };
        if (ppoll(follower->waits, WAIT_FIRST_CHILD + run->children.count, &timeout, NULL) < 0 &&
            errno != EINTR)
            return fail(err, NOWHERE, errno, "cannot wait for probes");
        if (follower->waits[WAIT_SIGNALS].revents)
            return true;
        if (run->is_privileged)
            doorbell_answer(&run->doorbell);
        set_wall_clock(run);
        native_relay(run);
        tell_facts(run, false);
        if (monotonic_ns() - follower->misses_checked_ns > MISS_CHECK_NS)
            count_misses(follower);
        if (!consumer_poll(follower->consumer, err))
            return false;
        if (reap_children(follower))
            return true;
    }
    return true;
}

static bool trace_until_stopped(struct follower *follower, struct error *err)
{
    struct run *run = follower->run;
    set_wall_clock(run);
    tell_facts(run, true);
    if (!fire(run, FIRING_SETUP, err) || !latecomers_start(run, err) ||
        !fire(run, FIRING_BEGIN, err))
        return false;
    if (is_stopped(run)) {
        report_matches(run);
        return true;
    }
    native_relay(run);
    if (!native_carry_variables(run, true, err))
        return false;
    follower->has_begun = true;
    __atomic_store_n(&run->memory.control->activity, ACTIVITY_TRACING, __ATOMIC_SEQ_CST);
    native_set_activity(run, ACTIVITY_TRACING);
    if (!attachments_start(run->attachments, err))
        return false;
    /* Whoever waits for these lines, or for BEGIN's output, may count on the probes being live. */
    report_matches(run);
    if (!consumer_poll(follower->consumer, err))
        return false;
    VEC_EACH (child, &run->children)
        if (!child_release(*child, err))
            return false;
    return consume_until_stopped(follower, err);
}

static bool wind_up(struct follower *follower, struct error *err)
{
    struct run *run = follower->run;
    native_relay(run);
    __atomic_store_n(&run->memory.control->activity, ACTIVITY_STOPPED, __ATOMIC_SEQ_CST);
    native_set_activity(run, ACTIVITY_STOPPED);
    latecomers_stop(run);
    native_move_out(run, true);
    count_misses(follower);
    return attachments_stop(run->attachments, err) && consumer_drain(follower->consumer, err) &&
           (!follower->has_begun || native_carry_variables(run, false, err)) &&
           fire(run, FIRING_END, err) && consumer_drain(follower->consumer, err) &&
           consumer_finish(follower->consumer, err);
}

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

/* SIGPIPE is only blocked, so that a closed pipe is an error of writing like any other. */
void hold_stop_signals(void)
{
    sigset_t signals = stop_signals();
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

bool follow_probes(struct run *run, int *exit_status, struct error *err)
{
    sigset_t stoppers = stop_signals();
    AUTO_CLOSE int signals = signalfd(-1, &stoppers, SFD_CLOEXEC);
    hold_stop_signals();
    if (signals < 0)
        return fail(err, NOWHERE, errno, "cannot catch signals");
    struct consumer_host host = { run, probe_by_id, name_address, run->request->warner,
                                  .settle = user_stacks_settle };
    struct follower follower = {
        .run = run,
        .consumer = consumer_open(run->image.schema, &run->memory, run->options, &host,
                                  run->request->output_path, err),
        .waits = NEW_ARRAY(run->arena, struct pollfd, WAIT_FIRST_CHILD + run->children.count),
    };
    if (!follower.consumer)
        return false;
    follower.waits[WAIT_SIGNALS] = (struct pollfd){ signals, POLLIN };
    follower.waits[WAIT_DOORBELL] =
        (struct pollfd){ run->is_privileged ? run->map_fds[MAP_doorbell] : -1, POLLIN };
    follower.waits[WAIT_NATIVE_DOORBELL] = (struct pollfd){ native_doorbell(run), POLLIN };
    for (size_t i = 0; i < run->children.count; i++)
        follower.waits[WAIT_FIRST_CHILD + i] =
            (struct pollfd){ child_fd(run->children.items[i]), POLLIN };

    bool succeeded = trace_until_stopped(&follower, err) && wind_up(&follower, err);
    consumer_close(follower.consumer);
    *exit_status = (int)run->memory.control->exit_status;
    return succeeded;
}
