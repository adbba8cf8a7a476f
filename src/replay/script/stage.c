/* Builds the stage, here and in the hosts, and answers the code that runs on it. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/embedded.h"
#include "replay/script/internal.h"
#include "x86/jit.h"

#define CODE_ALIGNMENT 64
/* File 0 of the store holds no file. The world is at its start. */
#define SCENE_IN_STORE (FILE_SIZE_LIMIT - (STAGE_SHARED_END - STAGE_SCENE))

static void *at(uint64_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): the stage has fixed addresses */
}

static const struct stage_exports *exports(void)
{
    return at(STAGE_CODE);
}

uint32_t stage_add(struct script *script, const void *bytes, size_t size)
{
    uint64_t address = script->code_end;
    if (size > STAGE_END - address)
        return 0;
    memcpy(at(address), bytes, size);
    script->code_end += size;
    return (uint32_t)address;
}

static bool add_program(struct script *script, enum script_source source, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    const struct script_program *program = &script->plan->programs[source];
    const struct resident *resident = at(STAGE_RESIDENT);
    struct jit_map maps[RESIDENT_MAPS];
    for (size_t i = 0; i < RESIDENT_MAPS; i++)
        maps[i] =
            (struct jit_map){ (uintptr_t)&resident->maps[i], (uintptr_t)resident->maps[i].values };
    struct jit_input input = { program->items,  program->count,     maps,
                               RESIDENT_MAPS,   exports()->helpers, NATIVE_HELPER_LIMIT,
                               .is_alone = true };
    struct jit_code code;
    if (!jit_compile(&arena, &input, &code, err))
        return false;
    script->code_end = round_up(script->code_end, CODE_ALIGNMENT);
    PRIVATE->programs[source] = (native_program *)at(stage_add(script, code.bytes, code.size));
    return PRIVATE->programs[source] || fail(err, NOWHERE, 0, "the script's code is too large");
}

static bool map_here(struct script *script, struct error *err)
{
    int store = store_fd(script->replayer->store);
    script->is_stage_mapped =
        mmap(at(STAGE_SCENE), STAGE_END - STAGE_SCENE, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
             0) != MAP_FAILED;
    if (!script->is_stage_mapped ||
        mmap(at(STAGE_SCENE), STAGE_SHARED_END - STAGE_SCENE, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED, store, SCENE_IN_STORE) == MAP_FAILED)
        return fail(err, NOWHERE, errno, "cannot map memory for the script at 0x%x", STAGE_SCENE);
    const struct script_client *client = &script->plan->client;
    return client->make_world(client->context, store, script->plan->census->free_address,
                              at(STAGE_RESIDENT), err);
}

bool stage_open(struct script *script, struct error *err)
{
    if (!map_here(script, err))
        return false;
    struct resident *resident = at(STAGE_RESIDENT);
    resident->own[1] = (struct memory_range){ STAGE_SCENE, sizeof(struct scene) };
    resident->main_stack = (struct memory_range){ STAGE_STACK, STAGE_RESIDENT - STAGE_STACK };
    script->thread_size = resident->thread_size;
    script->thread_entries = (uint8_t *)(resident->threads + 1);
    PRIVATE->control = script->control = (struct control *)resident->maps[MAP_state].values;
    script->post = resident->post;

    struct script_firing *hook = at(STAGE_HOOK_FIRING);
    begin_firing(hook, 0, &(struct general_registers){ 0 });
    hook->arguments[ARGUMENT_WEIGHT] = 1;
    script->code_end = STAGE_CODE;
    stage_add(script, agent_images[1].bytes, agent_images[1].size);
    for (enum script_source source = 0; source < SCRIPT_SOURCE_COUNT; source++)
        if (script->plan->programs[source].count && !add_program(script, source, err))
            return false;
    return true;
}

