/* From a probe and its clauses to rows, and to uprobes or the cookies of hooks. */
#include <string.h>

#include "trace/native/native.h"

struct placer {
    struct user_run *user;
    struct arena scratch;
    struct table events; /* by file, pid and kind */
    size_t skipped_count;
    struct error first_skipped;
};

static struct placed_probe *placed(const struct user_run *user, const struct user_probe *probe)
{
    return table_get(&user->placed, (const void *)&probe, sizeof(const void *));
}

bool is_placed(const struct user_run *user, const struct user_probe *probe)
{
    return placed(user, probe);
}

const char *probe_label(struct arena *arena, const struct user_probe *probe)
{
    const char *const *parts = probe->provided.probe.parts;
    return arena_printf(arena, "%s:%s:%s:%s", parts[0], parts[1], parts[2], parts[3]);
}

static void find_its_points(struct user_run *user, struct placed_probe *one, bool must_be_exact)
{
    struct probe_needs needs = { .sees_place = must_be_exact || user->has_offset_probes };
    struct error err;
    if (one->has_points)
        return;
    for (size_t i = 0; i < user->run->program->clauses.count; i++) {
        if (one->runs[i]) {
            needs.used_arguments |= user->needs[i].used_arguments;
            needs.sees_place |= user->needs[i].sees_place;
        }
    }
    one->has_points = true;
    one->failure = NULL;
    if (find_points(one->probe, needs, &user->arena, &one->points, &err))
        return;
    one->failure = arena_strdup(&user->arena, err.text);
    one->points.count = 0;
}

void find_exact_points(struct user_run *user, struct placed_probe *one)
{
    find_its_points(user, one, true);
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
    struct place place = { probe_label(&user->arena, probe), .cookie = row,
                           .is_optional = !probe->provided.is_named };
    if (!check_uprobe_place(user->run->native, probe, point->address, err))
        return false;
    if (!elf_file_offset_of(elf, point->address, &place.file_offset))
        return fail(err, NOWHERE, 0, "its address is not in the file");
    if (point->semaphore && (!elf_file_offset_of(elf, point->semaphore, &place.semaphore_offset) ||
                             place.semaphore_offset % sizeof(uint16_t)))
        return fail(err, NOWHERE, 0, "its semaphore is not among the file's initialised data");
    struct event *event = event_for(placer, probe, point->hooks_return);
    VEC_PUSH(&user->arena, &event->places, place);
    return true;
}

static bool refuse_uprobe(const struct run *run, const struct placed_probe *one, struct error *err)
{
    if (!run->is_privileged)
        return fail(err, NOWHERE, 0, "%s, and a uprobe needs " PRIVILEGE, one->reason);
    if (run->options->inprocess == INPROCESS_ON)
        return fail(err, NOWHERE, 0, "%s, and inprocess=on forbids a uprobe", one->reason);
    return fail(err, NOWHERE, 0, "%s, but it shares variables with probes inside the process",
                one->reason);
}

static struct clause_set clauses_in(struct arena *arena, const struct firing *firing,
                                    const struct placed_probe *one)
{
    uint8_t *runs = NEW_ARRAY(arena, uint8_t, firing->enablings.count);
    for (size_t i = 0; i < firing->enablings.count; i++)
        runs[i] = one->runs[firing->enablings.items[i].clause->index];
    return (struct clause_set){ runs, firing->enablings.count };
}

static bool use_row(struct placer *placer, const struct placed_probe *one, size_t index,
                    struct error *err)
{
    struct user_run *user = placer->user;
    const struct user_probe *probe = one->probe;
    const struct probe_point *point = &one->points.items[index];
    const struct placed_probe *general = placed(user, general_twin(user->probes, probe));
    uint32_t row = one->rows.items[index];
    struct hook *hook = hook_at_point(one, index);
    if (hook)
        hook->cookie = row + (point->guard == ROW_IF_OUTSIDE ? COOKIE_HAS_GUARD : 0);
    else if (probe->kind == USER_PACKET_SITE)
        VEC_PUSH(&user->arena, &user->packet_placements, (struct packet_placement){ probe, row });
    else if (!general || index >= general->rows.count)
        return add_uprobe(placer, probe, point, row, err);
    else if (!rows_chain(&user->rows, general->rows.items[index], row))
        return fail(err, NOWHERE, 0, "a wildcard and more than %d processes name it",
                    MOST_CHAINED_ROWS);
    return true;
}

