#include "replay/timeline/checkpoints.h"

#include <string.h>

#define INTERVAL_NS (100 * NS_PER_MS)
#define INTERVAL_IN_TAKINGS 25 /* the copying of pages that follows a fork costs more than it */
#define NEAR_NS 200000
#define PROCESS_LIMIT 512

size_t checkpoints_find(const struct checkpoints *all, struct instant instant, bool may_equal)
{
    size_t index = all->count - 1;
    while (index && instant_compare(all->items[index].instant, instant) >= may_equal)
        index--;
    return index;
}

void checkpoints_note_move(struct checkpoints *all, uint64_t elapsed_ns)
{
    struct instant now = replay_instant(all->replayer);
    all->since_ns += elapsed_ns;
    all->unmeasured_ns += elapsed_ns;
    for (; all->passed < all->count && instant_compare(all->items[all->passed].instant, now) <= 0;
         all->passed++)
        all->since_ns = 0;
}

bool checkpoints_are_due(const struct checkpoints *all, bool is_wanted)
{
    return all->since_ns >= (is_wanted ? MAX(NEAR_NS, all->taking_ns)
                                       : MAX(INTERVAL_NS, INTERVAL_IN_TAKINGS * all->taking_ns));
}

bool checkpoints_restore(struct checkpoints *all, size_t index, struct error *err)
{
    all->passed = index + 1;
    all->since_ns = 0;
    return snapshot_restore(all->replayer, all->items[index].snapshot, err);
}

static void drop(struct checkpoints *all, size_t index)
{
    snapshot_free(all->replayer, all->items[index].snapshot);
    memmove(all->items + index, all->items + index + 1,
            (--all->count - index) * sizeof(all->items[0]));
    all->passed -= index < all->passed;
}

/* The one at `newest` goes last. */
static size_t least_useful(const struct checkpoints *all, size_t newest)
{
    double now = (double)all->items[newest].clock_ns, least = 0;
    size_t found = newest;
    for (size_t i = 1; i < all->count; i++) {
        double before = (double)all->items[i - 1].clock_ns, at = (double)all->items[i].clock_ns;
        double after = i + 1 < all->count ? (double)all->items[i + 1].clock_ns : at + at - before;
        double use = (after - before) / (MAX(now - at, at - now) + NEAR_NS);
        if (i != newest && (found == newest || use < least)) {
            least = use;
            found = i;
        }
    }
    return found;
}

uint64_t checkpoints_bytes(struct checkpoints *all, bool is_exact)
{
    uint64_t start_ns = monotonic_ns(), sum = store_saved_bytes(all->replayer->store);
    for (struct checkpoint *each = all->items; each < all->items + all->count; each++) {
        if (is_exact)
            each->cost = snapshot_cost(each->snapshot, true);
        sum += each->cost.bytes;
    }
    if (is_exact) {
        all->measuring_ns = monotonic_ns() - start_ns;
        all->unmeasured_ns = 0;
    }
    return sum;
}

static bool hold_too_much(struct checkpoints *all, bool is_exact)
{
    return checkpoints_bytes(all, is_exact) > all->budget_bytes;
}

static bool are_too_many(const struct checkpoints *all)
{
    double processes = 0;
    for (size_t i = 0; i < all->count; i++)
        processes += all->items[i].cost.processes;
    return all->count > CHECKPOINT_LIMIT || (all->count > 2 && processes > PROCESS_LIMIT);
}

/* False if even the newest had to go. Each that goes leaves its shared pages to the others. */
static bool thin_out(struct checkpoints *all, bool measures)
{
    while (all->count > 1 && (are_too_many(all) || (measures && hold_too_much(all, true)))) {
        size_t newest = all->passed - 1, index = least_useful(all, newest);
        drop(all, index);
        if (index == newest)
            return false;
    }
    return true;
}

void checkpoints_trim(struct checkpoints *all)
{
    /* Costs are upper bounds until first measured. Then measure no longer than we replay. */
    if (all->measuring_ns && all->unmeasured_ns >= all->measuring_ns)
        thin_out(all, true);
}

static uint64_t clock_now(const struct checkpoints *all)
{
    if (!all->count)
        return 0;
    uint64_t before = all->items[all->passed - 1].clock_ns, now = before + all->since_ns;
    if (all->passed < all->count && now >= all->items[all->passed].clock_ns)
        return (before + all->items[all->passed].clock_ns) / 2;
    return now;
}

bool checkpoints_take(struct checkpoints *all, struct error *err)
{
    struct instant now = replay_instant(all->replayer);
    if (all->count && !instant_compare(all->items[all->passed - 1].instant, now))
        return true;
    uint64_t start_ns = monotonic_ns();
    struct checkpoint taken = { now, clock_now(all), snapshot_take(all->replayer, err) };
    uint64_t taking_ns = monotonic_ns() - start_ns;
    all->since_ns = 0;
    if (taken.snapshot) {
        taken.cost = snapshot_cost(taken.snapshot, false);
        memmove(all->items + all->passed + 1, all->items + all->passed,
                (all->count++ - all->passed) * sizeof(taken));
        all->items[all->passed++] = taken;
    }
    /* One that was preempted says little of the next. One that was wasted puts the next off. */
    if (taken.snapshot && thin_out(all, hold_too_much(all, false)))
        all->taking_ns = MIN(taking_ns, 2 * all->taking_ns + NEAR_NS);
    else
        all->taking_ns = MIN(2 * MAX(all->taking_ns, taking_ns), NS_PER_S);
    return all->count > 0;
}

void checkpoints_free(struct checkpoints *all)
{
    while (all->count)
        drop(all, all->count - 1);
}
