/* The stages of a run, as far as they are about worlds and the clauses that the tracer runs. */
#include "trace/native/native.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "kernel/machine.h"
#include "trace/native/tables.h"

bool residence_has_ended(struct residence *residence)
{
    if (!residence->has_ended && poll(&(struct pollfd){ residence->pidfd, POLLIN }, 1, 0) > 0) {
        residence->has_ended = true;
        /* Or the consumer would wait for the firings that died with it. */
        world_forget_threads(residence->world, 0);
    }
    return residence->has_ended;
}

static void vacate(struct residence *residence)
{
    forget_plans(residence);
    rows_free(&residence->rows);
    world_close(residence->world);
    if (residence->tables)
        arena_free(&residence->tables->arena);
    residence->rows = (struct row_memory){ 0 };
    residence->world = NULL;
    residence->tables = NULL;
    residence->is_chosen = false;
}

bool native_begin_plan(struct run *run, struct error *err)
{
    const struct user_probes *probes = catalog_user_probes(run->catalog);
    if (run->is_privileged && (!probes || !user_interests(probes)->count))
        return true;
    if (!run->native) {
        run->native = NEW(run->arena, struct native_run);
        *run->native =
            (struct native_run){ run, .records_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                 .gate_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
        if (run->native->records_fd < 0 || run->native->gate_fd < 0)
            return fail(err, NOWHERE, errno, "cannot make an eventfd");
    }
    struct native_run *native = run->native;
    native_move_out(run, false);
    VEC_EACH (residence, &native->residences)
        vacate(*residence);
    native->is_settled = false;
    native->program = (bpf_code){ 0 };
    native->groups = groups_find(run);
    return true;
}

/* The process whose variables a tick uses, or NULL. */
static struct residence *owner_of(struct native_run *native, const struct planned_firing *planned)
{
    if (planned->site->event.kind == EVENT_TIMER)
        VEC_EACH (enabling, &planned->firing.enablings)
            if (is_bound_inside(native, enabling->clause))
                return residence_of(
                    native, group_root(needs_of_clause(native, enabling->clause)->group)->pid);
    return NULL;
}

void native_end_plan(struct run *run)
{
    if (run->native)
        VEC_EACH (planned, &run->firings)
            if ((*planned)->firing.event.place == EVENT_IN_KERNEL)
                (*planned)->firing.event.is_native =
                    !run->is_privileged || owner_of(run->native, *planned);
}

bool link_natively(const struct run *run, const struct planned_firing *planned, struct arena *arena,
                   bpf_code *code, struct error *err)
{
    size_t index = 0;
    program_chain chain;
    while (run->firings.items[index] != planned)
        index++;
    if (!codegen_link(run->codegen, arena, index, (struct liberties){ 0 }, &chain, err))
        return false;
    *code = chain.items[0].code;
    return true;
}

void add_world_buffers(struct run *run, const struct world *world, bool is_untrusted)
{
    static const enum map_index buffer_maps[BUFFER_KIND_COUNT] = { MAP_records, MAP_aggregations };
    struct shared_memory *memory = &run->memory;
    uint32_t first = memory->geometry.cpu_count, count = run->image.geometry.cpu_count;
    struct cpu_memory *cpus = NEW_ARRAY(run->arena, struct cpu_memory, first + count);
    for (uint32_t i = 0; i < first; i++)
        cpus[i] = memory->cpus[i];
    struct native_map states = world_map(world, MAP_cpus, (uintptr_t)world->start);
    for (uint64_t cpu = 0; cpu < count; cpu++) {
        struct cpu_memory *one = &cpus[first + cpu];
        *one = (struct cpu_memory){ (void *)(states.values + cpu * states.value_size),
                                    .record_capacity = run->image.native_record_capacity, first,
                                    is_untrusted };
        for (size_t kind = 0; kind < BUFFER_KIND_COUNT; kind++) {
            struct native_map map = world_map(world, buffer_maps[kind], (uintptr_t)world->start);
            for (uint64_t half = 0; map.entries && half < 2; half++)
                one->halves[kind][half] = map.values + (2 * cpu + half) * map.value_size;
        }
    }
    memory->cpus = cpus;
    memory->geometry.cpu_count = first + count;
}

static bool open_home(struct run *run, struct error *err)
{
    struct native_run *native = run->native;
    if (native->home)
        return true;
    native->home = world_create(&run->image, err);
    if (!native->home || !post_open(native->home, native->records_fd, native->gate_fd, err))
        return false;
    if (!run->is_privileged) {
        run->memory = (struct shared_memory){ run->image.geometry, native->home->control,
                                              .clock_offset_ns = monotonic_offset_ns() };
        run->memory.geometry.cpu_count = 0;
        run->attachments = attachments_open(run->target.cpu_count, run->request->notifier, 0);
    }
    /* A tick may commit a speculation that a process has written. */
    add_world_buffers(run, native->home, run->is_privileged);
    return true;
}

static void fire_tick(void *station)
{
    station_fire(station);
}

static bool open_station(struct run *run, struct planned_firing *planned, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    const struct residence *owner = owner_of(run->native, planned);
    bpf_code code;
    if (!open_home(run, err) || !link_natively(run, planned, &arena, &code, err))
        return false;
    const struct world *home = run->native->home;
    planned->station =
        station_open(owner ? owner->world : home, home, &code, run->memory.clock_offset_ns, err);
    if (planned->station && planned->site->event.kind == EVENT_TIMER)
        attachments_add_timer(run->attachments, &planned->site->event, fire_tick, planned->station);
    return planned->station;
}

bool native_open(struct run *run, struct error *err)
{
    if (!run->native)
        return true;
    if (!run->is_privileged && !open_home(run, err))
        return false;
    VEC_EACH (planned, &run->firings)
        if ((*planned)->firing.event.is_native &&
            (*planned)->firing.event.place == EVENT_IN_KERNEL && !open_station(run, *planned, err))
            return false;
    VEC_EACH (each, &run->native->residences) {
        struct residence *residence = *each;
        if (!residence->world)
            continue;
        add_world_buffers(run, residence->world, run->is_privileged);
        residence->tables = NEW(run->arena, struct world_tables);
        residence->tables->world = residence->world;
        user_stacks_furnish(run->user_stacks, residence->pid, residence->tables, false);
    }
    return true;
}

int native_doorbell(const struct run *run)
{
    return run->native ? run->native->records_fd : -1;
}

void native_relay(struct run *run)
{
    struct control *own = run->memory.control;
    eventfd_t count;
    if (!run->native)
        return;
    eventfd_read(run->native->records_fd, &count);
    VEC_EACH (residence, &run->native->residences) {
        struct control *its = (*residence)->world ? (*residence)->world->control : NULL;
        if (!its)
            continue;
        residence_has_ended(*residence);
        /* Every firing reads this cache line. */
        if (its->wall_offset_ns != own->wall_offset_ns)
            its->wall_offset_ns = own->wall_offset_ns;
        if (__atomic_load_n(&its->activity, __ATOMIC_ACQUIRE) == ACTIVITY_STOPPED &&
            __sync_bool_compare_and_swap(&own->activity, ACTIVITY_TRACING, ACTIVITY_STOPPED))
            own->exit_status = its->exit_status;
    }
}

void native_set_activity(struct run *run, enum activity activity)
{
    if (run->native)
        VEC_EACH (residence, &run->native->residences)
            if ((*residence)->world)
                __atomic_store_n(&(*residence)->world->control->activity, activity,
                                 __ATOMIC_SEQ_CST);
}

void native_close(struct run *run)
{
    struct native_run *native = run->native;
    if (!native)
        return;
    VEC_EACH (planned, &run->firings)
        station_close((*planned)->station);
    VEC_EACH (residence, &native->residences) {
        vacate(*residence);
        close_fd(&(*residence)->pidfd);
    }
    world_close(native->home);
    close_fd(&native->records_fd);
    close_fd(&native->gate_fd);
    arena_free(&native->arena);
}
