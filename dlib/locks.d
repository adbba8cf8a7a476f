/* The state of kernel locks. */

/* The low three bits of a mutex's owner are flags. */
inline struct task_struct *mutex_owner(struct mutex *lock) =
    (struct task_struct *)(lock->owner.counter & ~7L);
/* As on illumos: whether the current thread holds it. */
inline int mutex_owned(struct mutex *lock) = mutex_owner(lock) == curthread;
/* Every Linux mutex spins while its owner runs and sleeps otherwise; a spin lock is another type. */
inline int mutex_type_adaptive(struct mutex *lock) = 1;
inline int mutex_type_spin(struct mutex *lock) = 0;

/* The low byte of an rwlock_t is set by a writer, and readers are counted from bit 9. */
inline int rw_read_held(rwlock_t *lock) = *(uint32_t *)lock >> 9 != 0 && !rw_iswriter(lock);
inline int rw_iswriter(rwlock_t *lock) = (*(uint32_t *)lock & 0xff) != 0;
/* An rwlock_t does not record its owner, so this cannot tell the current thread from another. */
inline int rw_write_held(rwlock_t *lock) = rw_iswriter(lock);

/* How the lockstat provider's rw probes say that a lock is held. */
inline int RW_WRITER = 0;
inline int RW_READER = 1;
