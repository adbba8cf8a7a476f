/* From a probe and its clauses to rows and uprobes. */
#include <string.h>

#include "trace/user/user.h"

struct placed_probe {
    const struct user_probe *probe;
    uint8_t *runs; /* by enabling */
    VEC(uint32_t) rows;
    bool is_done;
};

struct placer {
    struct user_run *user;
    struct arena scratch;
    struct table events; /* by file, pid and kind */
    size_t skipped_count;
    struct error first_skipped;
};

static enum user_firing which_firing(const struct user_probe *probe)
{
    return probe->kind == USER_PACKET_SITE ? FIRING_IN_PACKET_PATH : FIRING_IN_PROCESS;
}

static const struct firing *firing_of(const struct user_run *user, const struct user_probe *probe)
{
    const struct planned_firing *planned = user->firings[which_firing(probe)];
    return planned ? &planned->firing : NULL;
}

static struct placed_probe *placed(const struct user_run *user, const struct user_probe *probe)
{
    return table_get(&user->placed, (const void *)&probe, sizeof(const void *));
}

bool is_placed(const struct user_run *user, const struct user_probe *probe)
{
    return placed(user, probe);
}

static const char *label_of(struct arena *arena, const struct user_probe *probe)
{
    const char *const *parts = probe->provided.probe.parts;
    return arena_printf(arena, "%s:%s:%s:%s", parts[0], parts[1], parts[2], parts[3]);
}

static struct probe_needs needs_of(const struct user_run *user, const struct placed_probe *one)
{
    const struct firing *firing = firing_of(user, one->probe);
    const struct probe_needs *each = user->needs[which_firing(one->probe)].items;
    struct probe_needs needs = { .sees_place = user->has_offset_probes };
    for (size_t i = 0; i < firing->enablings.count; i++) {
        if (one->runs[i]) {
            needs.used_arguments |= each[i].used_arguments;
            needs.sees_place |= each[i].sees_place;
        }
    }
    return needs;
}

static struct event *event_for(struct placer *placer, const struct user_probe *probe,
                               bool hooks_return)
{
    struct user_run *user = placer->user;
    uint64_t key[] = { (uintptr_t)probe->file, (uint64_t)probe->pid, hooks_return };
    struct table_entry *entry = table_slot(&placer->scratch, &placer->events, key, sizeof(key));
    if (!entry->value) {
        struct event event = { hooks_return ? EVENT_URETPROBE : EVENT_UPROBE,
                               probe->file->elf->path, .is_multi = user->has_multi_links,
                               .file_fd = probe->file->elf->fd, .pid = probe->pid };
        entry->value = arena_copy(&user->arena, &event, sizeof(event));
        VEC_PUSH(&user->arena, &user->events, entry->value);
    }
    return entry->value;
}

static bool add_uprobe(struct placer *placer, const struct user_probe *probe,
                       const struct probe_point *point, uint32_t row, struct error *err)
{
    struct user_run *user = placer->user;
    const struct elf_file *elf = probe->file->elf;
    struct place place = { label_of(&user->arena, probe), .cookie = row,
                           .is_optional = !probe->provided.is_named };
    if (!elf_file_offset_of(elf, point->address, &place.file_offset))
        return fail(err, NOWHERE, 0, "its address is not in the file");
    if (point->semaphore && (!elf_file_offset_of(elf, point->semaphore, &place.semaphore_offset) ||
                             place.semaphore_offset % sizeof(uint16_t)))
        return fail(err, NOWHERE, 0, "its semaphore is not among the file's initialised data");
    struct event *event = event_for(placer, probe, point->hooks_return);
    VEC_PUSH(&user->arena, &event->places, place);
    return true;
}

