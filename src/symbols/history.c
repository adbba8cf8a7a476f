#include "symbols/history.h"

#include <errno.h>
#include <signal.h>

#include "base/file.h"

#define MOST_CHANGES 8192
#define MOST_ANCESTORS 16
#define DOUBT_INTERVAL_NS (100 * NS_PER_MS)
/* Of /proc/PID/stat, counted as proc(5) does. */
#define FIELD_COMMAND 2
#define FIELD_END_OF_CODE 27

struct change {
    uint64_t time_ns;
    struct region region;
    bool is_sighting; /* it was there by that time, and may have been for long */
};

static struct life **bucket_of(struct history *history, pid_t pid)
{
    return &history->buckets[(uint32_t)pid % HISTORY_BUCKETS];
}

static void free_life(struct life *life)
{
    free(life->changes);
    free(life->regions.items);
    free(life);
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < HISTORY_BUCKETS; i++)
        for (struct life *life = history->buckets[i], *next; life; life = next) {
            next = life->next;
            free_life(life);
        }
    arena_free(&history->views.arena);
    modules_free(&history->modules);
}

static struct life *find_life(struct history *history, pid_t pid, uint64_t time_ns)
{
    struct life *life = *bucket_of(history, pid);
    while (life && (life->pid != pid || life->start_ns > time_ns))
        life = life->next;
    return life;
}

static struct life *begin_life(struct history *history, pid_t pid, uint64_t start_ns)
{
    struct life *life = must_calloc(1, sizeof(*life)), **link = bucket_of(history, pid);
    *life = (struct life){ .pid = pid, .start_ns = start_ns };
    for (; *link && ((*link)->pid != pid || (*link)->start_ns > start_ns); link = &(*link)->next)
        life->is_over |= (*link)->pid == pid;
    if (*link)
        (*link)->is_over = true;
    life->next = *link;
    return *link = life;
}

struct life *history_life(struct history *history, pid_t pid, uint64_t time_ns)
{
    struct life *life = find_life(history, pid, time_ns);
    return life ? life : begin_life(history, pid, 0);
}

static struct regions regions_at(const struct life *life, uint64_t time_ns)
{
    struct regions regions = { 0 };
    const struct change *end = life->changes ? life->changes + life->change_count : NULL;
    for (const struct change *change = life->changes; change != end; change++)
        if (change->time_ns <= time_ns)
            regions_add(&regions, change->region);
    for (const struct change *change = life->changes; change != end; change++)
        if (change->is_sighting && !regions_overlap(&regions, &change->region))
            regions_add(&regions, change->region);
    return regions;
}

/* Keeps only the outcome of the older half of the changes. */
static void shorten(struct life *life)
{
    size_t half = life->change_count / 2;
    struct regions outcome = { 0 };
    for (size_t i = 0; i < half; i++)
        regions_add(&outcome, life->changes[i].region);
    if (outcome.count < half) {
        for (size_t i = 0; i < outcome.count; i++)
            life->changes[i] = (struct change){ 0, outcome.items[i] };
        memmove(life->changes + outcome.count, life->changes + half,
                (life->change_count - half) * sizeof(struct change));
        life->change_count -= half - outcome.count;
    }
    free(outcome.items);
}

static bool add_change(struct life *life, struct change change)
{
    if (!regions_add(&life->regions, change.region))
        return false;
    if (life->change_count == life->change_capacity) {
        if (life->change_count >= MOST_CHANGES)
            shorten(life);
        life->change_capacity = MAX(2 * life->change_count, 16);
        life->changes = must_realloc(life->changes, life->change_capacity * sizeof(change));
    }
    life->changes[life->change_count++] = change;
    life->changed_ns = MAX(life->changed_ns, change.time_ns);
    life->view = NULL;
    return true;
}

static void inherit(struct life *child, const struct life *parent)
{
    struct regions regions = regions_at(parent, child->start_ns);
    VEC_EACH (region, &regions)
        if (!regions_overlap(&child->regions, region))
            add_change(child, (struct change){ 0, *region });
    free(regions.items);
    child->is_complete = parent->is_complete;
}

static void doubt_everything(struct history *history)
{
    for (size_t i = 0; i < HISTORY_BUCKETS; i++)
        for (struct life *life = history->buckets[i]; life; life = life->next)
            life->is_complete = false;
}

