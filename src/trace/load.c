/* Puts a compiled script into the kernel: its maps, its programs, and their ties to events. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "kernel/features.h"
#include "kernel/machine.h"
#include "kernel/objects.h"
#include "trace/run.h"

/* Takes what a call gave back, so that it is closed with the run. */
static bool keep(struct run *run, int fd)
{
    if (fd >= 0)
        VEC_PUSH(run->arena, &run->descriptors, fd);
    return fd >= 0;
}

static bool create_maps(struct run *run, int btf_fd, struct error *err)
{
    const struct image *image = &run->image;
    run->map_fds = NEW_ARRAY(run->arena, int, image->maps.count);
    for (size_t i = 0; i < image->maps.count; i++) {
        const struct map_spec *spec = &image->maps.items[i];
        struct map_request request = {
            spec->type,  spec->key_size, spec->value_size,        spec->entries,
            spec->flags, btf_fd,         .purpose = spec->purpose
        };
        if (i == MAP_threads) {
            request.entries = 0;
            request.key_type_id = image->types.thread_key_id;
            request.value_type_id = image->types.thread_value_id;
        }
        run->map_fds[i] = spec->entries ? create_map(&request, err) : -1;
        if (spec->entries && !keep(run, run->map_fds[i]))
            return false;
    }
    return true;
}

/* Gives NULL for a map that does not exist. */
static bool share_map(struct run *run, enum map_index index, uint8_t **start, struct error *err)
{
    const struct map_spec *spec = &run->image.maps.items[index];
    struct shared_region region = { NULL, (size_t)spec->entries * spec->value_size };
    if (region.size) {
        region.start =
            mmap(NULL, region.size, PROT_READ | PROT_WRITE, MAP_SHARED, run->map_fds[index], 0);
        if (region.start == MAP_FAILED)
            return fail(err, NOWHERE, errno, "cannot map %s", spec->purpose);
        VEC_PUSH(run->arena, &run->regions, region);
    }
    *start = region.start;
    return true;
}

static bool share_memory(struct run *run, struct error *err)
{
    static const enum map_index buffer_maps[BUFFER_KIND_COUNT] = { MAP_records, MAP_aggregations };
    const struct image *image = &run->image;
    const struct map_spec *specs = image->maps.items;
    uint8_t *starts[MAP_aggregations + 1];
    for (enum map_index index = MAP_state; index <= MAP_aggregations; index++)
        if (!share_map(run, index, &starts[index], err))
            return false;
    if (image->constants_size)
        memcpy(starts[MAP_state] + image->constants_offset, image->constants,
               image->constants_size);

    struct cpu_memory *cpus = NEW_ARRAY(run->arena, struct cpu_memory, image->geometry.cpu_count);
    for (size_t cpu = 0; cpu < image->geometry.cpu_count; cpu++) {
        cpus[cpu].state = (void *)(starts[MAP_cpus] + cpu * specs[MAP_cpus].value_size);
        for (size_t kind = 0; kind < BUFFER_KIND_COUNT; kind++) {
            enum map_index index = buffer_maps[kind];
            for (size_t half = 0; starts[index] && half < 2; half++)
                cpus[cpu].halves[kind][half] =
                    starts[index] + (2 * cpu + half) * specs[index].value_size;
        }
    }
    run->memory = (struct shared_memory){ image->geometry, (void *)starts[MAP_state], cpus,
                                          monotonic_offset_ns() };
    return doorbell_open(&run->doorbell, run->map_fds[MAP_doorbell], err);
}

static bool load_chain(struct run *run, size_t index, int btf_fd, struct liberties liberties,
                       struct error *err)
{
    struct planned_firing *planned = run->firings.items[index];
    AUTO_ARENA struct arena arena = { 0 };
    program_chain chain;
    if (!codegen_link(run->codegen, &arena, index, liberties, &chain, err))
        return false;
    int *continuations = &run->map_fds[MAP_continuations];
    if (chain.count > 1) {
        struct map_request request = { BPF_MAP_TYPE_PROG_ARRAY, sizeof(uint32_t), sizeof(int),
                                       (uint32_t)chain.count, .purpose = "a chain of programs" };
        *continuations = create_map(&request, err);
        if (!keep(run, *continuations))
            return false;
    }
    for (uint32_t part = 0; part < chain.count; part++) {
        const struct linked_program *program = &chain.items[part];
        struct program_request request = {
            .event = &planned->site->event,
            .code = program->code.items,
            .length = program->code.count,
            .map_fds = run->map_fds,
            .btf_fd = btf_fd,
            .functions = program->functions.items,
            .function_count = program->functions.count,
            .may_sleep = liberties.may_sleep,
            .is_trial = liberties.may_sleep || liberties.direct_loads,
            .log = run->options->bpflog ? stderr : NULL,
        };
        int fd = load_program(&request, err);
        if (!keep(run, fd) || (part && !set_continuation(*continuations, part, fd, err)))
            return false;
        if (!part)
            planned->program_fd = fd;
    }
    return true;
}

