#include <fcntl.h>
#include <string.h>

#include "process/tracee.h"
#include "replay/log/crc.h"
#include "replay/machine/space.h"

#define PAGES_AT_ONCE 512
#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

static bool is_zero_until_touched(const struct space *space, uint64_t address)
{
    const struct area *area = space_find(space, address);
    return !area || (!area->file && !(area->flags & MAPPED_SHARED));
}

uint32_t space_checksum(const struct space *space, pid_t tid, uint64_t address, uint64_t size)
{
    static const uint8_t zeros[PAGE_BYTES];
    char path[64];
    (void)snprintf(path, sizeof(path), "/proc/%d/pagemap", tid);
    AUTO_CLOSE int pagemap = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t entries[PAGES_AT_ONCE];
    uint32_t crc = 0;
    for (uint64_t i = 0; i < size / PAGE_BYTES; i++, address += PAGE_BYTES) {
        if (i % PAGES_AT_ONCE == 0) {
            memset(entries, 0xff, sizeof(entries));
            size_t count = MIN(PAGES_AT_ONCE, size / PAGE_BYTES - i);
            memory_read(pagemap, address / PAGE_BYTES * sizeof(entries[0]), entries,
                        count * sizeof(entries[0]));
        }
        if (!(entries[i % PAGES_AT_ONCE] & PRESENT_OR_SWAPPED) &&
            is_zero_until_touched(space, address))
            continue;
        uint8_t page[PAGE_BYTES];
        if (memory_read(space->memory, address, page, sizeof(page)) == sizeof(page) &&
            memcmp(page, zeros, sizeof(page)) != 0)
            crc = crc_extend(crc_extend(crc, &address, sizeof(address)), page, sizeof(page));
    }
    return crc;
}
