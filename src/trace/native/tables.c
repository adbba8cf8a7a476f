#include "trace/native/tables.h"

/* Gives its number, or 0 if there is no room. */
static uint32_t put_node(struct world_tables *tables, const union unwind_node *node)
{
    if (FIRST_NODE + tables->used_count == WORLD_NODES)
        return 0;
    uint32_t number = FIRST_NODE + tables->used_count++;
    ((union unwind_node *)world_values(tables->world, MAP_unwind_nodes))[number] = *node;
    return number;
}

static uint32_t put_tree(struct world_tables *tables, const struct modules *modules, uint32_t root)
{
    union unwind_node node = *modules->nodes.list.items[root - FIRST_NODE];
    for (size_t i = 0; i < NODE_ROWS; i++)
        if (node.starts[i] != NO_ROW && node.rules[i].kind == RULE_NODE)
            node.rules[i].offset =
                (int32_t)put_tree(tables, modules, (uint32_t)node.rules[i].offset);
    return put_node(tables, &node);
}

static uint32_t *recall(struct world_tables *tables, struct table *table, uint32_t key)
{
    struct table_entry *entry = table_slot(&tables->arena, table, &key, sizeof(key));
    if (!entry->value)
        entry->value = NEW(&tables->arena, uint32_t);
    return entry->value;
}

static struct unwind_region put_region(struct world_tables *tables, struct modules *modules,
                                       const struct region *region, bool walks)
{
    struct unwind_region unwinding = modules_unwinding(modules, region, walks);
    if (unwinding.table < FIRST_NODE)
        return unwinding;
    uint32_t *root = recall(tables, &tables->trees, unwinding.table);
    if (!*root)
        *root = put_tree(tables, modules, unwinding.table);
    unwinding.table = *root;
    return unwinding;
}

static uint32_t put_list(struct world_tables *tables, struct modules *modules,
                         const struct regions *regions, bool walks)
{
    uint32_t next = 0;
    for (size_t index = (MAX(regions->count, 1) - 1) / NODE_REGIONS + 1; index-- > 0;) {
        union unwind_node node;
        for (size_t i = 0, at = index * NODE_REGIONS; i < NODE_REGIONS; i++, at++)
            node.regions[i] = at < regions->count
                                  ? put_region(tables, modules, &regions->items[at], walks)
                                  : (struct unwind_region){ NO_REGION, NO_REGION };
        node.regions[NODE_REGIONS - 1].next_node = next;
        next = put_node(tables, &node);
    }
    return next;
}

void world_tables_put(struct world_tables *tables, struct modules *modules, const struct view *view,
                      bool walks)
{
    uint32_t *list = recall(tables, &tables->lists, view->number);
    if (!*list)
        *list = put_list(tables, modules, &view->regions, walks);
    if (!*list && !tables->has_warned)
        warn_at(modules->warner, NOWHERE,
                "a process has no room for more unwind tables, so stacks may be cut short");
    tables->has_warned |= !*list;
    __atomic_store_n(&tables->world->post->view, view->number, __ATOMIC_RELEASE);
    if (*list)
        __atomic_store_n(&tables->world->post->regions, *list, __ATOMIC_RELEASE);
}