/* What a kernel accepts is found by asking, from the best form down to the plainest. */
static bool load_firing(struct run *run, size_t index, int btf_fd, struct error *err)
{
    const struct planned_firing *planned = run->firings.items[index];
    if (planned->firing.role == FIRING_GATE)
        return load_chain(run, index, btf_fd, (struct liberties){ false, true }, err);
    bool has_arguments_in_memory = planned->firing.event.place == EVENT_IN_PROCESS;
    bool wants_pages = false;
    if (planned->site->may_sleep)
        VEC_EACH (enabling, &planned->firing.enablings)
            wants_pages = wants_pages || clause_reads_process(enabling->clause) ||
                          (has_arguments_in_memory && clause_used_arguments(enabling->clause));
    return (wants_pages && load_chain(run, index, btf_fd, (struct liberties){ true, true }, err)) ||
           load_chain(run, index, btf_fd, (struct liberties){ true, false }, err) ||
           load_chain(run, index, btf_fd, (struct liberties){ false, false }, err);
}

static bool load_programs(struct run *run, int btf_fd, struct error *err)
{
    struct progress progress = { run->request->notifier, "loaded", "programs", run->firings.count };
    for (size_t i = 0; i < run->firings.count; i++) {
        progress_report(&progress, i);
        if (run->firings.items[i]->firing.event.is_native || load_firing(run, i, btf_fd, err))
            continue;
        struct planned_firing *planned = run->firings.items[i];
        if (planned->is_speculative) {
            planned->program_fd = -1;
            planned->refusal = arena_copy(run->arena, err, sizeof(*err));
            continue;
        }
        /* The event is to blame only if the kernel refuses even an empty program for it. */
        const struct event *event = &planned->site->event;
        struct error reason;
        if (!event->is_optional || try_loading(event, &reason))
            return false;
        error_set(&reason, NOWHERE, 0, "%s", event->name);
        attachments_skip(run->attachments, &reason);
    }
    return true;
}

/* The kernel runs a tracepoint's programs as they were attached, but a function's backwards. */
static bool attach_in_running_order(struct run *run, struct error *err)
{
    size_t count = run->firings.count;
    for (size_t step = 0; step < 2 * count; step++) {
        bool is_backwards = step >= count;
        const struct planned_firing *planned =
            run->firings.items[is_backwards ? 2 * count - 1 - step : step];
        const struct event *event = &planned->site->event;
        if (planned->program_fd >= 0 && !event_is_uprobe(event) &&
            event_is_function(event) == is_backwards &&
            !attachments_add(run->attachments, event, planned->program_fd, err))
            return false;
    }
    return true;
}

bool load_firings(struct run *run, struct error *err)
{
    raise_descriptor_limit();
    int btf_fd = load_btf(run->image.types.bytes, run->image.types.size, err);
    if (!keep(run, btf_fd) || !create_maps(run, btf_fd, err) || !share_memory(run, err))
        return false;
    size_t steps = user_attachment_steps(run);
    VEC_EACH (planned, &run->firings)
        if (!event_is_uprobe(&(*planned)->site->event))
            steps += attachment_steps(&(*planned)->site->event);
    run->attachments = attachments_open(run->target.cpu_count, run->request->notifier, steps);
    if (!load_programs(run, btf_fd, err))
        return false;
    if (!attach_in_running_order(run, err) || !attach_user_probes(run, err))
        return false;
    attachments_report_skipped(run->attachments, run->request->warner);
    return true;
}

void unload_firings(struct run *run)
{
    close_user_probes(run);
    attachments_close(run->attachments);
    doorbell_close(&run->doorbell);
    VEC_EACH (region, &run->regions)
        munmap(region->start, region->size);
    VEC_EACH (fd, &run->descriptors)
        close_fd(fd);
}
