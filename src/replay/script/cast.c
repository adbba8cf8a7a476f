/* The threads and processes of the recording, as clauses see them. */
#include <elf.h>
#include <string.h>
#include <sys/mman.h>

#include "replay/script/internal.h"

#define TRACER_NAME "dtrace"
#define TRACER_STORAGE 0
#define STACK_WORDS_LIMIT (1U << 20)

void cast_open(struct script *script)
{
    script->storage_count = TRACER_STORAGE + 1;
}

struct actor *cast_find(const struct script *script, uint32_t id)
{
    return table_get(&script->actors, &id, sizeof(id));
}

static void set_actor(struct script *script, uint32_t id, struct actor *actor)
{
    table_slot(&script->arena, &script->actors, &id, sizeof(id))->value = actor;
}

static struct troupe *add_troupe(struct script *script, uint32_t pid, const struct troupe *parent,
                                 uint64_t time_ns)
{
    struct troupe *troupe = must_calloc(1, sizeof(*troupe));
    if (parent) {
        *troupe = *parent;
        memcpy(troupe->ancestors + 1, parent->ancestors,
               sizeof(troupe->ancestors) - sizeof(troupe->ancestors[0]));
    } else {
        script->target = troupe;
    }
    troupe->task.ppid = parent ? parent->task.pid : script->plan->census->command_parent;
    troupe->ancestors[0] = troupe->task.ppid;
    troupe->task.pid = (int32_t)pid;
    troupe->task.thread_count = 0;
    troupe->task.start_ns = time_ns;
    return troupe;
}

/* Past the limit there is none, and assignments count as drops. */
static uint32_t take_storage(struct script *script)
{
    if (!script->free_storage.count)
        return script->storage_count++;
    uint32_t index = script->free_storage.items[--script->free_storage.count];
    memset(script->thread_entries + index * script->thread_size, 0, script->thread_size);
    return index;
}

struct actor *cast_add(struct script *script, const struct replay_thread *thread,
                       const struct actor *parent, uint64_t time_ns)
{
    struct troupe *troupe = parent ? parent->troupe : NULL;
    if (!troupe || (uint32_t)troupe->task.pid != thread->process)
        troupe = add_troupe(script, thread->process, troupe, time_ns);
    troupe->task.thread_count++;
    struct actor *actor = must_calloc(1, sizeof(*actor));
    *actor = (struct actor){ thread->id,           troupe,
                             take_storage(script), ++script->serial_count,
                             .absent_ns = time_ns, .seen_ns = time_ns };
    actor->blocked_signals = parent ? parent->blocked_signals : 0;
    set_actor(script, actor->id, actor);
    return actor;
}

static uint64_t word_at(const struct replay_thread *thread, uint64_t address)
{
    uint64_t word = 0;
    task_read(&thread->task, address, &word, sizeof(word));
    return word;
}

static void read_command(const struct replay_thread *thread, struct scene_task *task)
{
    char *text = task->command;
    size_t size =
        task_read(&thread->task, word_at(thread, task->argv), text, COMMAND_LINE_SIZE - 1);
    size_t length = 0;
    for (int32_t left = task->argc; length < size && (text[length] || --left > 0); length++)
        if (!text[length])
            text[length] = ' ';
    memset(text + length, 0, COMMAND_LINE_SIZE - length);
}

uint64_t cast_execute(struct script *script, struct actor *actor,
                      const struct replay_thread *thread)
{
    set_actor(script, actor->id, NULL);
    actor->id = thread->id;
    set_actor(script, actor->id, actor);

    actor->troupe->handled_signals = 0;
    struct scene_task *task = &actor->troupe->task;
    uint64_t top = thread->task.registers.general.r[RSP], path = 0;
    task->argc = (int32_t)word_at(thread, top);
    task->argv = top + sizeof(uint64_t);
    task->envp = task->argv + ((uint32_t)task->argc + UINT64_C(1)) * sizeof(uint64_t);
    read_command(thread, task);
    uint32_t *const ids[] = { &task->uid, &task->euid, &task->gid, &task->egid };
    uint64_t at = task->envp, end = at + STACK_WORDS_LIMIT * sizeof(uint64_t);
    while (at < end && word_at(thread, at))
        at += sizeof(uint64_t);
    at += sizeof(uint64_t);
    for (uint64_t type; at < end && (type = word_at(thread, at)); at += sizeof(Elf64_auxv_t)) {
        uint64_t value = word_at(thread, at + sizeof(uint64_t));
        if (type >= AT_UID && type <= AT_EGID)
            *ids[type - AT_UID] = (uint32_t)value;
        else if (type == AT_EXECFN)
            path = value;
    }
    return path;
}

