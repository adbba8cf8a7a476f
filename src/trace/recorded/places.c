/* From pid and USDT probes to rows, and the instructions of the recording's files that fire them.
 */
#include <string.h>

#include "trace/recorded/recorded.h"
#include "trace/user/user.h"

struct wanted_probe {
    const struct user_probe *probe;
    uint8_t *runs; /* by enabling */
    VEC(uint32_t) rows;
};

struct hook_planner {
    struct recorded_run *recorded;
    struct firing *firing;
    struct table by_probe;
    VEC(struct wanted_probe *) wanted;
    size_t skipped_count;
    struct error first_skipped;
    struct table silent_providers;
};

static struct wanted_probe *find_wanted(const struct hook_planner *planner,
                                        const struct user_probe *probe)
{
    return table_get(&planner->by_probe, (const void *)&probe, sizeof(const void *));
}

static void add_firing(struct hook_planner *planner)
{
    static const struct site site = {
        .event = { EVENT_UPROBE, "probes in the recorded code" },
        .access = { EVENT_IN_PROCESS,
                    .arguments = { { SOURCE_FIELD_ADDRESS },
                                   { SOURCE_CONTEXT,
                                     offsetof(struct script_firing, arguments[ARGUMENT_WEIGHT]) } },
                    .selector = { SOURCE_COOKIE }, .has_weight = true },
        .source = SCRIPT_HOOK,
    };
    struct run *run = &planner->recorded->run;
    struct planned_firing *planned = NEW(run->arena, struct planned_firing);
    *planned = (struct planned_firing){ &site, { FIRING_PROBES, site.access }, -1 };
    VEC_PUSH(run->arena, &run->firings, planned);
    planner->firing = &planned->firing;
}

static void enable_clause(struct hook_planner *planner, const struct clause *clause)
{
    struct run *run = &planner->recorded->run;
    bool is_enabled = false;
    VEC_EACH (each, &clause->probes) {
        const struct user_probe *probe = as_user_probe(*each);
        if (!probe)
            continue;
        if (!planner->firing)
            add_firing(planner);
        if (!is_enabled)
            VEC_PUSH(run->arena, &planner->firing->enablings, (struct enabling){ clause });
        is_enabled = true;
        struct wanted_probe *wanted = find_wanted(planner, probe);
        if (!wanted) {
            wanted = NEW(run->arena, struct wanted_probe);
            wanted->probe = probe;
            wanted->runs = NEW_ARRAY(run->arena, uint8_t, run->program->clauses.count);
            table_slot(run->arena, &planner->by_probe, (const void *)&probe, sizeof(const void *))
                ->value = wanted;
            VEC_PUSH(run->arena, &planner->wanted, wanted);
        }
        wanted->runs[planner->firing->enablings.count - 1] = true;
    }
}

static bool is_same_for_every_firing(const struct expr *key)
{
    if (key->kind == EXPR_CONVERT)
        return is_same_for_every_firing(key->operands[0]) &&
               (key->type->kind != TYPE_STRING || key->operands[0]->type->kind == TYPE_STRING);
    return key->kind == EXPR_INTEGER || key->kind == EXPR_STRING ||
           (key->kind == EXPR_BUILTIN && key->builtin >= BUILTIN_ID &&
            key->builtin <= BUILTIN_PROBENAME);
}

static bool only_counts(const struct clause *clause)
{
    bool counts = !clause->predicate && !clause->has_default_action;
    for (size_t i = 0; counts && i < clause->body->operand_count; i++) {
        const struct expr *statement = clause->body->operands[i];
        counts = statement->kind == EXPR_AGGREGATE && statement->aggregation->function == AGG_COUNT;
        for (size_t key = 0; counts && key < statement->operand_count; key++)
            counts = is_same_for_every_firing(statement->operands[key]);
    }
    return counts;
}

/* An is-enabled test reads the semaphore by a distance that ends its instruction, or nearly. */
static bool is_tested(const struct elf_file *elf, uint64_t semaphore)
{
    AUTO_ARENA struct arena arena = { 0 };
    VEC_EACH (segment, &elf->segments) {
        const uint8_t *code = segment->type == PT_LOAD && segment->flags & PF_X
                                  ? elf_file_read(elf, &arena, segment->address, segment->file_size)
                                  : NULL;
        for (uint64_t at = 1; code && at + sizeof(int32_t) <= segment->file_size; at++) {
            int32_t distance;
            memcpy(&distance, code + at, sizeof(distance));
            uint64_t end = segment->address + at + sizeof(distance);
            bool is_relative = (code[at - 1] & 0xc7) == 5;
            if (is_relative && semaphore - (end + (uint64_t)distance) <= sizeof(uint16_t))
                return true;
        }
    }
    return false;
}

