/* The code that the cache puts before an instruction with probes. */
#include "replay/script/internal.h"
#include "x86/emit.h"

static const struct hook_site *site_at(const struct script *script, uint64_t pc)
{
    const struct area *area = space_find(script->replayer->current->task.space, pc);
    if (!area || !area->file)
        return NULL;
    uint64_t key[] = { area->file, area->offset + pc - area->start };
    return table_get(&script->hook_sites, key, sizeof(key));
}

static const uint32_t *rows_of(const struct hook_site *site)
{
    return (const uint32_t *)(uintptr_t)site->rows; /* NOLINT(performance-no-int-to-ptr) */
}

/* It leaves the flags alone. */
static void emit_counting(struct x86_code *code, const struct hook_site *site)
{
    x86_store(code, HOOK_RAX, RAX);
    x86_store(code, HOOK_RCX, RCX);
    X86_EMIT(code, 0x8b, 0x04, 0x25); /* mov eax, [scene.counters] */
    x86_emit_32(code, STAGE_SCENE + offsetof(struct scene, counters));
    for (uint64_t i = 0; rows_of(site)[i]; i++) {
        uint64_t offset = (site->counter - 1 + i) * sizeof(uint64_t);
        X86_EMIT(code, 0x48, 0x8b, 0x88); /* mov rcx, [rax + offset] */
        x86_emit_32(code, offset);
        X86_EMIT(code, 0x48, 0x8d, 0x49, 0x01, 0x48, 0x89, 0x88); /* lea rcx, [rcx + 1]; store */
        x86_emit_32(code, offset);
    }
    x86_load(code, RAX, HOOK_RAX);
    x86_load(code, RCX, HOOK_RCX);
}

static void emit_firing(struct x86_code *code, const struct hook_site *site, uint64_t pc)
{
    x86_store(code, HOOK_RAX, RAX);
    x86_store(code, HOOK_RSP, RSP);
    x86_set(code, RAX, pc);
    x86_store(code, HOOK_RIP, RAX);
    x86_set(code, RSP, STAGE_STACK_TOP);
    x86_set(code, RAX, site->rows);
    X86_EMIT(code, 0xe8); /* call */
    x86_emit_distance(code, STAGE_HOOK);
    x86_load(code, RSP, HOOK_RSP);
}

/* A thread may be stopped within these and resumed at their start, which a counter cannot tell. */
static bool may_resume(const struct x86_instruction *instruction)
{
    return instruction->kind == X86_REPEAT || instruction->kind >= X86_SYSCALL;
}

static void emit_hook(void *context, struct x86_code *code,
                      const struct x86_instruction *instruction)
{
    const struct hook_site *site = site_at(context, instruction->address);
    if (site && site->counter && !may_resume(instruction))
        emit_counting(code, site);
    else if (site)
        emit_firing(code, site, instruction->address);
}

struct gathered {
    VEC(uint32_t) rows;
    bool does_more_than_count;
};

static bool add_site(struct script *script, const struct table_entry *entry)
{
    const struct gathered *gathered = entry->value;
    struct hook_site *site = NEW(&script->arena, struct hook_site);
    site->rows = stage_add(script, gathered->rows.items, gathered->rows.count * sizeof(uint32_t));
    table_slot(&script->arena, &script->hook_sites, entry->key, entry->key_size)->value = site;
    /* A watchpoint can stop a thread within any instruction. */
    if (!gathered->does_more_than_count && !script->plan->watches.count &&
        script->counted_rows.count + gathered->rows.count <= COUNTER_LIMIT) {
        site->counter = (uint32_t)script->counted_rows.count + 1;
        VEC_EACH (row, &gathered->rows)
            VEC_PUSH(&script->arena, &script->counted_rows, *row);
    }
    return site->rows && stage_add(script, &(uint32_t){ 0 }, sizeof(uint32_t));
}

bool hooks_plant(struct script *script, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct table by_place = { 0 };
    VEC_EACH (place, &script->plan->places) {
        uint64_t key[] = { place->file, place->offset };
        struct table_entry *entry = table_slot(&arena, &by_place, key, sizeof(key));
        if (!entry->value)
            entry->value = NEW(&arena, struct gathered);
        struct gathered *gathered = entry->value;
        VEC_PUSH(&arena, &gathered->rows, place->row);
        gathered->does_more_than_count |= !place->only_counts;
    }
    script->code_end = round_up(script->code_end, sizeof(uint32_t));
    for (size_t i = 0; i < by_place.capacity; i++)
        if (by_place.entries[i].key && !add_site(script, &by_place.entries[i]))
            return fail(err, NOWHERE, 0, "the script has too many probes");
    if (by_place.count)
        cache_instrument(script->replayer->cache, (struct instrument){ emit_hook, script });
    return true;
}

void hooks_fire(struct script *script)
{
    const struct task *task = &script->replayer->current->task;
    const struct hook_site *site = site_at(script, task->registers.general.pc);
    struct script_firing firing = { .arguments[ARGUMENT_WEIGHT] = 1 };
    begin_firing(&firing, 0, &task->registers.general);
    if (site)
        stage_fire_rows(script, &firing, site->rows, task->ticks);
}

/* It may interrupt a host's firing. These clauses read nothing of the scene that matters to it. */
void hooks_settle_counts(struct script *script)
{
    uint64_t *counters = (uint64_t *)STAGE_COUNTERS; /* NOLINT(performance-no-int-to-ptr) */
    struct control *control = script->control;
    const struct script_client *client = &script->plan->client;
    enum activity activity = control->activity;
    if (script->has_stopped_counting)
        return;
    /* An exit() comes here at once, so these are from before it. */
    script->has_stopped_counting = activity == ACTIVITY_STOPPED;
    control->activity = ACTIVITY_TRACING;
    bool has_gathered = SCENE->wants_consumer = false;
    for (size_t i = 0; i < script->counted_rows.count; i++) {
        if (!counters[i])
            continue;
        struct script_firing firing = { .arguments[ARGUMENT_WEIGHT] = counters[i] };
        counters[i] = 0;
        begin_firing(&firing, script->counted_rows.items[i], &(struct general_registers){ 0 });
        stage_fire(script, &firing, SCRIPT_HOOK, SCENE->instant, 0);
        if (SCENE->wants_consumer)
            client->gather(client->context);
        has_gathered |= SCENE->wants_consumer;
        SCENE->wants_consumer = false;
    }
    /* The consumer believes that one gathering brings it up to the present. */
    if (has_gathered)
        client->gather(client->context);
    control->activity = activity;
}
