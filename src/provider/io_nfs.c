/*
 * NFS for the io provider. Each form of a tracepoint says where it has the values, and the bio is
 * made up from them in one way. A backport may bring any of the four tracepoints without the
 * others.
 */
#include "provider/io.h"

/* The macros hold D, which the formatter takes for C. */
/* clang-format off */

#define TRANSFER(its_cookie, offset, count) \
    this->__nfs.cookie = its_cookie;        \
    this->__nfs.start = offset;             \
    this->__nfs.requested = count

#define MAKE_UP_BIO(op, file, name)                         \
    this->__io.cookie = this->__nfs.cookie;                 \
    this->__io.bio.bi_opf = op | 1 << __REQ_SYNC;           \
    this->__io.bio.bi_iter.bi_sector = __nfs_file_id(file); \
    this->__io.is_described = 1;                            \
    this->__io.dentry = name;                               \
    this->__io.offset = this->__nfs.start

#define STARTS(find_transfer, make_up_bio) D({              \
    find_transfer;                                          \
    make_up_bio;                                            \
    this->__io.bio.bi_iter.bi_size = this->__nfs.requested; \
    PRESENT_VIEW;                                           \
})

/* After a short reply the kernel asks for the rest, with no new start. A reply of 0 bytes fails. */
#define ENDS(find_transfer, make_up_bio, result, offset, count, is_at_end, before_retry) D({ \
    find_transfer;                                                                           \
    this->status = result;                                                                   \
    this->moved = this->status < 0 ? 0 : count;                                              \
    this->total = offset - this->__nfs.start + this->moved;                                  \
    if (this->status >= 0 && this->total < this->__nfs.requested && !is_at_end) {            \
        if (this->moved) {                                                                   \
            before_retry;                                                                    \
            __decline();                                                                     \
        }                                                                                    \
        this->status = -EIO;                                                                 \
    }                                                                                        \
    make_up_bio;                                                                             \
    this->__io.bio.bi_iter.bi_size = this->total;                                            \
    this->__io.shortfall = this->__nfs.requested - this->total;                              \
    PRESENT_AS_DONE(this->status < 0 ? -this->status : 0);                                   \
})

#define KEEP(op, file, offset) __nfs_in_flight[file, offset, op] = this->__nfs

/* With a header, whose offset and count move on with each retry. */

#define HEADER_TRANSFER(op, H)                                              \
    TRANSFER(__nfs_starts_without_header >> op & 1 ?                        \
                 __nfs_cookie(H->inode, H->io_start, op) : (struct bio *)H, \
             H->io_start, H->args.offset - H->io_start + H->args.count)
#define HEADER_BIO(op, H) MAKE_UP_BIO(op, H->inode, H->args.context->dentry)

#define HEADER_STARTS(op) STARTS(HEADER_TRANSFER(op, args[0]), HEADER_BIO(op, args[0]))
#define HEADER_KEEPS(op) \
    D({ HEADER_TRANSFER(op, args[0]); KEEP(op, args[0]->inode, this->__nfs.start); })
#define HEADER_ENDS(op, is_at_end)                                                  \
    ENDS(HEADER_TRANSFER(op, args[1]), HEADER_BIO(op, args[1]), args[0]->tk_status, \
         args[1]->args.offset, args[1]->res.count, is_at_end, {})

/* With an inode. The end has only a status, which counts the bytes, so the start is kept. */

#define INODE_TRANSFER(op, offset, count) TRANSFER(__nfs_cookie(args[0], offset, op), offset, count)
#define INODE_BIO(op) MAKE_UP_BIO(op, args[0], __dentry_of(args[0]))
#define RECALL(op)                                              \
    this->__nfs = __nfs_in_flight[args[0], args[2], op];        \
    __nfs_in_flight[args[0], args[2], op] = 0;                  \
    if (!this->__nfs.cookie) {                                  \
        INODE_TRANSFER(op, args[2], args[1] < 0 ? 0 : args[1]); \
    }

#define INODE_STARTS(op)                                                                 \
    STARTS(__nfs_starts_without_header |= 1 << op; INODE_TRANSFER(op, args[1], args[2]), \
           INODE_BIO(op))
#define INODE_KEEPS(op) D({ INODE_TRANSFER(op, args[1], args[2]); KEEP(op, args[0], args[1]); })
#define INODE_ENDS(op, is_at_end, advance)                                \
    ENDS(RECALL(op), INODE_BIO(op), args[1], args[2], args[1], is_at_end, \
         KEEP(op, args[0], args[2] + (advance)))

/* clang-format on */

#define READ_START HOOK_TRACEPOINT, "nfs_initiate_read"
#define WRITE_START HOOK_TRACEPOINT, "nfs_initiate_write"
#define READ_END HOOK_TRACEPOINT, "nfs_readpage_done"
#define WRITE_END HOOK_TRACEPOINT, "nfs_writeback_done"

#define HEADER "struct nfs_pgio_header *"
#define TASK_AND_HEADER "struct rpc_task *, " HEADER
#define RANGE "struct inode *, loff_t, unsigned long"
#define RANGE_AND_STABILITY RANGE ", enum nfs3_stable_how"
#define OUTCOME "struct inode *, int, loff_t"

const struct variant nfs_starts[] = {
    { "NFS reads", READ_START, HEADER, HEADER_STARTS(REQ_OP_READ) },
    { "NFS reads", READ_START, RANGE, INODE_STARTS(REQ_OP_READ) },
    { "NFS writes", WRITE_START, HEADER, HEADER_STARTS(REQ_OP_WRITE) },
    { "NFS writes", WRITE_START, RANGE_AND_STABILITY, INODE_STARTS(REQ_OP_WRITE) },
    { 0 },
};

static const struct variant kept_reads[] = {
    { "the sizes of NFS reads", READ_START, HEADER, HEADER_KEEPS(REQ_OP_READ), true },
    { "the sizes of NFS reads", READ_START, RANGE, INODE_KEEPS(REQ_OP_READ), true },
    { 0 },
};

static const struct variant kept_writes[] = {
    { "the sizes of NFS writes", WRITE_START, HEADER, HEADER_KEEPS(REQ_OP_WRITE), true },
    { "the sizes of NFS writes", WRITE_START, RANGE_AND_STABILITY, INODE_KEEPS(REQ_OP_WRITE),
      true },
    { 0 },
};

const struct variant nfs_ends[] = {
    { "NFS reads", READ_END, TASK_AND_HEADER, HEADER_ENDS(REQ_OP_READ, args[1]->res.eof) },
    { "NFS reads", READ_END, OUTCOME ", bool", INODE_ENDS(REQ_OP_READ, args[3], args[1]),
      .needs = kept_reads },
    { "NFS writes", WRITE_END, TASK_AND_HEADER, HEADER_ENDS(REQ_OP_WRITE, 0) },
    /* A short write that is not yet on the server's disk is sent again whole. */
    { "NFS writes", WRITE_END, OUTCOME ", struct nfs_writeverf *",
      INODE_ENDS(REQ_OP_WRITE, 0, args[3]->committed == NFS_UNSTABLE ? 0 : args[1]),
      .needs = kept_writes },
    { 0 },
};
