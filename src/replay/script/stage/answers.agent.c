/* What a live process would ask of the kernel, answered from the scene. */
#include "replay/script/stage/internal.h"

void stage_ask(enum scene_request request)
{
    SCENE->request = request;
    if (PRIVATE->answer)
        PRIVATE->answer(PRIVATE->context, request);
    else
        stage_trap();
}

static bool copy_from_host(const struct memory_range *here, const struct memory_range *there)
{
    int64_t result = SYS_process_vm_readv;
    register const void *fourth __asm__("r10") = there;
    register uint64_t fifth __asm__("r8") = 1;
    register uint64_t sixth __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"((int64_t)PRIVATE->host), "S"(here), "d"(1), "r"(fourth), "r"(fifth),
                       "r"(sixth)
                     : "rcx", "r11", "memory");
    return result == (int64_t)there->size;
}

/* The resident's code makes one call that matters here: to read memory that may be bad. */
int64_t system_call(UNUSED const struct resident *resident, int64_t number,
                    const uint64_t arguments[6])
{
    if (number != SYS_process_vm_readv)
        return -ENOSYS;
    const struct memory_range *here = pointer_at(arguments[1]), *there = pointer_at(arguments[3]);
    if (there->start - RESERVED_START < RESERVED_END - RESERVED_START)
        return -EFAULT;
    bool is_read = PRIVATE->answer ? copy_from_host(here, there)
                                   : stage_copy(pointer_at(here->start), there->start, there->size);
    return is_read ? (int64_t)there->size : -EFAULT;
}

/* It only spaces out questions about unknown code, and those cost nothing here. */
uint64_t now_ns(UNUSED const struct resident *resident)
{
    return PRIVATE->serial_ns += NS_PER_SECOND;
}

void wait_at_gate(UNUSED const struct resident *resident, UNUSED enum errand errand,
                  UNUSED uint64_t argument)
{
    if (SCENE->lacks_tables)
        stage_ask(ASK_TABLES);
}

uint32_t own_tid(UNUSED const struct resident *resident)
{
    return (uint32_t)SCENE->task.tid;
}

uint64_t thread_pointer(UNUSED const struct resident *resident)
{
    return SCENE->thread_pointer;
}

/* No other thread runs, so there is nobody to wait for. */
bool give_way(UNUSED const struct resident *resident, UNUSED uint64_t *since_ns)
{
    return false;
}

struct thread_entry *find_thread(const struct resident *resident, UNUSED bool creates)
{
    uint32_t index = SCENE->storage;
    if (index >= SCENE_THREAD_LIMIT)
        return NULL;
    return (void *)((uint8_t *)(resident->threads + 1) + index * resident->thread_size);
}

HELPER(thread_storage)
{
    struct thread_entry *entry = find_thread(firing->resident, a);
    return entry ? (uintptr_t)(entry + 1) : 0;
}

HELPER(ring)
{
    SCENE->wants_consumer = true;
    return 0;
}

/* No two firings have one time, since that is how the consumer tells them apart. */
static uint64_t firing_time(void)
{
    struct scene *scene = SCENE;
    if (!scene->firing_ns) {
        uint64_t time_ns = scene->given_ns ? scene->given_ns
                                           : time_at_ticks(&scene->stretch, scene->instant.ticks);
        scene->firing_ns = MAX(time_ns, scene->clock_ns);
        scene->clock_ns = scene->firing_ns + 1;
    }
    return scene->firing_ns;
}

HELPER(clock)
{
    return firing_time();
}

HELPER(random)
{
    return (uint32_t)hash_word(hash_word(0, SCENE->random += HASH_MULTIPLIER), 0);
}

HELPER(identity)
{
    const struct scene_task *task = &SCENE->task;
    switch (a) {
    case IDENTITY_PID:
        return (uint32_t)task->pid;
    case IDENTITY_TID:
        return (uint32_t)task->tid;
    case IDENTITY_PPID:
        return (uint32_t)task->ppid;
    case IDENTITY_UID:
        return task->uid;
    case IDENTITY_GID:
        return task->gid;
    case IDENTITY_THREAD_POINTER:
        return SCENE->serial;
    default:
        return firing_time() - SCENE->absent_ns;
    }
}

HELPER(command_name)
{
    copy_bytes(pointer_at(a), SCENE->task.name, TASK_NAME_SIZE);
    return 0;
}

HELPER(descends_from)
{
    bool is_found = b == (uint32_t)SCENE->task.pid;
    for (size_t i = 0; i < RESIDENT_ANCESTORS && SCENE->ancestors[i]; i++)
        is_found |= b == (uint32_t)SCENE->ancestors[i];
    return is_found;
}
