#include "replay/play/feed.h"

#include <string.h>

#include "replay/machine/space.h"

static struct item_header header_at(const uint8_t *bytes)
{
    struct item_header header;
    memcpy(&header, bytes, sizeof(header));
    return header;
}

static bool is_simple(const struct event *event)
{
    return event->flags & EVENT_SIMPLE &&
           (event->kind == EVENT_SYSCALL || event->kind == EVENT_INSTRUCTION);
}

static bool is_plain_write(const uint8_t *item)
{
    struct item_header header = header_at(item);
    uint64_t address;
    if (header.type != ITEM_WRITE)
        return false;
    memcpy(&address, item + sizeof(header), sizeof(address));
    return !touches_reserved_range(address, header.size - sizeof(address));
}

struct feed feed_find(const struct log_reader *log, uint64_t ticks, uint64_t before,
                      size_t size_limit)
{
    size_t size, last = 0;
    const uint8_t *bytes = log_rest_of_block(log, &size);
    const struct event *first = (const void *)(bytes + sizeof(struct item_header)), *event = first;
    size_t found = 0;
    uint64_t number = log_tell(log).events_before + 1;
    for (; number < before && is_simple(event); number++) {
        size_t at = last + sizeof(struct item_header) + sizeof(*event);
        while (at < size && is_plain_write(bytes + at))
            at += item_stored_size(header_at(bytes + at));
        /* The limit grows with use, so a first event that is too large for it must still go. */
        size_t limit = found ? size_limit : AGENT_EVENTS_SIZE;
        if (at == size || at + FEED_TAIL_SIZE > limit || header_at(bytes + at).type != ITEM_EVENT)
            break;
        last = at;
        event = (const void *)(bytes + at + sizeof(struct item_header));
        if (event->thread != first->thread || event->kind == EVENT_EXIT || event->ticks < ticks)
            break;
        if (event->ticks > ticks || comes_from_instruction(event))
            found = at;
    }
    struct feed feed = { bytes, (uint32_t)found };
    memcpy(&feed.next, bytes + found + sizeof(struct item_header), sizeof(feed.next));
    return feed;
}

bool feed_skip(struct log_reader *log, const struct feed *feed, size_t used)
{
    uint64_t events = 0;
    size_t at = 0;
    if (used > feed->size)
        return false;
    for (; at < used; at += item_stored_size(header_at(feed->bytes + at)))
        events += header_at(feed->bytes + at).type == ITEM_EVENT;
    if (at != used || header_at(feed->bytes + at).type != ITEM_EVENT)
        return false;
    log_skip(log, used, events);
    return true;
}
