#include "replay/play/instant.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static int compare(uint64_t one, uint64_t other)
{
    return (one > other) - (one < other);
}

int instant_compare(struct instant one, struct instant other)
{
    if (one.event != other.event)
        return compare(one.event, other.event);
    if (one.ticks != other.ticks)
        return compare(one.ticks, other.ticks);
    return one.pc != other.pc ? compare(one.pc, other.pc) : compare(other.count, one.count);
}

bool instant_is_same_place(struct instant one, struct instant other)
{
    return one.event == other.event && one.ticks == other.ticks && one.pc == other.pc;
}

const char *instant_format(struct instant instant, char text[INSTANT_TEXT_SIZE])
{
    char *at = text + sprintf(text, "%" PRIu64, instant.event + 1);
    if (instant.ticks == AT_EVENT)
        return text;
    at += sprintf(at, ":%" PRIu64 ":0x%" PRIx64, instant.ticks, instant.pc);
    if (instant.count != NO_COUNT)
        (void)sprintf(at, ":%" PRIu64, instant.count);
    return text;
}

bool instant_parse(const char *text, struct instant *instant)
{
    uint64_t fields[] = { 0, AT_EVENT, 0, NO_COUNT };
    size_t count = 0;
    for (char *end;; text = end + 1) {
        if (count == COUNT_OF(fields) || !isdigit((unsigned char)*text))
            return false;
        errno = 0;
        fields[count++] = strtoull(text, &end, text[1] == 'x' ? 16 : 10);
        if (errno || (*end && *end != ':'))
            return false;
        if (!*end)
            break;
    }
    *instant = (struct instant){ fields[0] - 1, 0, fields[1], fields[2], fields[3] };
    return fields[0] && count != 2;
}