static bool is_followed(struct history *history, pid_t pid)
{
    return history->follows_everyone || find_life(history, pid, HISTORY_NOW);
}

struct life *history_take(struct history *history, const struct process_event *event)
{
    if (event->kind == PROCESS_EVENTS_LOST)
        doubt_everything(history);
    bool has_followed_parent = event->parent > 0 && is_followed(history, event->parent);
    if (event->kind >= PROCESS_ENDED || !(has_followed_parent || is_followed(history, event->pid)))
        return NULL;
    if (event->kind == PROCESS_MAPPED) {
        struct life *life = history_life(history, event->pid, event->time_ns);
        struct region region = modules_region(&history->modules, &event->mapping);
        return add_change(life, (struct change){ event->time_ns, region }) ? life : NULL;
    }
    const struct life *former = find_life(history, event->pid, event->time_ns);
    struct life *life = begin_life(history, event->pid, event->time_ns);
    if (event->kind == PROCESS_EXECUTED) {
        life->is_complete = true;
        life->is_target = former && former->is_target;
    } else if (has_followed_parent) {
        life->parent = event->parent;
        inherit(life, history_life(history, event->parent, event->time_ns));
    }
    return life;
}

uint64_t history_stamp(pid_t pid)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents stat;
    struct error ignored;
    const char *path = arena_printf(&arena, "/proc/%d/stat", maps_living_thread(pid));
    if (!file_read(&arena, path, 4 * KIB, &stat, &ignored))
        return 0;
    char *field = strrchr(stat.bytes, ')');
    for (int i = FIELD_COMMAND; field && i < FIELD_END_OF_CODE; i++)
        field = strchr(field + 1, ' ');
    uint64_t end_of_code = field ? strtoull(field, &field, 10) : 0;
    return field ? program_stamp(end_of_code, strtoull(field, NULL, 10)) : 0;
}

static void read_proc(struct history *history, struct life *life, uint64_t stamp)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct mappings mappings;
    struct error ignored;
    life->read_ns = monotonic_ns();
    if (life->is_over || !maps_read(&arena, life->pid, &mappings, &ignored) || !mappings.count ||
        (stamp && stamp != history_stamp(life->pid)))
        return;
    uint64_t now_ns = life->read_ns - (uint64_t)history->clock_offset_ns;
    VEC_EACH (mapping, &mappings)
        if (mapping->is_executable && mapping->start < NO_REGION)
            add_change(life,
                       (struct change){ now_ns, modules_region(&history->modules, mapping), true });
    life->is_complete = true;
}

/* A child that has gone had the code of its parent. */
static void complete(struct history *history, struct life *life, uint64_t stamp, int depth)
{
    if (!life->is_complete)
        read_proc(history, life, stamp);
    if (life->is_complete || !life->parent || depth == MOST_ANCESTORS)
        return;
    struct life *parent = history_life(history, life->parent, life->start_ns);
    complete(history, parent, stamp, depth + 1);
    inherit(life, parent);
}

void history_complete(struct history *history, struct life *life, uint64_t stamp, bool doubts)
{
    if (doubts && monotonic_ns() - life->read_ns > DOUBT_INTERVAL_NS)
        read_proc(history, life, stamp);
    complete(history, life, stamp, 0);
}

const struct view *history_view(struct history *history, struct life *life, uint64_t time_ns)
{
    bool is_present = time_ns >= life->changed_ns;
    if (is_present && life->view)
        return life->view;
    struct regions regions = regions_at(life, time_ns);
    VEC_EACH (region, &regions) {
        if (modules_open(&history->modules, region, life->pid))
            continue;
        if (!life->jit)
            life->jit = modules_add_jit(&history->modules, life->pid);
        region->module = life->jit;
        region->offset = region->start;
    }
    const struct view *view = views_intern(&history->views, &regions);
    free(regions.items);
    if (is_present)
        life->view = view;
    return view;
}

void history_sweep(struct history *history)
{
    for (size_t i = 0; i < HISTORY_BUCKETS; i++)
        for (struct life **link = &history->buckets[i], *life; (life = *link);) {
            if (life->was_found_dead && !(life->is_target && !life->is_over)) {
                *link = life->next;
                free_life(life);
                continue;
            }
            life->was_found_dead = life->is_over || (kill(life->pid, 0) != 0 && errno == ESRCH);
            link = &life->next;
        }
}