static bool place_one(struct placer *placer, struct placed_probe *one, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct user_run *user = placer->user;
    enum user_firing which = one->residence ? FIRING_INSIDE : FIRING_BY_UPROBE;
    if (one->probe->kind == USER_PACKET_SITE)
        which = FIRING_IN_PACKET_PATH;
    if (which == FIRING_BY_UPROBE && !one->may_have_uprobe)
        return refuse_uprobe(user->run, one, err);
    if (!user->firings[which])
        return true;
    find_its_points(user, one, false);
    if (one->failure)
        return fail(err, NOWHERE, 0, "%s", one->failure);

    for (size_t i = 0; i < one->points.count; i++) {
        bool is_inside = hook_at_point(one, i);
        const struct planned_firing *planned =
            user->firings[one->residence && !is_inside ? FIRING_BY_UPROBE : which];
        uint32_t row = rows_add(is_inside ? &one->residence->rows : &user->rows, one->probe,
                                &one->points.items[i], clauses_in(&arena, &planned->firing, one));
        if (!row)
            return fail(err, NOWHERE, 0, "there is no room left for late probes; raise latesize");
        VEC_PUSH(&user->arena, &one->rows, row);
        if (!use_row(placer, one, i, err))
            return false;
    }
    return true;
}

placed_list gather_probes(struct user_run *user, const placement_requests *requests)
{
    size_t clause_count = user->run->program->clauses.count;
    placed_list fresh = { 0 };
    VEC_EACH (request, requests) {
        struct placed_probe *one = placed(user, request->probe);
        if (!one) {
            one = NEW(&user->arena, struct placed_probe);
            one->probe = request->probe;
            one->runs = NEW_ARRAY(&user->arena, uint8_t, clause_count);
            table_slot(&user->arena, &user->placed, (const void *)&request->probe,
                       sizeof(const void *))
                ->value = one;
            VEC_PUSH(&user->arena, &fresh, one);
            VEC_PUSH(&user->arena, &user->all_placed, one);
        }
        one->runs[request->clause->index] |= !one->is_done;
    }
    /* One uprobe serves both, so that their clauses run in order and share this-> variables. */
    VEC_EACH (one, &fresh) {
        const struct placed_probe *general =
            placed(user, general_twin(user->probes, (*one)->probe));
        for (size_t i = 0; general && i < clause_count; i++)
            (*one)->runs[i] |= general->runs[i];
    }
    if (fresh.count || !user->run->native->is_settled)
        choose_ways(user->run->native, &fresh);
    return fresh;
}

static bool place_in_order(struct placer *placer, const placed_list *fresh, struct error *err)
{
    for (unsigned turn = 0; turn < 2 * USER_KIND_COUNT; turn++) {
        VEC_EACH (each, fresh) {
            struct placed_probe *one = *each;
            const struct user_probe *probe = one->probe;
            struct error reason;
            if (2 * probe->kind + (probe->pid != EVERY_PROCESS) != turn)
                continue;
            one->is_done = true;
            if (place_one(placer, one, &reason))
                continue;
            one->is_skipped = true;
            one->failure = arena_strdup(&placer->user->arena, reason.text);
            error_wrap(&reason, "%s", probe_label(&placer->scratch, probe));
            bool concerns_all = one->reason && !one->may_have_uprobe && !one->is_site_unfit;
            if (err && (probe->provided.is_named || concerns_all))
                return fail(err, NOWHERE, 0, "cannot probe %s", reason.text);
            if (!placer->skipped_count++)
                placer->first_skipped = reason;
        }
    }
    return true;
}

bool place_probes(struct user_run *user, const placed_list *probes, struct error *err)
{
    struct placer placer = { user };
    bool succeeded = place_in_order(&placer, probes, err);
    if (succeeded && placer.skipped_count)
        warn_at(user->run->request->warner, NOWHERE, "skipped %zu probe%s; the first: %s",
                placer.skipped_count, placer.skipped_count == 1 ? "" : "s",
                placer.first_skipped.text);
    arena_free(&placer.scratch);
    return succeeded;
}

static bool replace_hooks(struct placer *placer, const struct placed_probe *one)
{
    struct user_run *user = placer->user;
    const struct planned_firing *planned = user->firings[FIRING_BY_UPROBE];
    struct error ignored;
    if (!planned || !one->may_have_uprobe)
        return false;
    struct clause_set clauses = clauses_in(&placer->scratch, &planned->firing, one);
    for (size_t i = 0; i < one->points.count; i++) {
        if (!hook_at_point(one, i))
            continue;
        uint32_t row = rows_add(&user->rows, one->probe, &one->points.items[i], clauses);
        if (!row || !add_uprobe(placer, one->probe, &one->points.items[i], row, &ignored))
            return false;
    }
    return true;
}

size_t place_by_uprobes(struct user_run *user, const struct residence *residence)
{
    struct placer placer = { user };
    for (unsigned kind = 0; kind < USER_KIND_COUNT; kind++)
        VEC_EACH (one, &user->all_placed)
            if ((*one)->residence == residence && !(*one)->is_skipped &&
                (*one)->probe->kind == kind)
                placer.skipped_count += !replace_hooks(&placer, *one);
    arena_free(&placer.scratch);
    return placer.skipped_count;
}

bool attach_placed(struct user_run *user, struct attachments *set, struct error *err)
{
    bool succeeded = true;
    VEC_EACH (event, &user->events)
        succeeded = succeeded &&
                    attachments_add(set, *event, user->firings[FIRING_BY_UPROBE]->program_fd, err);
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
