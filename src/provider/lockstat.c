/*
 * The lockstat provider. Contention has tracepoints, which cost an uncontended lock nothing;
 * holding a lock shows only in the functions that take and release it.
 */
#include "provider/derived.h"

#define WAIT_BEGINS NULL, HOOK_TRACEPOINT, "contention_begin", "void *, unsigned int"
#define WAIT_ENDS NULL, HOOK_TRACEPOINT, "contention_end", "void *, int"

/* A wait that a signal ended is forgotten, and fires nothing. */
#define IF_WON "args[1] == 0/ { __arg[0] = arg0; __arg[1] = this->wait_ns;"

/* A mutex reports each turn between spinning and sleeping. */
#define IF_MUTEX "/(args[1] & ~__LOCK_SPIN) == __LOCK_MUTEX/"

static const struct variant mutex_spins[] = {
    { WAIT_BEGINS, IF_MUTEX "{ __run_clock(__MUTEX_SPIN_TIME, arg0, args[1] & __LOCK_SPIN); }",
      .is_silent = true },
    { WAIT_ENDS, "/(this->wait_ns = __stop_clock(__MUTEX_SPIN_TIME, arg0)) &&" IF_WON "}" },
    { 0 },
};

static const struct variant mutex_sleeps[] = {
    { WAIT_BEGINS, IF_MUTEX "{ __run_clock(__MUTEX_SLEEP_TIME, arg0, !(args[1] & __LOCK_SPIN)); }",
      .is_silent = true },
    { WAIT_ENDS, "/(this->wait_ns = __stop_clock(__MUTEX_SLEEP_TIME, arg0)) &&" IF_WON "}" },
    { 0 },
};

static const struct variant spinlock_spins[] = {
    { WAIT_BEGINS, "/args[1] == __LOCK_SPIN/ { __keep_fact(__SPINLOCK_TIME, arg0, -timestamp); }",
      .is_silent = true },
    { WAIT_ENDS, "/(this->wait_ns = __stop_clock(__SPINLOCK_TIME, arg0)) &&" IF_WON "}" },
    { 0 },
};

static const struct variant rwlock_spins[] = {
    { WAIT_BEGINS,
      "/args[1] == (__LOCK_SPIN | __LOCK_READ) || args[1] == (__LOCK_SPIN | __LOCK_WRITE)/ {"
      "    __keep_fact(__RWLOCK_FLAGS, arg0, args[1]);"
      "    __keep_fact(__RWLOCK_TIME, arg0, -timestamp); }",
      .is_silent = true },
    { WAIT_ENDS, "/(this->wait_ns = __stop_clock(__RWLOCK_TIME, arg0)) &&" IF_WON
                 "    __arg[2] = __kind_of_wait(__take_fact(__RWLOCK_FLAGS, arg0)); }" },
    { 0 },
};

static const struct variant rwsem_sleeps[] = {
    { WAIT_BEGINS,
      "/args[1] == __LOCK_READ || args[1] == __LOCK_WRITE/ {"
      "    __keep_fact(__RWSEM_FLAGS, arg0, args[1]);"
      "    __keep_fact(__RWSEM_COUNT, arg0, ((struct rw_semaphore *)arg0)->count.counter);"
      "    __keep_fact(__RWSEM_TIME, arg0, -timestamp); }",
      .is_silent = true },
    { WAIT_ENDS, "/(this->wait_ns = __stop_clock(__RWSEM_TIME, arg0)) &&"
                 " (this->sem_count = __take_fact(__RWSEM_COUNT, arg0),"
                 "  this->wait_flags = __take_fact(__RWSEM_FLAGS, arg0)) &&" IF_WON
                 "    __arg[2] = __kind_of_wait(this->wait_flags);"
                 "    __arg[3] = __has_writer(this->sem_count);"
                 "    __arg[4] = __readers(this->sem_count); }" },
    { 0 },
};

/* The result follows the lock among the arguments of a completion. */
#define IF_ZERO "/args[1] == 0/"
#define UNLESS_ZERO "/args[1] != 0/"
#define LOCK "{ __arg[0] = arg0; }"
#define READER "{ __arg[0] = arg0; __arg[1] = RW_READER; }"
#define WRITER "{ __arg[0] = arg0; __arg[1] = RW_WRITER; }"
#define AFTER(function, adapter)                      \
    {                                                 \
        NULL, HOOK_COMPLETION, function, "_", adapter \
    }
#define BEFORE(function, adapter)                     \
    {                                                 \
        NULL, HOOK_ENTRY, function, "_, ...", adapter \
    }

static const struct variant mutex_acquires[] = {
    AFTER("mutex_lock", LOCK),
    AFTER("mutex_lock_interruptible", IF_ZERO LOCK),
    AFTER("mutex_lock_killable", IF_ZERO LOCK),
    AFTER("mutex_trylock", UNLESS_ZERO LOCK),
    { 0 },
};

#define FAILURE UNLESS_ZERO "{ __arg[0] = arg0; __arg[1] = -args[1]; }"

static const struct variant mutex_failures[] = {
    AFTER("mutex_lock_interruptible", FAILURE),
    AFTER("mutex_lock_killable", FAILURE),
    { 0 },
};

static const struct variant mutex_releases[] = { BEFORE("mutex_unlock", LOCK), { 0 } };

