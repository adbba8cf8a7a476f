/*
 * The type names that scripts expect. Those that the kernel has too are here so that using them
 * does not read BTF. The compiler itself defines intN_t, uintN_t and the types of the built-ins.
 */

typedef unsigned char uchar_t, u_char, u_int8_t, u8, __u8;
typedef unsigned short ushort_t, ushort, u_short, u_int16_t, u16, __u16, __be16, __le16;
typedef unsigned int uint, u_int, u_int32_t, u32, __u32, __be32, __le32;
typedef unsigned long ulong_t, ulong, u_long, uintmax_t;
typedef unsigned long long u_longlong_t, u_int64_t, u64, __u64, __be64, __le64;
typedef signed char s8, __s8;
typedef short s16, __s16;
typedef int s32, __s32, wchar_t;
typedef long intptr_t, intmax_t, ptrdiff_t, ssize_t;
typedef long long longlong_t, s64, __s64;
typedef _Bool bool;

typedef long long hrtime_t, offset_t, loff_t, off64_t;
typedef long off_t, time_t, clock_t, suseconds_t, blkcnt_t, blksize_t, daddr_t;
typedef unsigned long ino_t, ino64_t, pgcnt_t, pfn_t, pc_t, greg_t;
typedef unsigned long long u_offset_t, diskaddr_t;
typedef unsigned int dev_t, major_t, minor_t, mode_t, model_t, socklen_t;
typedef int processorid_t, psetid_t, chipid_t, lgrp_id_t, zoneid_t, projid_t, taskid_t, poolid_t, ctid_t, key_t, clockid_t;
typedef unsigned int lwpid_t;
typedef short pri_t;
typedef unsigned long long user_addr_t, user_size_t; /* from macOS */
typedef long long user_ssize_t;
typedef char *caddr_t;
typedef void *__builtin_va_list; /* for system headers under -C */
typedef enum { B_FALSE, B_TRUE } boolean_t;

typedef struct task_struct kthread_t;
typedef struct mutex kmutex_t;
typedef struct rw_semaphore krwlock_t;

/* As programs see them; the kernel's own have other names. */
struct timespec {
	time_t tv_sec;
	long tv_nsec;
};
struct timeval {
	time_t tv_sec;
	suseconds_t tv_usec;
};
typedef struct timespec timespec_t, timestruc_t;

typedef uint16_t in_port_t, sa_family_t;
typedef uint32_t ipaddr_t, in_addr_t;
typedef struct in6_addr in6_addr_t;

/* The kernel keeps 20 bits for the minor number. */
inline major_t getmajor(dev_t device) = device >> 20;
inline minor_t getminor(dev_t device) = device & 0xfffff;
