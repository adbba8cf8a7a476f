/* What each thread keeps: self-> variables, and what is known of its stack. Nothing tells of its
 * end. */
#include "inject/resident/internal.h"

#define ENTRIES (THREAD_SETS * THREAD_WAYS)
#define CHECKS_FOR_EACH_NEWCOMER 4

static inline struct thread_entry *entry_at(const struct resident *resident, uint32_t index)
{
    return (void *)((uint8_t *)(resident->threads + 1) + index * resident->thread_size);
}

static void free_if_ended(const struct resident *resident, uint32_t index)
{
    uint32_t tid = LOAD(resident->threads->tids[index]);
    if (tid && SYSTEM(resident, tgkill, resident->own_pid, tid, 0) == -ESRCH) {
        entry_at(resident, index)->thread_pointer = 0;
        SWAP_IF(resident->threads->tids[index], tid, 0);
    }
}

/* Entries go faster than they come, so that one is seldom left when its tid is used again. */
static void sweep(const struct resident *resident)
{
    struct thread_table *table = resident->threads;
    uint32_t index = table->hand;
    for (uint32_t steps = 0, checks = 0; steps < ENTRIES && checks < CHECKS_FOR_EACH_NEWCOMER;
         steps++) {
        index = (index + 1) % ENTRIES;
        if (table->tids[index]) {
            free_if_ended(resident, index);
            checks++;
        }
    }
    table->hand = index;
}

static __attribute__((noinline)) struct thread_entry *begin_entry(const struct resident *resident,
                                                                  uint32_t index, uint64_t mark)
{
    struct thread_entry *entry = entry_at(resident, index);
    zero_words(entry, resident->thread_size);
    STORE(entry->thread_pointer, mark);
    return entry;
}

static __attribute__((noinline)) struct thread_entry *add_thread(const struct resident *resident,
                                                                 uint32_t tid, uint64_t mark)
{
    uint32_t *tids = resident->threads->tids, first = tid % THREAD_SETS * THREAD_WAYS;
    sweep(resident);
    for (uint32_t index = first; index < first + THREAD_WAYS; index++) {
        if (tids[index] != tid)
            free_if_ended(resident, index);
        /* A signal handler may have made the entry meanwhile. */
        if (tids[index] == tid || SWAP_IF(tids[index], 0, tid))
            return entry_at(resident, index)->thread_pointer == mark
                       ? entry_at(resident, index)
                       : begin_entry(resident, index, mark);
    }
    return NULL;
}

struct thread_entry *find_thread(const struct resident *resident, bool creates)
{
    uint32_t tid = own_tid(resident), first = tid % THREAD_SETS * THREAD_WAYS;
    uint64_t mark = thread_pointer(resident) | 1;
    if (!tid)
        return NULL;
    for (uint32_t index = first; index < first + THREAD_WAYS; index++) {
        if (resident->threads->tids[index] != tid)
            continue;
        struct thread_entry *entry = entry_at(resident, index);
        /* A thread goes through exec with its variables, but gets a new thread pointer. */
        if (entry->thread_pointer != mark && entry->thread_pointer == THREAD_AFTER_EXEC)
            *entry = (struct thread_entry){ mark };
        if (entry->thread_pointer == mark)
            return entry;
        return creates ? begin_entry(resident, index, mark) : NULL;
    }
    return creates ? add_thread(resident, tid, mark) : NULL;
}

static __attribute__((noinline)) uint64_t search_storage(const struct resident *resident,
                                                         bool creates)
{
    struct thread_entry *entry = find_thread(resident, creates);
    return entry ? (uintptr_t)(entry + 1) : 0;
}

/* Creates it if a is not 0. Nearly every thread has the first entry of its set. */
HELPER(thread_storage)
{
    const struct resident *resident = firing->resident;
    if (resident->layout.tid_offset) {
        uint32_t tid = (uint32_t)thread_word(resident->layout.tid_offset);
        uint32_t first = tid % THREAD_SETS * THREAD_WAYS;
        struct thread_entry *entry = entry_at(resident, first);
        if (__builtin_expect(tid && resident->threads->tids[first] == tid &&
                                 entry->thread_pointer == (thread_word(0) | 1),
                             true))
            return (uintptr_t)(entry + 1);
    }
    return search_storage(resident, a);
}
