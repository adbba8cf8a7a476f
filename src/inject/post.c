/* The tracer's side of struct post. A descriptor would be the process's to close, so it has
 * futexes. */
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "inject/world.h"
#include "process/stops.h"

/* The process can put the bell back before the listener has seen it ring for the last time. */
#define LISTENER_NAP_NS (200 * NS_PER_MS)

enum {
    LISTENER_NONE,
    LISTENER_RUNS,
    LISTENER_MUST_STOP,
};

static void wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

static void *listen_to_bell(void *context)
{
    struct world *world = context;
    struct post *post = world->post;
    /* However this thread ends, the kernel marks the word. The list is not the process's to see. */
    static _Thread_local struct robust_list_head head;
    static _Thread_local struct robust_list entry;
    entry.next = &head.list;
    head = (struct robust_list_head){ { &entry },
                                      (long)((uintptr_t)&post->owner - (uintptr_t)&entry) };
    __atomic_store_n(&post->owner, (uint32_t)gettid(), __ATOMIC_SEQ_CST);
    syscall(SYS_set_robust_list, &head, sizeof(head));

    while (__atomic_load_n(&world->listener_state, __ATOMIC_ACQUIRE) != LISTENER_MUST_STOP) {
        struct timespec nap = { .tv_nsec = LISTENER_NAP_NS };
        syscall(SYS_futex, &post->bell, FUTEX_WAIT, 0, &nap);
        uint32_t reasons = __atomic_exchange_n(&post->bell, 0, __ATOMIC_SEQ_CST);
        if (reasons & BELL_RECORDS)
            eventfd_write(world->bell_fds[0], 1);
        if (reasons & BELL_GATE)
            eventfd_write(world->bell_fds[1], 1);
    }
    return NULL;
}

bool post_open(struct world *world, int records_fd, int gate_fd, struct error *err)
{
    world->bell_fds[0] = records_fd;
    world->bell_fds[1] = gate_fd;
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int cause = pthread_create(&world->listener, NULL, listen_to_bell, world);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (cause)
        return fail(err, NOWHERE, cause, "cannot start a thread");
    __atomic_store_n(&world->listener_state, LISTENER_RUNS, __ATOMIC_RELEASE);
    for (unsigned round = 0; !__atomic_load_n(&world->post->owner, __ATOMIC_ACQUIRE); round++)
        stops_pause(round);
    return true;
}

void post_close(struct world *world)
{
    if (world->listener_state != LISTENER_RUNS)
        return;
    __atomic_store_n(&world->listener_state, LISTENER_MUST_STOP, __ATOMIC_SEQ_CST);
    __atomic_store_n(&world->post->bell, BELL_RECORDS, __ATOMIC_SEQ_CST);
    wake(&world->post->bell);
    pthread_join(world->listener, NULL);
    __atomic_store_n(&world->post->owner, POST_OWNER_DIED, __ATOMIC_SEQ_CST);
    wake(&world->post->turn);
}

bool post_is_asked(struct world *world)
{
    __atomic_store_n(&world->post->is_unattended, false, __ATOMIC_RELAXED);
    return __atomic_load_n(&world->post->turn, __ATOMIC_ACQUIRE) == GATE_ASKED;
}

static bool pass_turn(struct post *post, enum gate_turn turn)
{
    bool was_ours = __sync_bool_compare_and_swap(&post->turn, GATE_ASKED, turn);
    wake(&post->turn);
    return was_ours;
}

int post_map_code(struct world *world, uint64_t address, uint64_t size)
{
    struct post *post = world->post;
    post->address = address;
    post->size = size;
    if (!pass_turn(post, GATE_MAP))
        return ETIMEDOUT;
    uint64_t since_ns = monotonic_ns();
    for (unsigned round = 0; !post_is_asked(world); round++) {
        if (monotonic_ns() - since_ns > STOP_PATIENCE_NS)
            return ETIMEDOUT;
        stops_pause(round);
    }
    uint64_t result = __atomic_load_n(&post->address, __ATOMIC_RELAXED);
    if (result == address)
        return 0;
    return result == (uint64_t)-EEXIST ? EEXIST : ENOMEM;
}

void post_answer(struct world *world)
{
    pass_turn(world->post, GATE_ANSWERED);
}
