/* Takes text as a perf map, and each name in it as a mangled one. */
#include <assert.h>
#include <string.h>

#include "symbols/demangle.h"
#include "symbols/perf_map.h"
#include "target.h"

#define NO_SUCH_PROCESS (-1)
#define ADDRESSES 32

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct perf_map *map = perf_map_open(NO_SUCH_PROCESS, (struct warner){ 0 });
    size_t taken = perf_map_add(map, (const char *)data, size);
    assert(taken <= size && !memchr(data + taken, '\n', size - taken));
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        struct code_name name = perf_map_name(map, address);
        if (name.text && name.start == address)
            assert(demangle(&arena, name.text, address % 2 ? NAME_ONLY : NAME_WITH_PARAMETERS));
        assert(!name.text || name.start <= address);
    }
    perf_map_close(map);
    return 0;
}
