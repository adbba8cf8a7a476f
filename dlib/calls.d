/* Which system call a thread is in, for providers. 32-bit programs have numbers of their own. */

inline int __in_32_bit_call = curthread->thread_info.status & 2;

/* Each test takes the number as sys_enter passes it, or as orig_ax keeps it. */
inline int __is_exec_call(long n) =
    __in_32_bit_call ? n == 11 || n == 358 : n == 59 || n == 322;
inline int __is_yield_call(long n) = n == (__in_32_bit_call ? 158 : 24);
inline int __is_signal_wait_call(long n) = __in_32_bit_call ? n == 177 || n == 421 : n == 128;
/* read, pread64, readv, preadv and preadv2; each call that writes comes next after its twin. */
inline int __is_read_call(long n) = __in_32_bit_call ?
    n == 3 || n == 180 || n == 145 || n == 333 || n == 378 :
    n == 0 || n == 17 || n == 19 || n == 295 || n == 327;
inline int __is_write_call(long n) = __is_read_call(n - 1);

/* execveat has a directory before the path. */
inline uintptr_t __exec_path(struct pt_regs *call) = __in_32_bit_call ?
    (uint32_t)(call->orig_ax == 11 ? call->bx : call->cx) :
    call->orig_ax == 59 ? call->di : call->si;

inline int __is_later_thread = curthread->pid != curthread->tgid;