static void warn_if_off(struct hook_planner *planner, const struct user_probe *probe)
{
    struct run *run = &planner->recorded->run;
    const struct usdt_site *note = probe->kind == USER_STATIC ? probe->notes.items[0] : NULL;
    uint64_t offset;
    if (!note || !note->semaphore || table_get_text(&planner->silent_providers, note->provider) ||
        !elf_file_offset_of(probe->file->elf, note->semaphore, &offset) ||
        census_has_raised(run->recording, probe->file->recorded, offset) ||
        !is_tested(probe->file->elf, note->semaphore))
        return;
    table_put_text(run->arena, &planner->silent_providers, note->provider, planner);
    warn_at(run->request->warner, NOWHERE,
            "%s has an is-enabled test, which was off in this run, so it may never fire; record "
            "with `unstir record --usdt %s`",
            probe_label(run->arena, probe), usdt_shown_name(run->arena, note->provider));
}

static bool place_probe(struct hook_planner *planner, struct wanted_probe *wanted,
                        struct error *err)
{
    struct recorded_run *recorded = planner->recorded;
    struct run *run = &recorded->run;
    const struct user_probe *probe = wanted->probe;
    const struct wanted_probe *general =
        find_wanted(planner, general_twin(catalog_user_probes(run->catalog), probe));
    struct clause_set clauses = { wanted->runs, planner->firing->enablings.count };
    struct probe_needs needs = { .sees_place = true };
    bool counts = probe->pid == run->recording->processes.items[0]->pid;
    for (size_t i = 0; i < clauses.count; i++) {
        const struct clause *clause = planner->firing->enablings.items[i].clause;
        /* One firing serves both, so that their clauses run in order and share this-> variables. */
        wanted->runs[i] |= general && general->runs[i];
        needs.used_arguments |= wanted->runs[i] ? clause_used_arguments(clause) : 0;
        counts = counts && (!wanted->runs[i] || only_counts(clause));
    }

    AUTO_ARENA struct arena arena = { 0 };
    probe_points points;
    if (!find_points(probe, needs, &arena, &points, err))
        return false;
    warn_if_off(planner, probe);
    VEC_EACH (point, &points) {
        struct script_place place = { probe->file->recorded->id,
                                      .row = rows_add(&recorded->rows, probe, point, clauses),
                                      .only_counts = counts && point->guard == ROW_ALWAYS };
        size_t index = wanted->rows.count;
        VEC_PUSH(run->arena, &wanted->rows, place.row);
        if (!elf_file_offset_of(probe->file->elf, point->address, &place.offset))
            return fail(err, NOWHERE, 0, "its address is not in the file");
        if (!general || index >= general->rows.count)
            VEC_PUSH(run->arena, &recorded->plan.places, place);
        else if (!rows_chain(&recorded->rows, general->rows.items[index], place.row))
            return fail(err, NOWHERE, 0, "a wildcard and more than %d processes name it",
                        MOST_CHAINED_ROWS);
    }
    return true;
}

static bool place_or_skip(struct hook_planner *planner, struct wanted_probe *wanted,
                          struct error *err)
{
    struct error reason;
    if (place_probe(planner, wanted, &reason))
        return true;
    error_wrap(&reason, "%s", probe_label(planner->recorded->run.arena, wanted->probe));
    if (!planner->skipped_count++)
        planner->first_skipped = reason;
    return !wanted->probe->provided.is_named ||
           fail(err, NOWHERE, 0, "cannot probe %s", reason.text);
}

bool plan_hooks(struct run *run, struct error *err)
{
    struct hook_planner planner = { (struct recorded_run *)run };
    VEC_EACH (clause, &run->program->clauses)
        enable_clause(&planner, *clause);
    /* In the order of firing at one instruction, and a probe for every process before its twins. */
    for (unsigned turn = 2 * (USER_ENTRY + 1); turn-- > 0;)
        VEC_EACH (wanted, &planner.wanted)
            if (2 * (*wanted)->probe->kind + ((*wanted)->probe->pid == EVERY_PROCESS) == turn &&
                !place_or_skip(&planner, *wanted, err))
                return false;
    if (planner.skipped_count)
        warn_at(run->request->warner, NOWHERE, "skipped %zu probe%s; the first: %s",
                planner.skipped_count, planner.skipped_count == 1 ? "" : "s",
                planner.first_skipped.text);
    run->rows_size = planner.firing ? rows_size(&planner.recorded->rows) : 0;
    VEC_EACH (planned, &run->firings)
        (*planned)->firing.event.is_native = true;
    return true;
}
