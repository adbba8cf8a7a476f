/*
 * Chooses what to translate, and links it. A stop for the supervisor costs as much as translating
 * dozens of instructions, so each one translates ahead along the branches that it finds.
 */
#include "replay/cache/internal.h"

#define ALLOWANCE 300
#define CHANGING_ALLOWANCE 100
#define CAREFUL_ALLOWANCE 200
#define GROUP_LIMIT 24
#define GROUP_BYTES 112

/* Branches that wait for a translation, chained from their stub. */
struct waiter {
    uint32_t site, next;
};

/* Instructions that share one check, or a single instruction of code that cannot change. */
struct group {
    size_t count, size;
    enum x86_decoding last; /* of what follows the instructions */
    struct x86_instruction instructions[GROUP_LIMIT];
    uint8_t bytes[GROUP_BYTES + X86_MAX_LENGTH];
};

static void aim(const struct cache *cache, uint32_t site, uint32_t target)
{
    uint32_t distance = target - site - (uint32_t)sizeof(distance);
    memcpy(cache_at(cache, site), &distance, sizeof(distance));
}

static void define_entry(struct translator *translator, uint64_t pc)
{
    const struct cache *cache = translator->cache;
    uint32_t *entry = region_entry(translator->region, pc);
    uint32_t here = (uint32_t)x86_here(&translator->zone->code);
    if (*entry) {
        const struct exit *exit = cache_at(cache, *entry + STUB_CODE_SIZE);
        for (uint32_t at = exit->link; at;) {
            const struct waiter *waiter = cache_at(cache, at);
            aim(cache, waiter->site, here);
            at = waiter->next;
        }
    }
    *entry = here;
}

static void resolve(struct translator *translator, const struct link *link)
{
    const struct cache *cache = translator->cache;
    if (translator->is_careful) {
        aim(cache, link->site, emit_stub(translator, (struct exit){ link->pc, 0, EXIT_PAUSE }));
        return;
    }
    uint32_t *entry = region_entry(translator->region, link->pc);
    if (!*entry)
        *entry = emit_stub(translator, (struct exit){ link->pc, 0, EXIT_UNTRANSLATED });
    if (!is_translation(*entry)) {
        struct exit *exit = cache_at(cache, *entry + STUB_CODE_SIZE);
        struct waiter waiter = { link->site, exit->link };
        exit->link = (uint32_t)x86_here(&translator->zone->data);
        x86_emit(&translator->zone->data, &waiter, sizeof(waiter));
    }
    aim(cache, link->site, *entry);
}

/* After a store or a system call, the next instruction may no longer be what it was. */
static bool ends_group(const struct x86_instruction *instruction)
{
    return instruction->writes_memory ||
           (instruction->kind != X86_PLAIN && instruction->kind != X86_BRANCH);
}

static void read_group(struct translator *translator, uint64_t pc, size_t limit,
                       struct group *group)
{
    group->count = group->size = 0;
    for (;;) {
        struct x86_instruction *instruction = &group->instructions[group->count];
        group->last = source_decode(translator, pc + group->size, instruction);
        if (group->last != X86_DECODED)
            break;
        memcpy(group->bytes + group->size, instruction->bytes, X86_MAX_LENGTH);
        group->size += instruction->length;
        if (++group->count == limit || ends_group(instruction) || group->size >= GROUP_BYTES ||
            !region_holds(translator->region, pc + group->size))
            return;
    }
    size_t size;
    const uint8_t *bytes = source_bytes(translator, pc + group->size, &size);
    memcpy(group->bytes + group->size, bytes, size);
    group->size += size;
}

static void emit_undecodable(struct translator *translator, uint64_t pc, enum x86_decoding why)
{
    struct x86_code *code = &translator->zone->code;
    if (why == X86_INVALID)
        X86_EMIT(code, 0x0f, 0x0b); /* ud2 */
    else
        x86_jump(code, emit_stub(translator, (struct exit){ pc, 0, EXIT_UNFETCHABLE }));
    end_piece(translator, PIECE_PLAIN, 0);
}

static bool must_leave(const struct translator *translator, uint64_t pc, bool is_first)
{
    if (!region_holds(translator->region, pc))
        return true;
    if (translator->is_careful)
        return !is_first && (!translator->allowance || pc == translator->stop_pc);
    return is_translation(*region_entry(translator->region, pc)) ||
           (!is_first && !translator->allowance);
}

