#include "trace/unwind_maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>

/* Lists are numbered apart from trees, and anew each time, so a walk never mixes two of them. */
#define LIST_BIT 0x80000000U
#define TRIES 3

static bool put(struct unwind_maps *maps, int fd, uint32_t key, const void *value)
{
    /* The kernel refills its small cache of elements in the background. */
    for (int i = 0; i < TRIES; i++)
        if (bpf_map_update_elem(fd, &key, value, BPF_ANY) == 0)
            return true;
    if (!maps->has_warned)
        warn_at(maps->modules->warner, NOWHERE,
                "the kernel takes no more unwind tables (%s), so stacks may be cut short",
                strerror(errno));
    maps->has_warned = true;
    return false;
}

bool unwind_maps_find(const struct unwind_maps *maps, pid_t pid, struct unwind_process *process)
{
    return bpf_map_lookup_elem(maps->processes_fd, &pid, process) == 0;
}

static void remove_list(const struct unwind_maps *maps, uint32_t number)
{
    union unwind_node node;
    while (number && bpf_map_lookup_and_delete_elem(maps->nodes_fd, &number, &node) == 0)
        number = node.regions[NODE_REGIONS - 1].next_node;
}

/* From the last node to the first. Gives the first one's number, or 0. */
static uint32_t put_list(struct unwind_maps *maps, const struct regions *regions)
{
    uint32_t next = 0;
    for (size_t index = (MAX(regions->count, 1) - 1) / NODE_REGIONS + 1; index-- > 0;) {
        union unwind_node node;
        for (size_t i = 0, at = index * NODE_REGIONS; i < NODE_REGIONS; i++, at++)
            node.regions[i] = at < regions->count
                                  ? modules_unwinding(maps->modules, &regions->items[at], false)
                                  : (struct unwind_region){ NO_REGION, NO_REGION };
        node.regions[NODE_REGIONS - 1].next_node = next;
        uint32_t number = LIST_BIT | maps->list_count++;
        if (!put(maps, maps->nodes_fd, number, &node)) {
            remove_list(maps, next);
            return 0;
        }
        next = number;
    }
    return next;
}

void unwind_maps_put(struct unwind_maps *maps, pid_t pid, struct unwind_process process,
                     const struct view *view)
{
    for (const struct unwind_nodes *nodes = &maps->modules->nodes;
         maps->sent_count < nodes->list.count; maps->sent_count++)
        put(maps, maps->nodes_fd, (uint32_t)(FIRST_NODE + maps->sent_count),
            nodes->list.items[maps->sent_count]);

    struct unwind_process former;
    bool had_former = unwind_maps_find(maps, pid, &former);
    process.owner = view->number;
    process.regions = put_list(maps, &view->regions);
    if (!process.regions || !put(maps, maps->processes_fd, (uint32_t)pid, &process)) {
        remove_list(maps, process.regions);
        unwind_maps_remove(maps, pid);
    } else if (had_former) {
        remove_list(maps, former.regions);
    }
}

void unwind_maps_remove(struct unwind_maps *maps, pid_t pid)
{
    struct unwind_process process;
    if (bpf_map_lookup_and_delete_elem(maps->processes_fd, &pid, &process) == 0)
        remove_list(maps, process.regions);
}

void unwind_maps_sweep(struct unwind_maps *maps, bool removes_all)
{
    pid_t pid, next = 0;
    bool has_next = bpf_map_get_next_key(maps->processes_fd, NULL, &next) == 0;
    while (has_next) {
        pid = next;
        has_next = bpf_map_get_next_key(maps->processes_fd, &pid, &next) == 0;
        if (removes_all || (kill(pid, 0) != 0 && errno == ESRCH))
            unwind_maps_remove(maps, pid);
    }
}
