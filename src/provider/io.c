/*
 * The io provider: reads and writes, on block devices and over NFS.
 *
 * One I/O is one `struct bio` as the device gets it. It starts when the kernel has split it to size
 * and gives it a request, or merges it into one, which still happens in the thread that wants it.
 * It is done when that request completes, which is one event for all the bios that were merged. The
 * bio is unchanged in between, so the usual I/O needs no table. Following requests instead would
 * blame the kernel's workers and lose what was merged; starting where a bio is queued would mean
 * counting down its pieces across CPUs.
 *
 * Drivers such as dm, md and zram take bios with no request, and may change them. Those are copied
 * when queued, as is a bio that a device completes only in part.
 *
 * arg0 is the cookie. arg1 is the bio for the translators in dlib/io.d, which describes the state.
 */
#include "provider/io.h"

#define BIO "struct bio *"
#define QUEUE "struct request_queue *"
#define REQUEST "struct request *"

/* The macros hold D, which the formatter takes for C. */
/* clang-format off */

#define WAS_KEPT(B) (__io_has_kept_any && __io_as_started[B].bi_iter.bi_size)
#define KEEP(B) __io_as_started[B] = *B; __io_has_kept_any = 1
#define TAKE_BACK(B) this->__io.bio = __io_as_started[B]; __io_as_started[B] = 0
#define NEEDS_NO_REQUEST(B) !__io_disk(B)->queue->mq_ops && __io_is_transfer(B)
#define PRESENT(B) __arg[0] = B; __arg[1] = B

/* A bio that a driver passes down as it is, as NVMe's multipath does, has started already. */
#define JOINS_REQUEST(B) D(/__io_is_transfer(B) && !WAS_KEPT(B)/ { PRESENT(B); })
#define REACHES_DRIVER(B) D(/NEEDS_NO_REQUEST(B)/ { PRESENT(B); })
#define KEEP_FOR_DRIVER(B) D(/NEEDS_NO_REQUEST(B)/ { KEEP(B); })

/*
 * Each round takes one bio, and carries the next and the bytes that are left. A bio that the kernel
 * does not trace, such as a command for the driver, never started. The status was a negative errno
 * before it became the one byte of a blk_status_t.
 */
static const char request_completes[] = D(
    /args[2] && args[0]->bio/
    {
        this->__io.cookie = __carried(0) ? (struct bio *)__carried(0) : args[0]->bio;
        this->__io.bio = *this->__io.cookie;
        this->bytes_left = (__carried(0) ? __carried(1) : args[2]) - this->__io.bio.bi_iter.bi_size;
        if (this->bytes_left > 0 && this->__io.bio.bi_next)
            __repeat((intptr_t)this->__io.bio.bi_next, this->bytes_left);
        if (!(this->__io.bio.bi_flags >> BIO_TRACE_COMPLETION & 1) ||
            !__io_moves_data(this->__io.bio.bi_opf) || !this->__io.bio.bi_iter.bi_size)
            __decline();

        this->was_kept = WAS_KEPT(this->__io.cookie);
        if (this->bytes_left < 0) {
            if (!this->was_kept) {
                KEEP(this->__io.cookie);
            }
            if (args[1])
                __io_as_started[this->__io.cookie].bi_status = __BLK_STS_IOERR;
            __decline();
        }
        if (this->was_kept) {
            TAKE_BACK(this->__io.cookie);
        }
        PRESENT_AS_DONE(!args[1] ? __io_errno(this->__io.bio.bi_status) :
                        sizeof(args[1]) == 1 ? __io_errno(args[1]) : -args[1]);
    });

/* NVMe's multipath reports a bio under another queue, before its request completes. */
static const char bio_completes[] = D(
    /WAS_KEPT(args[1]) && __io_disk(args[1])->queue == args[0]/
    {
        this->__io.cookie = args[1];
        TAKE_BACK(args[1]);
        PRESENT_AS_DONE(__io_errno(args[1]->bi_status));
    });

/* The rows for a tracepoint that once had more parameters, with the bio as number `index`. */
#define WITH_BIO(source, hook, adapter, is_silent, older_parameters, index) \
    { source, HOOK_TRACEPOINT, hook, BIO, adapter(args[0]), is_silent },    \
    { source, HOOK_TRACEPOINT, hook, older_parameters, adapter(args[index]), is_silent }
#define QUEUED(source, adapter, is_silent) \
    WITH_BIO(source, "block_bio_queue", adapter, is_silent, QUEUE ", " BIO, 1)
#define MERGED(source, hook) \
    WITH_BIO(source, hook, JOINS_REQUEST, false, QUEUE ", " REQUEST ", " BIO, 2)

