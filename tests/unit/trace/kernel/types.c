/*
 * The types of a kernel that does not exist, for clang to turn into BTF. Each macro brings back an
 * older form, so any mixture of backports can be had.
 */
typedef long long loff_t;
typedef _Bool bool;
typedef struct {
    int counter;
} atomic_t;

enum {
    REQ_OP_READ,
    REQ_OP_WRITE,
    __REQ_SYNC = 11,
    __REQ_RAHEAD = 19,
    BIO_TRACE_COMPLETION = 7,
    BIO_REMAPPED = 11,
    PG_locked = 0,
    PG_writeback = 15,
} flags;

struct page {
    unsigned long flags, compound_head;
    void *mapping;
};

struct bio_vec {
    struct page *bv_page;
    unsigned bv_len, bv_offset;
};

struct bvec_iter {
    unsigned long bi_sector;
    unsigned bi_size, bi_idx, bi_bvec_done;
};

struct request_queue {
    void *mq_ops;
};

struct gendisk {
    int major, first_minor;
    char disk_name[32];
    struct request_queue *queue;
};

struct block_device {
    unsigned long bd_start_sect;
    struct gendisk *bd_disk;
    unsigned bd_dev;
#ifdef PARTITION_IN_DEVICE
    unsigned char bd_partno;
#else
    atomic_t __bd_flags;
#endif
};

struct bio {
    struct bio *bi_next;
#ifdef BIO_HAS_DISK
    struct gendisk *bi_disk;
    unsigned char bi_partno;
#else
    struct block_device *bi_bdev;
#endif
    unsigned bi_opf;
    unsigned short bi_flags;
    unsigned char bi_status;
    struct bvec_iter bi_iter;
    void *bi_end_io;
    atomic_t __bi_cnt;
    struct bio_vec *bi_io_vec;
};

struct request {
    struct request_queue *q;
    struct bio *bio;
};

struct hlist_node {
    struct hlist_node *next;
};

struct dentry {
    unsigned d_flags;
    union {
        struct hlist_node d_alias;
    } d_u;
};

struct inode {
    unsigned long i_ino;
    struct {
        struct hlist_node *first;
    } i_dentry;
};

struct nfs_inode {
#ifndef NO_FILE_ID
    unsigned long long fileid;
#endif
    unsigned long flags;
    struct inode vfs_inode;
};

struct rpc_task {
    int tk_status;
};

struct nfs_open_context {
    struct dentry *dentry;
};

struct nfs_pgio_header {
    struct inode *inode;
    loff_t io_start;
    struct {
        struct nfs_open_context *context;
        unsigned long long offset;
        unsigned count;
    } args;
    struct {
        unsigned long long count;
        int eof;
    } res;
};

enum nfs3_stable_how {
    NFS_UNSTABLE,
    NFS_DATA_SYNC,
    NFS_FILE_SYNC,
};

struct nfs_writeverf {
    enum nfs3_stable_how committed;
};

#define TRACEPOINT(name, ...)                              \
    typedef void (*btf_trace_##name)(void *, __VA_ARGS__); \
    btf_trace_##name name

#if defined UNKNOWN_READ_START
TRACEPOINT(nfs_initiate_read, const struct dentry *, int);
#elif defined OLD_READ_START
TRACEPOINT(nfs_initiate_read, const struct inode *, loff_t, unsigned long);
#else
TRACEPOINT(nfs_initiate_read, const struct nfs_pgio_header *);
#endif

#ifdef OLD_WRITE_START
TRACEPOINT(nfs_initiate_write, const struct inode *, loff_t, unsigned long, enum nfs3_stable_how);
#else
TRACEPOINT(nfs_initiate_write, const struct nfs_pgio_header *);
#endif

#ifdef OLD_READ_END
TRACEPOINT(nfs_readpage_done, const struct inode *, int, loff_t, bool);
#else
TRACEPOINT(nfs_readpage_done, const struct rpc_task *, const struct nfs_pgio_header *);
#endif

#ifdef OLD_WRITE_END
TRACEPOINT(nfs_writeback_done, const struct inode *, int, loff_t, struct nfs_writeverf *);
#else
TRACEPOINT(nfs_writeback_done, const struct rpc_task *, const struct nfs_pgio_header *);
#endif

#ifdef BIO_HAS_DISK
TRACEPOINT(block_getrq, struct request_queue *, struct bio *, int);
TRACEPOINT(block_rq_complete, struct request *, int, unsigned);
#else
TRACEPOINT(block_getrq, struct bio *);
TRACEPOINT(block_rq_complete, struct request *, unsigned char, unsigned);
#endif

/* Clang describes in full only the structures that something is made of. */
struct {
    struct page page;
    struct bio_vec bio_vec;
    struct request_queue request_queue;
    struct gendisk gendisk;
    struct block_device block_device;
    struct bio bio;
    struct request request;
    struct dentry dentry;
    struct nfs_inode nfs_inode;
    struct rpc_task rpc_task;
    struct nfs_open_context nfs_open_context;
    struct nfs_pgio_header nfs_pgio_header;
    struct nfs_writeverf nfs_writeverf;
} everything;
