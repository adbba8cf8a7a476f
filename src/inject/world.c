#include "inject/world.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static uint64_t thread_size(const struct image *image)
{
    /* Each on cache lines of its own. */
    return round_up(sizeof(struct thread_entry) + image->maps.items[MAP_threads].value_size, 128);
}

/* Maps that only the kernel's routines use have no entries. */
static struct native_map shape_of(const struct image *image, size_t index)
{
    const struct map_spec *spec =
        index == MAP_records ? &image->native_records : &image->maps.items[index];
    if (index >= MAP_FIRST_TABLE)
        return (struct native_map){ NULL, spec->entries, spec->key_size, spec->value_size,
                                    (uint32_t)power_of_two_at_least(spec->entries) };
    if (index <= MAP_speculations)
        return (struct native_map){ NULL, spec->entries, spec->key_size, spec->value_size };
    return (struct native_map){ 0 };
}

static uint64_t size_of(const struct image *image, size_t index)
{
    struct native_map map = shape_of(image, index);
    if (index == MAP_threads)
        return sizeof(struct thread_table) + THREAD_SETS * THREAD_WAYS * thread_size(image);
    if (index == MAP_unwind_nodes)
        return image->maps.items[index].entries ? WORLD_NODES * sizeof(union unwind_node) : 0;
    if (index == MAP_unwind_cache)
        return sizeof(struct cached_rule) << CACHED_RULE_BITS;
    if (map.bucket_count)
        return table_elements_offset(&map) + map.entries * table_element_size(&map);
    return (uint64_t)map.entries * map.value_size;
}

static void lay_out(struct world *world)
{
    assert(world->image->maps.count <= RESIDENT_MAPS);
    world->size = RESIDENT_PAGE;
    for (size_t i = 0; i < world->image->maps.count; i++) {
        world->offsets[i] = world->size;
        world->size += round_up(size_of(world->image, i), RESIDENT_PAGE);
    }
}

static bool make_file(struct world *world, struct error *err)
{
    world->fd = memfd_create(WORLD_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* If the process could shrink it, the tracer would get SIGBUS. */
    void *start = MAP_FAILED;
    if (world->fd >= 0 && ftruncate(world->fd, (off_t)(world->size + JOURNAL_SIZE)) == 0 &&
        fcntl(world->fd, F_ADD_SEALS, SEALS) == 0)
        start = mmap(NULL, world->size, PROT_READ | PROT_WRITE, MAP_SHARED, world->fd, 0);
    if (start == MAP_FAILED)
        return fail(err, NOWHERE, errno, "cannot make %lu MiB of shared memory for the script",
                    world->size / MIB);
    world->start = start;
    return true;
}

static bool map_file(struct world *world, int fd, uint64_t address, struct error *err)
{
    world->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    void *start = mmap((void *)address, world->size, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED_NOREPLACE, world->fd, 0);
    if (start == MAP_FAILED)
        return fail(err, NOWHERE, errno, "cannot map %lu MiB of shared memory for the script",
                    world->size / MIB);
    world->start = start;
    return true;
}

struct world *world_create(const struct image *image, struct error *err)
{
    return world_create_in(image, -1, 0, err);
}

struct world *world_create_in(const struct image *image, int fd, uint64_t address,
                              struct error *err)
{
    struct world *world = must_calloc(1, sizeof(*world));
    world->image = image;
    lay_out(world);
    if (!(fd < 0 ? make_file(world, err) : map_file(world, fd, address, err))) {
        world_close(world);
        return NULL;
    }
    uint8_t *state = world->start + world->offsets[MAP_state];
    world->post = (void *)world->start;
    world->control = (void *)state;
    /* The kernel's addresses are no business of a process's. */
    for (uint32_t i = 0; i < image->constants_size; i++)
        if (image->constants_offset + i - image->code_map_offset >= image->code_map_size &&
            image->constants[i])
            state[image->constants_offset + i] = image->constants[i];
    return world;
}

void world_close(struct world *world)
{
    if (!world)
        return;
    post_close(world);
    if (world->start) {
        /* A process, or a child of it, may keep the file mapped. Its post must stay as it is. */
        (void)fallocate(world->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, RESIDENT_PAGE,
                        (off_t)(world->size + JOURNAL_SIZE - RESIDENT_PAGE));
        munmap(world->start, world->size);
    }
    close_fd(&world->fd);
    free(world);
}

static void *address_in(const struct world *world, size_t index, uint64_t address)
{
    return (void *)(address + world->offsets[index]); /* NOLINT(performance-no-int-to-ptr) */
}

struct native_map world_map(const struct world *world, size_t index, uint64_t address)
{
    struct native_map map = shape_of(world->image, index);
    map.values = address_in(world, index, address);
    return map;
}

void world_describe(const struct world *world, uint64_t address, struct resident *resident)
{
    const struct image *image = world->image;
    for (size_t i = 0; i < image->maps.count; i++)
        resident->maps[i] = world_map(world, i, address);
    resident->post = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
    resident->own[0] = (struct memory_range){ address, world->size };
    resident->cpu_count = image->geometry.cpu_count;
    resident->slot_count = image->geometry.slot_count;
    resident->rows = resident->maps[MAP_state].values + image->rows_offset;
    resident->rows_size = image->rows_size;
    resident->threads = address_in(world, MAP_threads, address);
    resident->thread_size = thread_size(image);
    resident->nodes = address_in(world, MAP_unwind_nodes, address);
    resident->rules = address_in(world, MAP_unwind_cache, address);
}

void world_forget_threads(struct world *world, uint32_t survivor)
{
    struct native_map cpus = world_map(world, MAP_cpus, (uintptr_t)world->start);
    for (uint64_t cpu = 0; cpu < cpus.entries; cpu++) {
        struct cpu_state *state = (void *)(cpus.values + cpu * cpus.value_size);
        for (size_t slot = 0; slot < MAX_SLOTS; slot++)
            __atomic_store_n(&state->slot_busy[slot], 0, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&world->post->turn, GATE_FREE, __ATOMIC_RELEASE);
    if (!survivor)
        return;
    world->post->is_confined = false;
    struct thread_table *table = (void *)world_values(world, MAP_threads);
    for (size_t i = 0; i < COUNT_OF(table->tids); i++) {
        if (!table->tids[i])
            continue;
        struct thread_entry *entry =
            (void *)((uint8_t *)(table + 1) + i * thread_size(world->image));
        *entry = (struct thread_entry){ table->tids[i] == survivor ? THREAD_AFTER_EXEC : 0 };
    }
}
