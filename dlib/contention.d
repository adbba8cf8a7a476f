/* For the lockstat provider's adapters: what is kept between the start of a wait and its end. */

/* The flags of the contention_begin tracepoint. */
inline int __LOCK_SPIN = 0x1;
inline int __LOCK_READ = 0x2;
inline int __LOCK_WRITE = 0x4;
inline int __LOCK_MUTEX = 0x20;

/* Each probe has facts of its own, since each takes them away as it fires. */
enum __wait_fact {
	__MUTEX_SPIN_TIME,
	__MUTEX_SLEEP_TIME,
	__SPINLOCK_TIME,
	__RWLOCK_TIME,
	__RWLOCK_FLAGS,
	__RWSEM_TIME,
	__RWSEM_FLAGS,
	__RWSEM_COUNT
};

/* By lock too, since an interrupt may wait for another in the meantime. */
int64_t __waits[int, struct task_struct *, int64_t];

inline int64_t __keep_fact(int fact, int64_t lock, int64_t value) =
    __waits[fact, curthread, lock] = value;
inline int64_t __forget_fact(int fact, int64_t lock, int64_t value) =
    value ? (__keep_fact(fact, lock, 0), value) : 0;
inline int64_t __take_fact(int fact, int64_t lock) =
    __forget_fact(fact, lock, __waits[fact, curthread, lock]);

/* A clock may pause and go on. While it runs, it holds its total less the time, and is negative. */
inline int64_t __clock_reading(int64_t clock, int runs) =
    runs == (clock < 0) ? clock : runs ? clock - timestamp : clock + timestamp;
inline int64_t __run_clock(int fact, int64_t lock, int runs) =
    __keep_fact(fact, lock, __clock_reading(__waits[fact, curthread, lock], runs != 0));
inline int64_t __stop_clock(int fact, int64_t lock) = __clock_reading(__take_fact(fact, lock), 0);

inline int __kind_of_wait(int flags) = flags & __LOCK_READ ? RW_READER : RW_WRITER;

/* The lowest bit of an rw_semaphore's count is set by a writer; readers are counted from bit 8. */
inline int __has_writer(long count) = count & 1;
inline int __readers(long count) = (count & ~(1L << 63)) >> 8;