static bool place_one(struct placer *placer, struct placed_probe *one, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct user_run *user = placer->user;
    const struct user_probe *probe = one->probe;
    struct clause_set clauses = { one->runs, firing_of(user, probe)->enablings.count };
    /* One uprobe serves both, so that their clauses run in order and share this-> variables. */
    const struct placed_probe *general = placed(user, general_twin(user->probes, probe));
    for (size_t i = 0; general && i < clauses.count; i++)
        one->runs[i] |= general->runs[i];

    probe_points points;
    if (!find_points(probe, needs_of(user, one), &arena, &points, err))
        return false;
    for (size_t i = 0; i < points.count; i++) {
        uint32_t row = rows_add(&user->rows, probe, &points.items[i], clauses);
        if (!row)
            return fail(err, NOWHERE, 0, "there is no room left for late probes; raise latesize");
        VEC_PUSH(&user->arena, &one->rows, row);
        if (probe->kind == USER_PACKET_SITE) {
            VEC_PUSH(&user->arena, &user->packet_placements,
                     (struct packet_placement){ probe, row });
        } else if (!general || i >= general->rows.count) {
            if (!add_uprobe(placer, probe, &points.items[i], row, err))
                return false;
        } else if (!rows_chain(&user->rows, general->rows.items[i], row)) {
            return fail(err, NOWHERE, 0, "a wildcard and more than %d processes name it",
                        MOST_CHAINED_ROWS);
        }
    }
    return true;
}

typedef VEC(struct placed_probe *) placed_list;

static placed_list gather(struct placer *placer, const placement_requests *requests)
{
    struct user_run *user = placer->user;
    placed_list fresh = { 0 };
    VEC_EACH (request, requests) {
        const struct firing *firing = firing_of(user, request->probe);
        struct placed_probe *one = placed(user, request->probe);
        if (!firing || (one && one->is_done))
            continue;
        if (!one) {
            one = NEW(&user->arena, struct placed_probe);
            one->probe = request->probe;
            one->runs = NEW_ARRAY(&user->arena, uint8_t, firing->enablings.count);
            table_slot(&user->arena, &user->placed, (const void *)&request->probe,
                       sizeof(const void *))
                ->value = one;
            VEC_PUSH(&placer->scratch, &fresh, one);
        }
        for (size_t i = 0; i < firing->enablings.count; i++)
            one->runs[i] |= firing->enablings.items[i].clause == request->clause;
    }
    return fresh;
}

static bool place_in_order(struct placer *placer, const placed_list *fresh, struct error *err)
{
    for (unsigned turn = 0; turn < 2 * USER_KIND_COUNT; turn++) {
        VEC_EACH (one, fresh) {
            const struct user_probe *probe = (*one)->probe;
            struct error reason;
            if (2 * probe->kind + (probe->pid != EVERY_PROCESS) != turn)
                continue;
            (*one)->is_done = true;
            if (place_one(placer, *one, &reason))
                continue;
            error_wrap(&reason, "%s", label_of(&placer->scratch, probe));
            if (err && probe->provided.is_named)
                return fail(err, NOWHERE, 0, "cannot probe %s", reason.text);
            if (!placer->skipped_count++)
                placer->first_skipped = reason;
        }
    }
    return true;
}

bool place_probes(struct user_run *user, const placement_requests *requests, struct error *err)
{
    struct placer placer = { user };
    placed_list fresh = gather(&placer, requests);
    bool succeeded = place_in_order(&placer, &fresh, err);
    if (succeeded && placer.skipped_count)
        warn_at(user->run->request->warner, NOWHERE, "skipped %zu probe%s; the first: %s",
                placer.skipped_count, placer.skipped_count == 1 ? "" : "s",
                placer.first_skipped.text);
    arena_free(&placer.scratch);
    return succeeded;
}

bool attach_placed(struct user_run *user, struct attachments *set, struct error *err)
{
    bool succeeded = true;
    VEC_EACH (event, &user->events)
        succeeded = succeeded &&
                    attachments_add(set, *event, user->firings[FIRING_IN_PROCESS]->program_fd, err);
    VEC_EACH (one, &user->packet_placements) {
        int program_fd = user->firings[FIRING_IN_PACKET_PATH]->program_fd;
        if (succeeded && program_fd < 0)
            *err = *user->firings[FIRING_IN_PACKET_PATH]->refusal;
        succeeded = succeeded && program_fd >= 0 &&
                    packet_site_enable(one->probe->packet_sites, one->probe->packet_site, one->row,
                                       program_fd, err);
    }
    user->events.count = user->packet_placements.count = 0;
    return succeeded;
}