static void list_code(struct script *script, const struct replay_thread *thread,
                      struct script_process *process)
{
    const struct space *space = thread->task.space;
    process->pid = (pid_t)thread->process;
    process->codes.count = 0;
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++)
        if (area->protection & PROT_EXEC)
            VEC_PUSH(&script->arena, &process->codes,
                     (struct script_code){ area->start, area->end, area->offset,
                                           census_file(script->plan->census, area->file) });
}

const struct script_process *script_target(struct script *script)
{
    VEC_EACH (thread, &script->replayer->threads) {
        const struct actor *actor = cast_find(script, (*thread)->id);
        if (actor && actor->troupe == script->target && (*thread)->task.space) {
            list_code(script, *thread, &script->target_code);
            break;
        }
    }
    return &script->target_code;
}

void cast_remove(struct script *script, struct actor *actor)
{
    struct troupe *troupe = actor->troupe;
    if (script->on_stage == actor)
        cast_present(script, NULL);
    if (troupe == script->target && troupe->task.thread_count == 1) {
        script_target(script);
        script->target = NULL;
    }
    if (!--troupe->task.thread_count)
        free(troupe);
    if (actor->storage < SCENE_THREAD_LIMIT)
        VEC_PUSH(&script->arena, &script->free_storage, actor->storage);
    set_actor(script, actor->id, NULL);
    free(actor);
}

static void copy_name(char name[TASK_NAME_SIZE], const struct replay_thread *thread)
{
    memset(name, 0, TASK_NAME_SIZE);
    memcpy(name, thread->name, strnlen(thread->name, TASK_NAME_SIZE - 1));
}

void cast_describe(struct script *script, const struct actor *actor, struct scene_task *task)
{
    const struct replay_thread *thread = replay_find_thread(script->replayer, actor->id);
    if (thread && thread->id == thread->process)
        copy_name(actor->troupe->task.process_name, thread);
    *task = actor->troupe->task;
    task->tid = (int32_t)actor->id;
    if (thread)
        copy_name(task->name, thread);
}

void cast_doubt_code(struct script *script)
{
    script->post->regions = script->post->view = 0;
    SCENE->lacks_tables = true;
}

void cast_present(struct script *script, struct actor *actor)
{
    struct scene *scene = SCENE;
    const struct replay_thread *thread =
        actor ? replay_find_thread(script->replayer, actor->id) : NULL;
    if (script->on_stage)
        script->on_stage->hooked = scene->hooked;
    if (!actor || !script->on_stage || actor->troupe != script->on_stage->troupe)
        cast_doubt_code(script);
    script->on_stage = actor;
    PRIVATE->host = thread ? thread->task.host : 0;
    scene->thread_pointer = thread ? thread->task.registers.fs_base : 0;
    scene->counters =
        actor && actor->troupe == script->target ? STAGE_COUNTERS : STAGE_IDLE_COUNTERS;
    if (!actor) {
        scene->task = (struct scene_task){ .name = TRACER_NAME, .process_name = TRACER_NAME };
        scene->ancestors[0] = 0;
        scene->storage = TRACER_STORAGE;
        scene->serial = 0;
        scene->absent_ns = script->plan->census->readings.items[0].monotonic_ns;
        return;
    }
    cast_describe(script, actor, &scene->task);
    memcpy(scene->ancestors, actor->troupe->ancestors, sizeof(scene->ancestors));
    scene->storage = actor->storage;
    scene->serial = actor->serial;
    scene->hooked = actor->hooked;
    scene->absent_ns = actor->absent_ns;
}

void cast_furnish(struct script *script)
{
    const struct replay_thread *thread =
        script->on_stage ? replay_find_thread(script->replayer, script->on_stage->id) : NULL;
    SCENE->lacks_tables = false;
    if (!thread)
        return;
    list_code(script, thread, &script->current_code);
    script->plan->client.furnish(script->plan->client.context, &script->current_code);
}
