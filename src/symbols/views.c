#include "symbols/views.h"

/* JIT compilers put guard pages between their regions. No library fits in so small a gap. */
#define LARGEST_BRIDGED_GAP (16 * KIB)

static size_t first_ending_after(const struct regions *regions, uint64_t address)
{
    size_t low = 0;
    for (size_t count = regions->count; count;) {
        size_t half = count / 2;
        bool is_before = regions->items[low + half].end <= address;
        low += is_before ? half + 1 : 0;
        count = is_before ? count - half - 1 : half;
    }
    return low;
}

const struct region *regions_find(const struct regions *regions, uint64_t address)
{
    size_t at = first_ending_after(regions, address);
    return at < regions->count && regions->items[at].start <= address ? &regions->items[at] : NULL;
}

bool regions_overlap(const struct regions *regions, const struct region *region)
{
    size_t at = first_ending_after(regions, region->start);
    return at < regions->count && regions->items[at].start < region->end;
}

/* Replaces the items from `first` up to `end`. */
static void splice(struct regions *regions, size_t first, size_t end, const struct region *items,
                   size_t count)
{
    size_t total = regions->count - (end - first) + count;
    if (total > regions->capacity) {
        regions->capacity = 2 * total;
        regions->items = must_realloc(regions->items, regions->capacity * sizeof(*items));
    }
    memmove(regions->items + first + count, regions->items + end,
            (regions->count - end) * sizeof(*items));
    memcpy(regions->items + first, items, count * sizeof(*items));
    regions->count = total;
}

static void bridge(struct regions *regions, size_t second)
{
    if (second == 0 || second >= regions->count)
        return;
    const struct region *a = &regions->items[second - 1], *b = a + 1;
    if (!a->module && !b->module && b->start - a->end <= LARGEST_BRIDGED_GAP)
        splice(regions, second - 1, second + 1, &(struct region){ a->start, b->end }, 1);
}

bool regions_add(struct regions *regions, struct region region)
{
    const struct region *old = regions_find(regions, region.start);
    if (old && old->end >= region.end && old->module == region.module &&
        (!old->module || old->start - old->offset == region.start - region.offset))
        return false;

    struct region pieces[3];
    size_t count = 0, first = first_ending_after(regions, region.start), end = first;
    while (end < regions->count && regions->items[end].start < region.end)
        end++;
    if (old && old->start < region.start)
        pieces[count++] = (struct region){ old->start, region.start, old->offset, old->module };
    size_t place = first + count;
    pieces[count++] = region;
    const struct region *last = end > first ? &regions->items[end - 1] : NULL;
    if (last && last->end > region.end) {
        uint64_t offset = last->module ? last->offset + (region.end - last->start) : 0;
        pieces[count++] = (struct region){ region.end, last->end, offset, last->module };
    }
    splice(regions, first, end, pieces, count);
    bridge(regions, place + 1);
    bridge(regions, place);
    return true;
}

const struct view *views_intern(struct views *views, const struct regions *regions)
{
    size_t size = regions->count * sizeof(regions->items[0]);
    const void *bytes = size ? (const void *)regions->items : "";
    struct table_entry *slot = table_slot(&views->arena, &views->by_regions, bytes, size);
    if (!slot->value) {
        struct view *view = slot->value = NEW(&views->arena, struct view);
        VEC_PUSH(&views->arena, &views->all, view);
        *view = (struct view){ (uint32_t)views->all.count,
                               { arena_copy(&views->arena, bytes, size), regions->count } };
    }
    return slot->value;
}

const struct view *views_find(const struct views *views, uint64_t number)
{
    return number - 1 < views->all.count ? views->all.items[number - 1] : NULL;
}

const struct view *views_narrow(struct views *views, const struct view *view, const uint8_t *frames,
                                size_t size)
{
    struct regions used = { 0 };
    for (struct reader reader = { frames, size }; reader.left >= sizeof(uint64_t);) {
        uint64_t frame = read_le(&reader, sizeof(frame));
        uint64_t address = frame & FRAME_IS_RETURN ? (frame & ~FRAME_IS_RETURN) - 1 : frame;
        const struct region *region = regions_find(&view->regions, address);
        if (region)
            regions_add(&used, *region);
    }
    const struct view *narrow = views_intern(views, &used);
    free(used.items);
    return narrow;
}

struct address_name view_name(const struct view *view, uint64_t address)
{
    const struct region *region = regions_find(&view->regions, address);
    if (region)
        return region_name(region, address);
    VEC_EACH (each, &view->regions)
        if (region_reaches(each, address))
            return region_name(each, address);
    return (struct address_name){ 0 };
}
