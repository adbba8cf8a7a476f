/* The watch provider's probes, which are the replayer's watchpoints. */
#include <string.h>
#include <sys/mman.h>

#include "replay/script/internal.h"

static bool is_writable(const struct space *space, uint64_t address)
{
    const struct area *area = space_find(space, address);
    return area && area->protection & PROT_WRITE;
}

/* 0 while the process has not mapped the variable's file. */
static uint64_t address_of(const struct script_watch *watch, const struct space *space)
{
    if (!watch->file)
        return watch->address;
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++)
        if (area->file == watch->file && area->protection & PROT_EXEC)
            return area->start - area->offset + watch->address;
    return 0;
}

static void update(struct replayer *replayer, const struct script_watch *watch,
                   struct watchpoint **point)
{
    const struct replay_thread *thread = replay_find_process(replayer, (uint64_t)watch->pid);
    const struct space *space = thread ? thread->task.space : NULL;
    uint64_t address = space ? address_of(watch, space) : 0;
    if (*point && (*point)->address != address) {
        replay_remove_watchpoint(replayer, *point);
        *point = NULL;
    }
    /* Until then the loader is still laying the file out, which is no write to a variable. */
    if (!*point && address &&
        (!watch->file ||
         (is_writable(space, address) && is_writable(space, address + watch->size - 1))))
        *point = replay_add_watchpoint(replayer, (uint32_t)watch->pid, address, watch->size,
                                       WATCH_WRITES);
}

void watches_update(struct script *script)
{
    for (size_t i = 0; i < script->plan->watches.count; i++)
        update(script->replayer, &script->plan->watches.items[i], &script->watchpoints[i]);
}

static void take_arguments(const struct watchpoint *point, uint64_t arguments[WATCH_ARGUMENT_COUNT])
{
    uint64_t offset = point->touched_address - point->address;
    size_t shown = MIN(point->touched_size, sizeof(SCENE->old_bytes));
    memcpy(SCENE->old_bytes, point->old_value + offset, shown);
    memcpy(SCENE->new_bytes, point->value + offset, shown);
    arguments[WATCH_ADDRESS] = point->touched_address;
    arguments[WATCH_SIZE] = point->touched_size;
    arguments[WATCH_OLD_BYTES] = (uintptr_t)SCENE->old_bytes;
    arguments[WATCH_NEW_BYTES] = (uintptr_t)SCENE->new_bytes;

    /* What fits in a word is shown whole, even if only a part of it was written. */
    bool is_word = point->size <= sizeof(uint64_t);
    size_t size = is_word ? point->size : MIN(point->touched_size, sizeof(uint64_t));
    arguments[WATCH_OLD] = arguments[WATCH_NEW] = 0;
    memcpy(&arguments[WATCH_OLD], point->old_value + (is_word ? 0 : offset), size);
    memcpy(&arguments[WATCH_NEW], point->value + (is_word ? 0 : offset), size);
}

void watches_fire(struct script *script, struct script_firing *firing, struct scene_instant instant,
                  uint64_t time_ns)
{
    for (uint32_t i = 0; i < script->plan->watches.count; i++) {
        const struct watchpoint *point = script->watchpoints[i];
        if (!point || !point->fired)
            continue;
        firing->native.cookie = i;
        instant.count = point->first_count;
        take_arguments(point, firing->arguments);
        stage_fire(script, firing, SCRIPT_WATCH, instant, time_ns);
    }
}

/* The instruction has run. It is shown as the current one, with a frame to match. */
void watches_fire_for_instruction(struct script *script)
{
    const struct task *task = &script->replayer->current->task;
    struct instant store = script->replayer->previous;
    struct general_registers registers = task->registers.general;
    struct x86_instruction instruction;
    struct script_firing firing;
    registers.pc = store.pc;
    if (task_instruction_at(task, store.pc, &instruction) &&
        (instruction.kind == X86_CALL || instruction.kind == X86_CALL_INDIRECT ||
         (instruction.name && strncmp(instruction.name, "push", strlen("push")) == 0)))
        registers.r[RSP] += sizeof(uint64_t);
    begin_firing(&firing, 0, &registers);
    watches_fire(script, &firing, (struct scene_instant){ store.event + 1, store.ticks, store.pc },
                 0);
}
