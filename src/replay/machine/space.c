#include "replay/machine/space.h"

#include <string.h>
#include <sys/mman.h>

#include "process/tracee.h"

struct space *space_new(struct cache *cache, pid_t tid)
{
    struct space *space = must_calloc(1, sizeof(*space));
    *space = (struct space){ .cache = cache, .memory = memory_open(tid), .users = 1 };
    return space;
}

struct space *space_fork(const struct space *parent, pid_t tid)
{
    struct space *space = space_new(parent->cache, tid);
    space->area_count = parent->area_count;
    space->area_capacity = parent->area_count + 1;
    space->areas = must_calloc(space->area_capacity, sizeof(space->areas[0]));
    if (parent->area_count)
        memcpy(space->areas, parent->areas, parent->area_count * sizeof(space->areas[0]));
    space->originals = parent->originals;
    space->generation = parent->generation;
    space->quick_table_is_stale = parent->quick_table_is_stale;
    return space;
}

void space_release(struct space *space)
{
    if (!space || --space->users)
        return;
    close_fd(&space->memory);
    free(space->areas);
    free(space);
}

/* The index of the first area that ends after the address. */
static size_t index_of(const struct space *space, uint64_t address)
{
    size_t low = 0, high = space->area_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->areas[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct area *space_find(const struct space *space, uint64_t address)
{
    size_t i = index_of(space, address);
    return i < space->area_count && space->areas[i].start <= address ? &space->areas[i] : NULL;
}

static void set_region_active(const struct space *space, const struct region *region, uint8_t value)
{
    memory_write(space->memory, ACTIVE_REGIONS + region_number(region), &value, sizeof(value));
}

/* Regions belong to a generation of the cache. */
static void catch_up(struct space *space)
{
    static const uint8_t none[REGION_LIMIT];
    uint64_t generation = cache_make_room(space->cache);
    if (space->generation && space->generation != generation) {
        for (size_t i = 0; i < space->area_count; i++)
            space->areas[i].region = NULL;
        memory_write(space->memory, ACTIVE_REGIONS, none, sizeof(none));
        space->quick_table_is_stale = true;
    }
    space->generation = generation;
}

static void forget_region(struct space *space, struct area *area)
{
    if (area->region)
        catch_up(space);
    if (!area->region)
        return;
    set_region_active(space, area->region, 0);
    area->region = NULL;
    space->quick_table_is_stale = true;
}

static void insert(struct space *space, size_t at, struct area area)
{
    if (space->area_count == space->area_capacity) {
        space->area_capacity = space->area_capacity * 2 + 16;
        space->areas = must_realloc(space->areas, space->area_capacity * sizeof(area));
    }
    memmove(space->areas + at + 1, space->areas + at, (space->area_count++ - at) * sizeof(area));
    space->areas[at] = area;
}

static void erase(struct space *space, size_t first, size_t end)
{
    if (first == end)
        return;
    memmove(space->areas + first, space->areas + end,
            (space->area_count - end) * sizeof(space->areas[0]));
    space->area_count -= end - first;
}

/* Makes the address a boundary, and gives the index of the first area at or above it. */
static size_t split(struct space *space, uint64_t address)
{
    size_t i = index_of(space, address);
    if (i == space->area_count || space->areas[i].start >= address)
        return i;
    struct area *area = &space->areas[i];
    forget_region(space, area);
    struct area upper = *area;
    upper.offset += address - area->start;
    upper.start = area->end = address;
    insert(space, i + 1, upper);
    return i + 1;
}

/* Keeps the list short under a heap that grows a page at a time. */
static void join_with_previous(struct space *space, size_t i)
{
    if (i == 0 || i >= space->area_count)
        return;
    struct area *lower = &space->areas[i - 1], *upper = &space->areas[i];
    if (lower->end == upper->start && !lower->file && !upper->file &&
        lower->flags == upper->flags && lower->protection == upper->protection &&
        !(lower->protection & PROT_EXEC)) {
        lower->end = upper->end;
        erase(space, i, i + 1);
    }
}

void space_unmap(struct space *space, uint64_t address, uint64_t size)
{
    size_t first = split(space, address), end = split(space, address + size);
    for (size_t i = first; i < end; i++) {
        forget_region(space, &space->areas[i]);
        space->has_lost_file |= space->areas[i].file != 0;
    }
    erase(space, first, end);
}

void space_map(struct space *space, const struct map *map)
{
    struct area area = { map->address, map->address + map->size, map->offset,
                         map->file,    map->protection,          map->flags };
    if (area.protection & PROT_WRITE)
        area.flags &= (uint16_t)~MAPPED_STABLE;
    space_unmap(space, map->address, map->size);
    size_t at = index_of(space, map->address);
    insert(space, at, area);
    join_with_previous(space, at + 1);
    join_with_previous(space, at);
}

void space_protect(struct space *space, uint64_t address, uint64_t size, unsigned protection)
{
    const struct area *only = space_find(space, address);
    if (only && only->end >= address + size && only->protection == protection)
        return;
    size_t first = split(space, address), end = split(space, address + size);
    for (size_t i = first; i < end; i++) {
        struct area *area = &space->areas[i];
        if (area->protection != protection)
            forget_region(space, area);
        if (protection & PROT_WRITE)
            area->flags &= (uint16_t)~MAPPED_STABLE;
        area->protection = (uint16_t)protection;
    }
    join_with_previous(space, end);
    join_with_previous(space, first);
}

void space_set_wiping(struct space *space, uint64_t address, uint64_t size, bool wipes)
{
    size_t first = split(space, address), end = split(space, address + size);
    for (struct area *area = space->areas + first; area < space->areas + end; area++)
        area->flags =
            (area->flags & (uint16_t)~AREA_WIPED_ON_FORK) | (wipes ? AREA_WIPED_ON_FORK : 0);
}

void space_remap(struct space *space, const struct remap *remap)
{
    const struct area *old = space_find(space, remap->old_address);
    struct map map = { remap->address, remap->size, .protection = PROT_READ | PROT_WRITE };
    if (old) {
        map.offset = old->offset + remap->old_address - old->start;
        map.file = old->file;
        map.protection = old->protection;
        map.flags = old->flags;
    }
    if (!remap->keeps_old)
        space_unmap(space, remap->old_address, remap->old_size);
    space_map(space, &map);
}

struct region *space_region(struct space *space, uint64_t pc)
{
    catch_up(space);
    struct area *area = space_find(space, pc);
    if (!area || !(area->protection & PROT_EXEC))
        return NULL;
    if (!area->region) {
        struct region_key key = { area->start, area->end };
        if (area->flags & MAPPED_STABLE) {
            key.file = area->file;
            key.offset = area->offset;
        }
        area->region = cache_region(space->cache, key);
        if (area->region)
            set_region_active(space, area->region, 1);
    }
    return area->region;
}

static size_t read_area(const struct space *space, const struct area *area, uint64_t address,
                        uint8_t *bytes, size_t size)
{
    size_t done = 0;
    if (area->flags & MAPPED_STABLE && space->originals.read)
        done = space->originals.read(space->originals.context, area->file,
                                     area->offset + address - area->start, bytes, size);
    if (done < size)
        done += memory_read(space->memory, address + done, bytes + done, size - done);
    return done;
}

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct space *space = context;
    size_t done = 0;
    for (const struct area *area; done < size && (area = space_find(space, address + done)) &&
                                  area->protection & PROT_EXEC;) {
        size_t wanted = MIN(size - done, area->end - (address + done));
        size_t count = read_area(space, area, address + done, (uint8_t *)bytes + done, wanted);
        done += count;
        if (count < wanted)
            break;
    }
    return done;
}

struct code_source space_code(struct space *space)
{
    return (struct code_source){ read_code, space };
}
