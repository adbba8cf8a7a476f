#include "inject/station.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/embedded.h"
#include "process/stops.h"
#include "x86/jit.h"

#define FIELD_PARENT 4
#define CACHE_LINE 64

struct local_station {
    uint8_t *start;
    size_t size;
};

const struct resident_exports *resident_exports(void)
{
    return (const void *)resident_images[0].bytes;
}

uint64_t vdso_clock_offset(void)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    const void *function = vdso ? dlsym(vdso, "__vdso_clock_gettime") : NULL;
    return function ? (uintptr_t)function - getauxval(AT_SYSINFO_EHDR) : 0;
}

bool station_build(struct arena *arena, const struct resident *resident, const bpf_code *program,
                   uint64_t address, struct station_bytes *station, struct error *err)
{
    struct jit_map maps[RESIDENT_MAPS];
    uint64_t helpers[NATIVE_HELPER_LIMIT] = { 0 };
    for (size_t i = 0; i < RESIDENT_MAPS; i++)
        maps[i] = (struct jit_map){ address + offsetof(struct resident, maps) +
                                        i * sizeof(resident->maps[0]),
                                    (uintptr_t)resident->maps[i].values };
    for (size_t i = 0; i < NATIVE_HELPER_LIMIT; i++)
        if (resident_exports()->helpers[i])
            helpers[i] = address + RESIDENT_PAGE + resident_exports()->helpers[i];
    struct jit_code code = { 0 };
    if (program && !jit_compile(arena,
                                &(struct jit_input){ program->items, program->count, maps,
                                                     RESIDENT_MAPS, helpers, NATIVE_HELPER_LIMIT },
                                &code, err))
        return false;

    size_t code_offset = round_up(RESIDENT_PAGE + resident_images[0].size, CACHE_LINE);
    station->size = round_up(code_offset + code.size, RESIDENT_PAGE);
    station->bytes = arena_alloc(arena, station->size);
    uint64_t entry = address + code_offset;
    memcpy(station->bytes, resident, sizeof(*resident));
    memcpy(station->bytes + offsetof(struct resident, program), &entry, sizeof(entry));
    memcpy(station->bytes + RESIDENT_PAGE, resident_images[0].bytes, resident_images[0].size);
    if (code.size)
        memcpy(station->bytes + code_offset, code.bytes, code.size);
    return true;
}

void resident_introduce(struct resident *resident, pid_t pid)
{
    resident->pid = (uint32_t)pid;
    resident->own_pid = (uint32_t)innermost_id(pid);
    resident->random = hash_word(monotonic_ns(), (uint64_t)pid);
    for (size_t i = 0; i < RESIDENT_ANCESTORS && pid; i++) {
        pid = (pid_t)tracee_stat_field(pid, FIELD_PARENT);
        resident->ancestors[i] = (uint32_t)pid;
    }
}

static struct resident local_resident(const struct world *world, const struct world *home)
{
    static const enum map_index private_maps[] = { MAP_cpus, MAP_records, MAP_aggregations };
    struct resident resident = { .is_live = true, .is_tracer = true }, own = { 0 };
    world_describe(world, (uintptr_t)world->start, &resident);
    world_describe(home, (uintptr_t)home->start, &own);
    for (size_t i = 0; i < COUNT_OF(private_maps); i++)
        resident.maps[private_maps[i]] = own.maps[private_maps[i]];
    resident.own[1] = own.own[0];
    resident.post = own.post;
    resident.threads = own.threads;
    resident_introduce(&resident, getpid());
    return resident;
}

struct local_station *station_open(const struct world *world, const struct world *home,
                                   const bpf_code *program, int64_t clock_offset_ns,
                                   struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct resident resident = local_resident(world, home);
    struct station_bytes built;
    resident.clock_offset_ns = clock_offset_ns;
    resident.clock_gettime = (int (*)(int, void *))clock_gettime;
    if (!station_build(&arena, &resident, program, 0, &built, err))
        return NULL;
    struct local_station *station = must_calloc(1, sizeof(*station));
    station->size = built.size;
    station->start =
        mmap(NULL, built.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (station->start != MAP_FAILED &&
        station_build(&arena, &resident, program, (uintptr_t)station->start, &built, err)) {
        memcpy(station->start, built.bytes, built.size);
        if (mprotect(station->start + RESIDENT_PAGE, built.size - RESIDENT_PAGE,
                     PROT_READ | PROT_EXEC) == 0)
            return station;
    }
    error_set(err, NOWHERE, errno, "cannot map the script's code");
    station_close(station);
    return NULL;
}

void station_close(struct local_station *station)
{
    if (station && station->start != MAP_FAILED)
        munmap(station->start, station->size);
    free(station);
}

void station_fire(const struct local_station *station)
{
    struct native_firing firing = { .resident = (void *)station->start };
    resident_run *run = (resident_run *)(station->start + RESIDENT_PAGE + resident_exports()->run);
    run(&firing, firing.resident->program);
}

uint64_t station_helper(const struct local_station *station, enum native_helper helper, size_t map,
                        const void *key, const void *value)
{
    struct native_firing firing = { .resident = (void *)station->start };
    native_program *function =
        (native_program *)(station->start + RESIDENT_PAGE + resident_exports()->helpers[helper]);
    return function((uintptr_t)&firing.resident->maps[map], (uintptr_t)key, (uintptr_t)value, 0, 0,
                    &firing);
}
