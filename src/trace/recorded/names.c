/* The unwind tables and the symbols of a recording's processes, from the files that it holds. */
#include <fcntl.h>

#include "trace/recorded/recorded.h"

static struct module *module_of(struct recorded_run *recorded, const struct census_file *file,
                                pid_t pid)
{
    struct modules *modules = &recorded->modules;
    struct table_entry *entry =
        file ? table_slot(&modules->arena, &recorded->modules_by_file, &file->id, sizeof(file->id))
             : table_slot(&modules->arena, &recorded->modules_by_jit, &pid, sizeof(pid));
    if (!entry->value)
        entry->value =
            file ? modules_add_file(modules, file->path, fcntl(file->fd, F_DUPFD_CLOEXEC, 0))
                 : modules_add_jit(modules, pid);
    return entry->value;
}

static const struct view *view_of_process(struct recorded_run *recorded,
                                          const struct script_process *process)
{
    struct regions regions = { 0 };
    VEC_EACH (code, &process->codes)
        regions_add(&regions, (struct region){ code->start, code->end,
                                               code->file ? code->offset : code->start,
                                               module_of(recorded, code->file, process->pid) });
    const struct view *view = views_intern(&recorded->views, &regions);
    free(regions.items);
    return view;
}

void names_furnish(void *context, const struct script_process *process)
{
    struct recorded_run *recorded = context;
    world_tables_put(&recorded->tables, &recorded->modules, view_of_process(recorded, process),
                     recorded->run.image.walks_user_stacks);
}

/* An address that has no owner, as in END, is $target's. */
static const struct view *view_of(struct recorded_run *recorded, uint64_t owner)
{
    uint64_t number = owner & OWNER_NUMBER_MASK;
    return number ? views_find(&recorded->views, number)
                  : view_of_process(recorded, script_target(recorded->script));
}

void names_settle(void *context, struct user_addresses *addresses)
{
    struct recorded_run *recorded = context;
    const struct view *view = addresses->owner ? view_of(recorded, addresses->owner) : NULL;
    if (view && !addresses->is_symbol)
        addresses->owner =
            (addresses->owner & OWNER_IS_CUT_SHORT) |
            views_narrow(&recorded->views, view, addresses->bytes, addresses->size)->number;
}

struct symbol_name names_find(void *context, bool is_user, uint64_t owner, uint64_t address)
{
    const struct view *view = is_user ? view_of(context, owner) : NULL;
    struct address_name name = view ? view_name(view, address) : (struct address_name){ 0 };
    return (struct symbol_name){ name.module, name.function, name.offset };
}

void names_close(struct recorded_run *recorded)
{
    arena_free(&recorded->tables.arena);
    arena_free(&recorded->views.arena);
    modules_free(&recorded->modules);
}