static const struct variant block_starts[] = {
    WITH_BIO("new requests", "block_getrq", JOINS_REQUEST, false, QUEUE ", " BIO ", int", 1),
    MERGED("I/O merged at the back", "block_bio_backmerge"),
    MERGED("I/O merged at the front", "block_bio_frontmerge"),
    QUEUED("devices without requests", REACHES_DRIVER, false),
    { 0 },
};

static const struct variant block_ends[] = {
    { "requests", HOOK_TRACEPOINT, "block_rq_complete", REQUEST ", blk_status_t, unsigned int",
      request_completes },
    { "devices without requests", HOOK_TRACEPOINT, "block_bio_complete", QUEUE ", " BIO ", ...",
      bio_completes },
    QUEUED("a copy of each bio for such devices", KEEP_FOR_DRIVER, true),
    { 0 },
};

/*
 * Linux does not say which I/O a thread sleeps for, so it is taken to be the latest that the thread
 * queued, unless that is both over and accounted for. The bio is gone by the time the thread wakes.
 */
#define NOTE_LATEST(B) D(                                               \
    /__io_is_transfer(B)/                                               \
    {                                                                   \
        this->call = __io_direct_call(B);                               \
        this->__io.bio = *B;                                            \
        this->__io.cookie = B;                                          \
        this->__io.is_described = 1;                                    \
        this->__io.origin = __io_origin(B);                             \
        this->__io.dentry = __dentry_for(B, this->call);                \
        this->__io.offset = __offset_for(B, this->call);                \
        this->__io.oflags = __oflags_for(this->call);                   \
        self->__io_latest = this->__io;                                 \
        self->__io_is_awaited = !(__io_direction(B->bi_opf) & B_ASYNC); \
    })

/* The bio may end at any moment, so one adapter decides for both probes. */
#define DECIDE(condition) D(                                                            \
    /condition && self->__io_latest.cookie && (self->__io_is_awaited ||                 \
        __io_is_under_way(self->__io_latest.cookie, self->__io_latest.bio.bi_private))/ \
    {                                                                                   \
        self->__io_is_awaited = 0;                                                      \
        self->__io_owes_start = self->__io_owes_done = 1;                               \
    })

#define PAY(condition, debt, is_over) D( \
    /condition && debt/                  \
    {                                    \
        debt = 0;                        \
        this->__io = self->__io_latest;  \
        this->__io.is_done = is_over;    \
        PRESENT_VIEW;                    \
    })
#define WAIT_STARTS(condition) PAY(condition, self->__io_owes_start, 0)
#define WAIT_ENDS PAY(1, self->__io_owes_done, 1)

#define SWITCH HOOK_TRACEPOINT, "sched_switch", "bool, struct task_struct *, ..."
#define SLEEPS_FOR_IO !args[0] && args[1]->in_iowait
/* XFS sleeps for its metadata without saying that it waits for I/O. */
#define XFS(hook) HOOK_TRACEPOINT, hook, "struct xfs_buf *, unsigned long"

#define WAIT_STATE                                            \
    QUEUED("each thread's latest I/O", NOTE_LATEST, true),    \
    { "noting sleeps", SWITCH, DECIDE(SLEEPS_FOR_IO), true }, \
    { "noting XFS's waits", XFS("xfs_buf_iowait"), DECIDE(1), true }

/* clang-format on */

static const struct variant wait_starts[] = {
    WAIT_STATE,
    { "sleeps", SWITCH, WAIT_STARTS(SLEEPS_FOR_IO) },
    { "XFS's waits", XFS("xfs_buf_iowait"), WAIT_STARTS(1) },
    { 0 },
};

static const struct variant wait_ends[] = {
    WAIT_STATE,
    { "sleeps", HOOK_TRACEPOINT, "sched_exit_tp", NULL, WAIT_ENDS },
    { "sleeps", HOOK_RETURN, "schedule", NULL, WAIT_ENDS },
    { "XFS's waits", XFS("xfs_buf_iowait_done"), WAIT_ENDS },
    { 0 },
};

#define IO_ARGUMENTS \
    { { BIO, "bufinfo_t *", true }, { BIO, "devinfo_t *" }, { BIO, "fileinfo_t *" } }, "111"

/* Scripts name the modules and functions that fire these probes on Solaris. */
static const struct derived_probe probes[] = {
    { "genunix", "bdev_strategy", "start", IO_ARGUMENTS, block_starts },
    { "genunix", "biodone", "done", IO_ARGUMENTS, block_ends },
    { "genunix", "biowait", "wait-start", IO_ARGUMENTS, wait_starts },
    { "genunix", "biowait", "wait-done", IO_ARGUMENTS, wait_ends },
    { "nfs", "nfs_bio", "start", IO_ARGUMENTS, nfs_starts },
    { "nfs", "nfs_bio", "done", IO_ARGUMENTS, nfs_ends },
};

DERIVED_PROVIDER(io, FIRST_IO_ID, probes);