/* `family` is spin, read or write. */
#define RAW_ACQUIRES(family, give)                                                            \
    AFTER("_raw_" family "_lock", give), AFTER("_raw_" family "_lock_bh", give),              \
        AFTER("_raw_" family "_lock_irq", give), AFTER("_raw_" family "_lock_irqsave", give), \
        AFTER("_raw_" family "_trylock", UNLESS_ZERO give)
#define RAW_RELEASES(family, give)                                                     \
    BEFORE("_raw_" family "_unlock", give), BEFORE("_raw_" family "_unlock_bh", give), \
        BEFORE("_raw_" family "_unlock_irq", give),                                    \
        BEFORE("_raw_" family "_unlock_irqrestore", give)

static const struct variant spinlock_acquires[] = {
    RAW_ACQUIRES("spin", LOCK),
    AFTER("_raw_spin_trylock_bh", UNLESS_ZERO LOCK),
    { 0 },
};

static const struct variant spinlock_releases[] = { RAW_RELEASES("spin", LOCK), { 0 } };

static const struct variant rwlock_acquires[] = {
    RAW_ACQUIRES("read", READER),
    RAW_ACQUIRES("write", WRITER),
    { 0 },
};

static const struct variant rwlock_releases[] = {
    RAW_RELEASES("read", READER),
    RAW_RELEASES("write", WRITER),
    { 0 },
};

static const struct variant rwsem_acquires[] = {
    AFTER("down_read", READER),
    AFTER("down_read_interruptible", IF_ZERO READER),
    AFTER("down_read_killable", IF_ZERO READER),
    AFTER("down_read_trylock", UNLESS_ZERO READER),
    AFTER("down_write", WRITER),
    AFTER("down_write_killable", IF_ZERO WRITER),
    AFTER("down_write_trylock", UNLESS_ZERO WRITER),
    { 0 },
};

static const struct variant rwsem_releases[] = {
    BEFORE("up_read", READER),
    BEFORE("up_write", WRITER),
    { 0 },
};

static const struct variant rwsem_downgrades[] = { AFTER("downgrade_write", LOCK), { 0 } };

#define MUTEX            \
    {                    \
        "struct mutex *" \
    }
#define SPINLOCK       \
    {                  \
        "spinlock_t *" \
    }
#define RWLOCK       \
    {                \
        "rwlock_t *" \
    }
#define RWSEM                   \
    {                           \
        "struct rw_semaphore *" \
    }
#define TIME       \
    {              \
        "uint64_t" \
    }
#define INT   \
    {         \
        "int" \
    }

/* A wait comes before the acquisition that it leads to. */
static const struct derived_probe probes[] = {
    { "vmlinux", "mutex", "adaptive-spin", { MUTEX, TIME }, NULL, mutex_spins },
    { "vmlinux", "mutex", "adaptive-block", { MUTEX, TIME }, NULL, mutex_sleeps },
    { "vmlinux", "mutex", "adaptive-acquire", { MUTEX }, NULL, mutex_acquires },
    { "vmlinux", "mutex", "adaptive-acquire-error", { MUTEX, INT }, NULL, mutex_failures },
    { "vmlinux", "mutex", "adaptive-release", { MUTEX }, NULL, mutex_releases },
    { "vmlinux", "spinlock", "spin-spin", { SPINLOCK, TIME }, NULL, spinlock_spins },
    { "vmlinux", "spinlock", "spin-acquire", { SPINLOCK }, NULL, spinlock_acquires },
    { "vmlinux", "spinlock", "spin-release", { SPINLOCK }, NULL, spinlock_releases },
    { "vmlinux", "rwlock", "rw-spin", { RWLOCK, TIME, INT }, NULL, rwlock_spins },
    { "vmlinux", "rwlock", "rw-acquire", { RWLOCK, INT }, NULL, rwlock_acquires },
    { "vmlinux", "rwlock", "rw-release", { RWLOCK, INT }, NULL, rwlock_releases },
    { "vmlinux", "rwsem", "rw-block", { RWSEM, TIME, INT, INT, INT }, NULL, rwsem_sleeps },
    { "vmlinux", "rwsem", "rw-acquire", { RWSEM, INT }, NULL, rwsem_acquires },
    { "vmlinux", "rwsem", "rw-release", { RWSEM, INT }, NULL, rwsem_releases },
    { "vmlinux", "rwsem", "rw-downgrade", { RWSEM }, NULL, rwsem_downgrades },
    { "vmlinux", "rwsem", "rw-upgrade", .absence = "Linux cannot upgrade a read lock" },
    { "vmlinux", "spinlock", "thread-spin",
      .absence = "Linux has no thread locks; waits for a run queue's lock fire spin-spin" },
};

static const struct derived_table table = { FIRST_LOCKSTAT_ID, probes, COUNT_OF(probes) };

/* These probes fire with a lock held, and it may be the memory allocator's. */
static bool plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                 struct error *err)
{
    size_t first = sites->count;
    if (!derived_plan(catalog, enabled, sites, err))
        return false;
    for (size_t i = first; i < sites->count; i++)
        sites->items[i]->forbids_allocation = true;
    return true;
}

const struct provider lockstat_provider = { "lockstat", derived_match, derived_signature, plan,
                                            &table };
