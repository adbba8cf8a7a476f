/* Takes text as /proc/PID/maps, whose paths the traced program chooses. */
#include <assert.h>
#include <string.h>

#include "process/maps.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *text = strndup((const char *)data, size);
    assert(text);
    struct mappings mappings = maps_parse(&arena, text);
    VEC_EACH (mapping, &mappings) {
        assert(!strchr(mapping->path, '\n'));
        const struct mapping *found = maps_find(&mappings, mapping->start);
        assert(!found || (found->start <= mapping->start && mapping->start < found->end));
    }
    return 0;
}
