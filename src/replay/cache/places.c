/* From addresses in the cache to the program's own, and back. */
#include "replay/cache/internal.h"

#define INT3 0xcc
#define BUDGET_ACCESS_SIZE 7
#define BUDGET_CHANGE_SIZE 3

static size_t end_of_run(const struct zone *zone, size_t run)
{
    return run + 1 < zone->runs.count ? zone->runs.items[run + 1].first_piece : zone->pieces.count;
}

static struct place place_in(const struct piece *piece, uint64_t pc, uint64_t offset)
{
    struct place place = { .pc = pc, .is_start = offset == 0 && piece->kind != PIECE_GLUE };
    place.may_fault = piece->kind != PIECE_GLUE && piece->kind != PIECE_CHECK;
    if (offset && piece->kind == PIECE_TRAP)
        place.pc += piece->source_size;
    else if (offset && piece->kind == PIECE_XSAVE)
        place.spilled = 1U << RAX | 1U << RCX | 1U << RDX;
    else if (offset && piece->kind < X86_REGISTER_COUNT)
        place.spilled = 1U << piece->kind;
    return place;
}

static const struct zone *zone_of(const struct cache *cache, uint64_t address)
{
    const struct zone *zone = address >= CACHE_CODE ? &cache->main : &cache->careful;
    return address >= zone->code.address && address < x86_here(&zone->code) ? zone : NULL;
}

struct place cache_locate(const struct cache *cache, uint64_t address)
{
    const struct zone *zone = zone_of(cache, address);
    if (!zone)
        return (struct place){ 0 };
    size_t low = 0, high = zone->runs.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(zone->runs.items[middle].address <= address ? &low : &high) = middle;
    }
    const struct run *run = &zone->runs.items[low];
    const struct piece *piece = &zone->pieces.items[run->first_piece];
    uint64_t pc = run->pc, offset = address - run->address;
    for (; offset >= piece->size; piece++) {
        offset -= piece->size;
        pc += piece->source_size;
    }
    return place_in(piece, pc, offset);
}

static bool stores_budget(const struct cache *cache, uint64_t address)
{
    const uint8_t *bytes = cache_at(cache, address);
    uint32_t target;
    memcpy(&target, bytes + 3, sizeof(target));
    return bytes[0] == 0x89 && bytes[1] == 0x0c && bytes[2] == 0x25 && target == STATE_BUDGET;
}

uint64_t cache_before_budget_read(const struct cache *cache, uint64_t address)
{
    if (!zone_of(cache, address))
        return address;
    if (stores_budget(cache, address))
        return address - BUDGET_CHANGE_SIZE - BUDGET_ACCESS_SIZE;
    const uint8_t *bytes = cache_at(cache, address);
    if (bytes[0] == 0x8d && stores_budget(cache, address + BUDGET_CHANGE_SIZE))
        return address - BUDGET_ACCESS_SIZE;
    return address;
}

static void plant(struct cache *cache, size_t first_run, uint64_t target)
{
    const struct zone *zone = &cache->main;
    for (size_t run = first_run; run < zone->runs.count; run++) {
        uint64_t pc = zone->runs.items[run].pc;
        uint32_t address = zone->runs.items[run].address;
        size_t i = zone->runs.items[run].first_piece, end = end_of_run(zone, run);
        if (target - pc > (end - i) * X86_MAX_LENGTH)
            continue;
        for (; pc <= target && i < end; i++) {
            const struct piece *piece = &zone->pieces.items[i];
            if (pc == target && piece->kind < PIECE_CHECK) {
                uint8_t *byte = cache_at(cache, address);
                VEC_PUSH(&cache->lasting, &cache->patches, (struct patch){ pc, address, *byte });
                *byte = cache->mutes_breakpoints ? *byte : INT3;
            }
            pc += piece->source_size;
            address += piece->size;
        }
    }
}

void plant_breakpoints(struct cache *cache, size_t first_run)
{
    VEC_EACH (pc, &cache->breakpoints)
        plant(cache, first_run, *pc);
}

void cache_mute_breakpoints(struct cache *cache, bool mutes)
{
    if (mutes == cache->mutes_breakpoints)
        return;
    cache->mutes_breakpoints = mutes;
    VEC_EACH (patch, &cache->patches)
        *(uint8_t *)cache_at(cache, patch->address) = mutes ? patch->original : INT3;
}

static bool is_listed(const struct cache *cache, uint64_t pc)
{
    VEC_EACH (each, &cache->breakpoints)
        if (*each == pc)
            return true;
    return false;
}

bool cache_has_breakpoint(const struct cache *cache, uint64_t pc)
{
    return !cache->mutes_breakpoints && is_listed(cache, pc);
}

bool cache_has_breakpoints(const struct cache *cache)
{
    return !cache->mutes_breakpoints && cache->breakpoints.count > 0;
}

void cache_add_breakpoint(struct cache *cache, uint64_t pc)
{
    if (is_listed(cache, pc))
        return;
    VEC_PUSH(&cache->lasting, &cache->breakpoints, pc);
    plant(cache, 0, pc);
}

void cache_remove_breakpoint(struct cache *cache, uint64_t pc)
{
    for (size_t i = cache->breakpoints.count; i-- > 0;)
        if (cache->breakpoints.items[i] == pc)
            cache->breakpoints.items[i] = cache->breakpoints.items[--cache->breakpoints.count];
    for (size_t i = cache->patches.count; i-- > 0;) {
        struct patch *patch = &cache->patches.items[i];
        if (patch->pc == pc) {
            *(uint8_t *)cache_at(cache, patch->address) = patch->original;
            *patch = cache->patches.items[--cache->patches.count];
        }
    }
}