static bool share_with(const struct script *script, struct task *task, struct error *err)
{
    const uint64_t writable = PROT_READ | PROT_WRITE, flags = MAP_SHARED | MAP_FIXED;
    uint64_t end = round_up(script->code_end, PAGE_BYTES), size = end - STAGE_HOOK_FIRING;
    struct memory_range world = ((const struct resident *)at(STAGE_RESIDENT))->own[0];
    struct agent_batch batch = {
        3,
        { { SYS_mmap,
            { STAGE_SCENE, STAGE_SHARED_END - STAGE_SCENE, writable, flags, HOST_STORE_FD,
              SCENE_IN_STORE } },
          { SYS_mmap, { world.start, world.size, writable, flags, HOST_STORE_FD } },
          { SYS_mprotect, { STAGE_CODE, end - STAGE_CODE, PROT_READ | PROT_EXEC } } },
    };
    if (task_write(task, STAGE_HOOK_FIRING, at(STAGE_HOOK_FIRING), size) != size ||
        !task_call(task, &batch))
        return fail(err, NOWHERE, 0, "a process of the replay has been killed");
    for (size_t i = 0; i < batch.count; i++)
        if (batch.calls[i].result < 0)
            return fail(err, NOWHERE, (int)-batch.calls[i].result,
                        "cannot map the script into the replay");
    return true;
}

static void answer(void *context, enum scene_request request)
{
    if (request == ASK_TABLES)
        cast_furnish(context);
    else
        script_consume(context);
}

/* The consumer may fire counted rows, so it must wait until this firing has left the stage. */
static void answer_here(void *context, enum scene_request request)
{
    if (request == ASK_TABLES)
        cast_furnish(context);
}

static void call_on_stage(struct script *script, void *function, struct script_firing *firing,
                          uint64_t second, uint64_t third)
{
    exports()->call(function, (uintptr_t)firing, second, third);
    SCENE->given_ns = 0;
    if (SCENE->wants_consumer && !script->is_consuming)
        script_consume(script);
}

bool stage_share(struct script *script, struct error *err)
{
    struct replayer *replayer = script->replayer;
    if (!share_with(script, &replayer->blank, err))
        return false;
    VEC_EACH (thread, &replayer->threads)
        if (!share_with(script, &(*thread)->task, err))
            return false;
    cache_config(replayer->cache)->observer = exports()->observe;
    PRIVATE->answer = answer_here;
    PRIVATE->context = script;
    return mprotect(at(STAGE_CODE), STAGE_END - STAGE_CODE, PROT_READ | PROT_EXEC) == 0 ||
           fail(err, NOWHERE, errno, "cannot map the script's code");
}

void stage_close(struct script *script)
{
    if (script->is_stage_mapped)
        munmap(at(STAGE_SCENE), STAGE_END - STAGE_SCENE);
}

bool stage_take_signal(struct replayer *replayer, struct replay_thread *thread, int status)
{
    struct user_regs_struct *registers = &thread->task.host_registers;
    int signal = stop_signal(status);
    if (signal == SIGTRAP && registers->rip == STAGE_ASKED) {
        answer(replayer->hooks.context, SCENE->request);
    } else if ((signal == SIGSEGV || signal == SIGBUS) && registers->rip >= STAGE_COPY &&
               registers->rip < STAGE_COPY_FAILED) {
        registers->rip = STAGE_COPY_FAILED;
        tracee_set_registers(thread->task.host, registers);
    } else {
        return false;
    }
    tracee_resume(thread->task.host, PTRACE_CONT, 0);
    return true;
}

void stage_fire(struct script *script, struct script_firing *firing, enum script_source source,
                struct scene_instant instant, uint64_t time_ns)
{
    SCENE->instant = instant;
    SCENE->given_ns = time_ns;
    if (script->plan->programs[source].count)
        call_on_stage(script, (void *)exports()->fire, firing, source, 0);
    SCENE->given_ns = 0;
}

void stage_fire_rows(struct script *script, struct script_firing *firing, uint32_t rows,
                     uint64_t ticks)
{
    call_on_stage(script, (void *)exports()->fire_rows, firing, rows, ticks);
}