/* Translates straight on from `pc`, past conditional branches and calls. */
static void translate_run(struct translator *translator, uint64_t pc, bool with_landing)
{
    bool is_checked = region_may_change(translator->region) && !translator->is_careful;
    zone_begin_run(translator->cache, translator->zone, pc);
    translator->piece_start = translator->zone->code.size;
    if (with_landing)
        emit_landing(translator, pc);
    for (bool is_first = true; !must_leave(translator, pc, is_first); is_first = false) {
        struct group group;
        read_group(translator, pc, is_checked ? GROUP_LIMIT : 1, &group);
        if (!translator->is_careful)
            define_entry(translator, pc);
        if (is_checked)
            emit_check(translator, pc, group.bytes, group.size);
        for (size_t i = 0; i < group.count; i++) {
            const struct x86_instruction *instruction = &group.instructions[i];
            translator->allowance -= translator->allowance > 0;
            if (!emit_instruction(translator, instruction))
                return;
            pc += instruction->length;
            if (translator->is_careful && instruction->writes_memory)
                translator->allowance = 0;
        }
        if (group.last != X86_DECODED) {
            emit_undecodable(translator, pc, group.last);
            return;
        }
    }
    emit_jump(translator, pc);
}

static void translate(struct translator translator, uint64_t pc, bool with_landing)
{
    struct link links[LINK_LIMIT];
    size_t first_run = translator.zone->runs.count;
    translator.links = links;
    translator.cache->translation_count++;
    translate_run(&translator, pc, with_landing);
    for (size_t i = 0; i < translator.link_count && !translator.is_careful; i++)
        if (translator.allowance && !links[i].is_call &&
            !is_translation(*region_entry(translator.region, links[i].pc)))
            translate_run(&translator, links[i].pc, false);
    for (size_t i = 0; i < translator.link_count; i++)
        resolve(&translator, &links[i]);
    if (!translator.is_careful)
        plant_breakpoints(translator.cache, first_run);
}

static uint32_t translate_for_good(struct cache *cache, struct region *region,
                                   struct code_source source, uint64_t pc, bool with_landing)
{
    if (with_landing || !is_translation(*region_entry(region, pc))) {
        unsigned allowance = region_may_change(region) ? CHANGING_ALLOWANCE : ALLOWANCE;
        translate(
            (struct translator){ cache, region, source, &cache->main, .allowance = allowance }, pc,
            with_landing);
    }
    return *region_entry(region, pc);
}

uint32_t cache_entry(struct cache *cache, struct region *region, struct code_source source,
                     uint64_t pc)
{
    return translate_for_good(cache, region, source, pc, false);
}

uint32_t cache_entry_with_landing(struct cache *cache, struct region *region,
                                  struct code_source source, uint64_t pc)
{
    return translate_for_good(cache, region, source, pc, !has_landing(cache, region, pc));
}

static void redirect(struct cache *cache, uint32_t from, uint32_t to)
{
    *(uint8_t *)cache_at(cache, from) = 0xe9;
    aim(cache, from + 1, to);
}

/* The first translation stays the entry, so that a branch never crosses a chain of dead ones. */
uint32_t cache_replace(struct cache *cache, struct region *region, struct code_source source,
                       uint64_t pc, uint32_t stale)
{
    uint32_t *entry = region_entry(region, pc);
    uint32_t first = *entry;
    if (!is_translation(first) || !is_translation(stale) || stale >= x86_here(&cache->main.code))
        return cache_entry(cache, region, source, pc);
    *entry = 0;
    uint32_t fresh = cache_entry(cache, region, source, pc);
    *entry = first;
    redirect(cache, stale, first);
    redirect(cache, first, fresh);
    return fresh;
}

uint32_t cache_careful_entry(struct cache *cache, struct region *region, struct code_source source,
                             uint64_t pc, uint64_t stop_pc, unsigned count)
{
    struct zone *zone = &cache->careful;
    zone->code.size = zone->stubs.size = zone->data.size = 0;
    zone->runs.count = zone->pieces.count = 0;
    translate((struct translator){ cache, region, source, zone, .is_careful = true,
                                   .stop_pc = stop_pc, .allowance = MIN(count, CAREFUL_ALLOWANCE) },
              pc, false);
    return CAREFUL_CODE;
}
