/*
 * Reading from addresses that may be bad. A handler for SIGSEGV would collide with the program's
 * own, so the kernel does the copying, unless the memory is the script's or the thread's stack.
 */
#include "inject/resident/frame.h"
#include "inject/resident/internal.h"

/* How far above a firing its own return address and the red zone reach. */
#define ABOVE_FIRING (FIRING_SIZE + 3 * sizeof(uint64_t) + RED_ZONE)
#define DEEPEST_PROVEN_STACK (1024 * PAGE)

typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));

void copy_bytes(void *to, const void *from, uint64_t size)
{
    uint64_t done = 0;
    for (; size - done >= sizeof(uint64_t); done += sizeof(uint64_t))
        *(unaligned_word *)((char *)to + done) =
            *(const unaligned_word *)((const char *)from + done);
    for (; done < size; done++)
        ((char *)to)[done] = ((const char *)from)[done];
}

void zero_words(void *to, uint64_t size)
{
    for (uint64_t done = 0; done < size; done += sizeof(uint64_t))
        *(unaligned_word *)((char *)to + done) = 0;
}

static bool copy_by_kernel(const struct resident *resident, void *to, uint64_t size,
                           uint64_t address)
{
    struct memory_range here = { (uintptr_t)to, size }, there = { address, size };
    return !resident->is_tracer &&
           SYSTEM(resident, process_vm_readv, own_tid(resident), (uintptr_t)&here, 1,
                  (uintptr_t)&there, 1) == (int64_t)size;
}

/* A thread's stack ends at its thread pointer, and a guard page parts it from other memory. */
static __attribute__((noinline)) uint64_t top_of_thread_stack(const struct resident *resident,
                                                              uint64_t pointer)
{
    uint64_t top = thread_pointer(resident);
    struct thread_entry *thread =
        top - pointer < DEEPEST_PROVEN_STACK ? find_thread(resident, true) : NULL;
    if (!thread)
        return 0;
    uint64_t bottom = thread->stack_bottom ? thread->stack_bottom : top / PAGE * PAGE;
    for (uint8_t byte; bottom > pointer && copy_by_kernel(resident, &byte, 1, bottom - PAGE);)
        bottom -= PAGE;
    thread->stack_bottom = bottom;
    return bottom <= pointer ? top : 0;
}

struct memory_range known_stack(const struct native_firing *firing)
{
    const struct resident *resident = firing->resident;
    uint64_t pointer = (uintptr_t)firing;
    uint64_t top = range_holds(resident->main_stack, pointer, 1)
                       ? resident->main_stack.start + resident->main_stack.size
                       : top_of_thread_stack(resident, pointer);
    return (struct memory_range){ pointer, top ? top - pointer : 0 };
}

/* How many bytes from there on can be read without asking, found without any search. */
static inline uint64_t sure_size(const struct native_firing *firing, uint64_t address)
{
    const struct resident *resident = firing->resident;
    uint64_t here = (uintptr_t)__builtin_frame_address(0), end = (uintptr_t)(firing + 1);
    if (!resident->is_tracer)
        end = (((uintptr_t)firing + ABOVE_FIRING - RED_ZONE - 1) | (PAGE - 1)) + 1;
    const struct memory_range ranges[] = { resident->own[0],
                                           { here, end - here },
                                           resident->own[1] };
    for (size_t i = 0; i < sizeof(ranges) / sizeof(ranges[0]); i++)
        if (address - ranges[i].start < ranges[i].size)
            return ranges[i].size - (address - ranges[i].start);
    return 0;
}

static inline bool is_on_stack(const struct native_firing *firing, uint64_t address, uint64_t size)
{
    return address - (uintptr_t)firing < DEEPEST_PROVEN_STACK && !firing->resident->is_tracer &&
           range_holds(known_stack(firing), address, size);
}

bool read_memory(const struct native_firing *firing, void *to, uint64_t size, uint64_t address)
{
    if (size > sure_size(firing, address) && !is_on_stack(firing, address, size))
        return copy_by_kernel(firing->resident, to, size, address);
    copy_bytes(to, pointer_at(address), size);
    return true;
}

/* These copy up to b bytes from address c to a, as the kernel's helpers do. */

HELPER(read)
{
    return read_memory(firing, pointer_at(a), (uint32_t)b, c) ? 0 : (uint64_t)-EFAULT;
}

HELPER(read_string)
{
    char *to = pointer_at(a);
    uint64_t room = (uint32_t)b;
    for (uint64_t done = 0; done < room;) {
        const char *from = pointer_at(c + done);
        uint64_t size = sure_size(firing, c + done);
        bool is_sure = size > 0;
        if (!is_sure)
            size = PAGE - (c + done) % PAGE;
        if (size > room - done)
            size = room - done;
        /* What follows the terminator must stay as it is, so the kernel copies to one side. */
        char piece[128];
        if (!is_sure) {
            size = size < sizeof(piece) ? size : sizeof(piece);
            if (!read_memory(firing, piece, size, c + done))
                return (uint64_t)-EFAULT;
            from = piece;
        }
        for (uint64_t i = 0; i < size; i++)
            if (!(to[done++] = from[i]))
                return done;
    }
    if (room)
        to[room - 1] = '\0';
    return room;
}

native_program native_read_user __attribute__((alias("native_read")));
native_program native_read_user_string __attribute__((alias("native_read_string")));
