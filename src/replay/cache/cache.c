#include "replay/cache/internal.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "base/embedded.h"

/* More than any one translation takes. */
#define HEADROOM (2 * MIB)

static struct x86_code code_between(const struct cache *cache, uint64_t start, uint64_t end)
{
    return (struct x86_code){ cache_at(cache, start), start, 0, end - start };
}

static size_t entries_size(const struct region *region)
{
    return (region->key.end - region->key.start) * sizeof(region->entries[0]);
}

static void free_regions(struct cache *cache)
{
    for (size_t i = 0; i < cache->regions.capacity; i++) {
        const struct region *region = cache->regions.entries[i].value;
        if (region)
            munmap(region->entries, entries_size(region));
    }
    arena_free(&cache->arena);
    cache->regions = (struct table){ 0 };
}

static void reset(struct cache *cache)
{
    cache->generation++;
    cache->patches.count = 0;
    cache->main = (struct zone){
        .code = code_between(cache, CACHE_CODE, SHARED_END),
        .stubs = code_between(cache, CACHE_STUBS, CACHE_CODE),
        .data = code_between(cache, CACHE_DATA, CACHE_STUBS),
    };
    cache->careful = (struct zone){
        .code = code_between(cache, CAREFUL_CODE, CAREFUL_STUBS),
        .stubs = code_between(cache, CAREFUL_STUBS, CAREFUL_DATA),
        .data = code_between(cache, CAREFUL_DATA, LANDING_BUCKETS),
    };
    for (size_t i = 0; i < SOURCE_PAGES; i++)
        cache->pages[i].region = NULL;
}

struct cache *cache_open(bool keeps_flags, struct error *err)
{
    /* A segment can be attached after exec() with no descriptor, and goes with its last user. */
    int segment = shmget(IPC_PRIVATE, SHARED_END - RESERVED_START, SHM_NORESERVE | 0700);
    void *memory = segment < 0 ? MAP_FAILED : shmat(segment, NULL, 0);
    int cause = errno;
    if (segment >= 0)
        shmctl(segment, IPC_RMID, NULL);
    if (memory == MAP_FAILED) {
        error_set(err, NOWHERE, cause, "cannot make System V shared memory for the code cache");
        return NULL;
    }
    struct cache *cache = must_calloc(1, sizeof(*cache));
    cache->segment = segment;
    cache->memory = memory;
    cache->keeps_flags = keeps_flags;
    /* A debugger takes the other way everywhere, so that any machine tests both. */
    cache->has_quick_loop = __builtin_cpu_is("amd") && !keeps_flags;
    assert(agent_images[0].size <= AGENT_CONFIG - AGENT_CODE);
    memcpy(cache_at(cache, AGENT_CODE), agent_images[0].bytes, agent_images[0].size);
    reset(cache);
    return cache;
}

void cache_close(struct cache *cache)
{
    if (!cache)
        return;
    free_regions(cache);
    arena_free(&cache->lasting);
    shmdt(cache->memory);
    free(cache);
}

int cache_segment(const struct cache *cache)
{
    return cache->segment;
}

struct agent_config *cache_config(struct cache *cache)
{
    return cache_at(cache, AGENT_CONFIG);
}

void cache_instrument(struct cache *cache, struct instrument instrument)
{
    cache->instrument = instrument;
}

static bool is_nearly_full(const struct x86_code *code)
{
    return code->capacity - code->size < HEADROOM;
}

uint64_t cache_make_room(struct cache *cache)
{
    const struct zone *zone = &cache->main;
    if (is_nearly_full(&zone->code) || is_nearly_full(&zone->stubs) ||
        is_nearly_full(&zone->data) || cache->regions.count + 1 >= REGION_LIMIT) {
        free_regions(cache);
        memset(cache_at(cache, LANDING_BUCKETS), 0, sizeof(uint32_t) << BUCKET_BITS);
        reset(cache);
    }
    return cache->generation;
}

struct region *cache_region(struct cache *cache, struct region_key key)
{
    struct table_entry *slot = table_slot(&cache->arena, &cache->regions, &key, sizeof(key));
    if (slot->value)
        return slot->value;
    struct region *region = NEW(&cache->arena, struct region);
    region->key = key;
    region->number = (uint32_t)cache->regions.count;
    region->entries = mmap(NULL, entries_size(region), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region->entries == MAP_FAILED)
        return NULL;
    slot->value = region;
    return region;
}

uint32_t region_number(const struct region *region)
{
    return region->number;
}

void zone_begin_run(struct cache *cache, struct zone *zone, uint64_t pc)
{
    struct run run = { pc, (uint32_t)x86_here(&zone->code), (uint32_t)zone->pieces.count };
    VEC_PUSH(&cache->arena, &zone->runs, run);
}

static uint32_t *bucket_of(const struct cache *cache, uint64_t pc)
{
    uint32_t *buckets = cache_at(cache, LANDING_BUCKETS);
    return &buckets[(uint32_t)(pc * BUCKET_MULTIPLIER) >> (32 - BUCKET_BITS)];
}

bool has_landing(const struct cache *cache, const struct region *region, uint64_t pc)
{
    for (uint32_t at = *bucket_of(cache, pc); at;) {
        const struct landing *landing = cache_at(cache, at);
        if (landing->pc == pc && landing->region == region->number)
            return true;
        at = landing->next;
    }
    return false;
}

void add_landing(struct cache *cache, const struct region *region, uint64_t pc, uint64_t code)
{
    uint32_t *bucket = bucket_of(cache, pc);
    struct landing landing = { pc, *bucket, (uint32_t)code, region->number };
    *bucket = (uint32_t)x86_here(&cache->main.data);
    x86_emit(&cache->main.data, &landing, sizeof(landing));
}
