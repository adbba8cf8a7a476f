/*
 * The io provider's types. All three are translated from a `struct bio`.
 *
 * Where the kernel has no bio, as for NFS, or has one that no longer tells the truth, the provider
 * makes one up. That is the start of a `struct __io_view`, and is told from a real one by having no
 * references. args[2] is a fileinfo_t, which files.d declares.
 */

typedef struct bufinfo {
	int b_flags;
	size_t b_bcount;
	caddr_t b_addr; /* the cookie: Linux does not keep I/O's pages at any one address */
	uint64_t b_lblkno;
	uint64_t b_blkno;
	size_t b_resid;
	size_t b_bufsize;
	caddr_t b_iodone;
	int b_error;
	dev_t b_edev;
} bufinfo_t;

typedef struct devinfo {
	int dev_major;
	int dev_minor;
	int dev_instance;
	string dev_name;
	string dev_statname;
	string dev_pathname;
} devinfo_t;

inline int B_BUSY = 0x1;
inline int B_DONE = 0x2;
inline int B_ERROR = 0x4;
inline int B_PAGEIO = 0x10;
inline int B_PHYS = 0x20;
inline int B_READ = 0x40;
inline int B_WRITE = 0x100;
inline int B_ASYNC = 0x400;

struct __io_view {
	struct bio bio;
	struct bio *cookie;
	int error;
	uint32_t shortfall; /* bytes that were asked for, but that the bio does not count */
	char is_done;
	char is_described; /* the members below hold, and the bio's pointers may dangle */
	int origin;        /* B_PAGEIO, B_PHYS or 0 */
	int oflags;
	struct dentry *dentry;
	offset_t offset;
};

/* The adapters' state. */
this struct __io_view __io;
struct bio __io_as_started[struct bio *]; /* those that change on their way */
int __io_has_kept_any;
self struct __io_view __io_latest;
self char __io_is_awaited, __io_owes_start, __io_owes_done;

struct __nfs_transfer {
	struct bio *cookie;
	offset_t start;
	uint32_t requested;
};
this struct __nfs_transfer __nfs;
struct __nfs_transfer __nfs_in_flight[struct inode *, offset_t, int];
int __nfs_starts_without_header; /* a bit for each operation, so that the end picks the same cookie */

inline struct __io_view *__io_view(struct bio *B) =
    B->__bi_cnt.counter == 0 ? (struct __io_view *)B : NULL;
inline struct bio *__io_cookie(struct bio *B) =
    __io_view(B) != NULL ? ((struct __io_view *)B)->cookie : B;
inline struct __io_view *__io_described(struct bio *B) =
    __io_view(B) != NULL && ((struct __io_view *)B)->is_described ? (struct __io_view *)B : NULL;

/* Operations. */

inline int __io_moves_data(unsigned int opf) = (opf & 0xff) <= REQ_OP_WRITE ||
    (__has_enumerator(REQ_OP_ZONE_APPEND) && (opf & 0xff) == REQ_OP_ZONE_APPEND);
inline int __io_is_transfer(struct bio *B) = __io_moves_data(B->bi_opf) && B->bi_iter.bi_size != 0;
inline int __io_direction(unsigned int opf) =
    opf & 1 ? B_WRITE | (opf >> __REQ_SYNC & 1 ? 0 : B_ASYNC) :
    B_READ | (opf >> __REQ_RAHEAD & 1 ? B_ASYNC : 0);

/* The bio may have been freed, and used again. The kernel clears the flag when it completes. */
inline int __io_is_under_way(struct bio *B, void *owner) =
    B->bi_flags >> BIO_TRACE_COMPLETION & 1 && B->bi_private == owner;

inline int __BLK_STS_IOERR = 10;
/* The kernel's table of blk_status_t is private, and its other rows have been renumbered. */
inline int __io_errno(int status) =
    status == 0 ? 0 : status == 1 ? EOPNOTSUPP : status == 2 ? ETIMEDOUT : status == 3 ? ENOSPC :
    status == 4 ? ENOLINK : status == 5 ? EREMOTEIO : status == 6 ? EBADE : status == 7 ? ENODATA :
    status == 8 ? EILSEQ : status == 9 ? ENOMEM : status == 12 ? EAGAIN : status == 13 ? EBUSY : EIO;
inline int __io_error(struct bio *B) =
    __io_view(B) != NULL ? ((struct __io_view *)B)->error : __io_errno(B->bi_status);

/* Devices. */

inline int __io_is_nfs(struct bio *B) =
    __has_member(struct bio, bi_bdev) ? B->bi_bdev == NULL : B->bi_disk == NULL;
inline struct gendisk *__io_disk(struct bio *B) =
    __has_member(struct bio, bi_bdev) ? B->bi_bdev->bd_disk : B->bi_disk;
inline int __io_partition(struct bio *B) =
    __has_member(struct bio, bi_partno) ? B->bi_partno :
    __has_member(struct block_device, bd_partno) ? B->bi_bdev->bd_partno :
    B->bi_bdev->__bd_flags.counter & 0xff;
inline dev_t __io_device(struct bio *B) =
    __io_is_nfs(B) ? 0 :
    __has_member(struct bio, bi_bdev) ? B->bi_bdev->bd_dev :
    B->bi_disk->major << 20 | B->bi_disk->first_minor + B->bi_partno;
/* By now the kernel counts from the start of the disk, but b_edev may name a partition. */
inline uint64_t __io_block(struct bio *B) = B->bi_iter.bi_sector -
    (__has_member(struct bio, bi_bdev) && B->bi_flags >> BIO_REMAPPED & 1 ?
    B->bi_bdev->bd_start_sect : 0);

inline int __is_digit(char c) = c >= '0' && c <= '9';
inline string __partition_name(string disk, int number) = number == 0 ? disk :
    strjoin(strjoin(disk, __is_digit(disk[strlen(disk) - 1]) ? "p" : ""), lltostr(number));
inline string __io_device_name(struct bio *B) =
    __partition_name(stringof(__io_disk(B)->disk_name), __io_partition(B));

/* The driver of the hardware, or else the class of devices that have none. */
inline string __driver_of(struct device *parent) =
    parent != NULL && parent->driver != NULL ? stringof(parent->driver->name) : "block";
inline string __io_driver(struct gendisk *disk) = __driver_of(
    __has_member(struct block_device, bd_device) ? disk->part0->bd_device.parent :
    disk->part0.__dev.parent);

/* Pages. The first that an I/O touches speaks for all. */

inline uint64_t __io_offset_in_vector(struct bio *B) = B->bi_io_vec[B->bi_iter.bi_idx].bv_offset +
    (__has_member(struct bvec_iter, bi_bvec_done) ? B->bi_iter.bi_bvec_done : B->bi_iter.bi_offset);
inline struct page *__io_page(struct bio *B) =
    B->bi_io_vec[B->bi_iter.bi_idx].bv_page + (__io_offset_in_vector(B) >> 12);

/* A tail page has an odd number: its head's address, or a mask that leads there. */
inline uintptr_t __head_page(uintptr_t page, uintptr_t link) =
    !(link & 1) ? page : link >> 32 == 0xffffffff ? page & link : link - 1;
inline struct page *__head_of(struct page *P) = (struct page *)__head_page((uintptr_t)P,
    __has_member(struct page, compound_info) ? P->compound_info : P->compound_head);
inline uintptr_t __page_mapping(struct page *P) = (uintptr_t)P->mapping;
inline uint64_t __page_index(struct page *P) =
    __has_member(struct page, index) ? P->index : ((struct folio *)P)->index;

/* Paging holds a page locked while it is read, and marks it while it is written. */
inline int __is_paging(struct page *head, unsigned int opf) =
    *(unsigned long *)&head->flags >> (opf & 1 ? PG_writeback : PG_locked) & 1;
inline int __page_origin(struct bio *B, struct page *head) =
    __is_paging(head, B->bi_opf) ? B_PAGEIO :
    __page_mapping(head) & 1 ||
    (__has_enumerator(BIO_PAGE_PINNED) && B->bi_flags >> BIO_PAGE_PINNED & 1) ? B_PHYS : 0;
inline int __io_origin(struct bio *B) =
    __io_is_transfer(B) ? __page_origin(B, __head_of(__io_page(B))) : 0;

/* Files. */

inline int __is_file(struct inode *I) = I != NULL && (I->i_mode & 0170000) != 0060000;
inline struct inode *__file_of_mapping(uintptr_t mapping) =
    mapping != 0 && !(mapping & 3) && __is_file(((struct address_space *)mapping)->host) ?
    ((struct address_space *)mapping)->host : NULL;
inline struct inode *__paged_file(struct page *head, unsigned int opf) =
    __is_paging(head, opf) ? __file_of_mapping(__page_mapping(head)) : NULL;
inline struct inode *__io_paged_file(struct bio *B) =
    __io_is_transfer(B) ? __paged_file(__head_of(__io_page(B)), B->bi_opf) : NULL;
inline offset_t __page_position(struct page *P, struct page *head) =
    __page_index(head) + (P - head) << 12;

inline struct dentry *__dentry_of_alias(struct hlist_node *alias) = alias == NULL ? NULL :
    (struct dentry *)((uintptr_t)alias - (__has_member(struct dentry, d_alias) ?
    offsetof(struct dentry, d_alias) : offsetof(struct dentry, d_u.d_alias)));
inline struct dentry *__dentry_of(struct inode *I) =
    I == NULL ? NULL : __dentry_of_alias(I->i_dentry.first);

/* It ends as any bio that is waited for does, so only its user's pages and its pool tell. */
inline int __is_awaited_simple_read(struct bio *B, void *end) =
    __has_symbol(bio_wait_end_io) && end == &`bio_wait_end_io &&
    B->bi_flags >> BIO_PAGE_PINNED & 1 && B->bi_pool != NULL &&
    B->bi_pool->front_pad == offsetof(struct iomap_dio_simple, bio);

/* Direct I/O is known by the function that will end it. */
inline struct kiocb *__call_ended_by(struct bio *B, void *end) =
    __has_symbol(iomap_dio_bio_end_io) && end == &`iomap_dio_bio_end_io ?
    ((struct iomap_dio *)B->bi_private)->iocb :
    __has_symbol(iomap_dio_simple_end_io) &&
    (end == &`iomap_dio_simple_end_io || __is_awaited_simple_read(B, end)) ?
    ((struct iomap_dio_simple *)((uintptr_t)__io_cookie(B) -
    offsetof(struct iomap_dio_simple, bio)))->iocb :
    __has_symbol(dio_bio_end_io) && (end == &`dio_bio_end_io || end == &`dio_bio_end_aio) ?
    ((struct dio *)B->bi_private)->iocb : NULL;
inline struct kiocb *__direct_call_of(struct bio *B) = __call_ended_by(B, B->bi_end_io);
inline struct kiocb *__io_direct_call(struct bio *B) = __direct_call_of(
    __has_symbol(bio_chain_endio) && (void *)B->bi_end_io == &`bio_chain_endio ?
    (struct bio *)B->bi_private : B);

inline struct dentry *__dentry_for(struct bio *B, struct kiocb *call) =
    call != NULL ? call->ki_filp->f_path.dentry : __dentry_of(__io_paged_file(B));
inline offset_t __offset_for(struct bio *B, struct kiocb *call) =
    call != NULL ? call->ki_pos :
    __io_paged_file(B) == NULL ? -1 :
    __page_position(__io_page(B), __head_of(__io_page(B))) + (__io_offset_in_vector(B) & 0xfff);
inline int __oflags_for(struct kiocb *call) = call != NULL ? call->ki_filp->f_flags : 0;

inline struct dentry *__io_dentry(struct bio *B) =
    __io_described(B) != NULL ? ((struct __io_view *)B)->dentry :
    __dentry_for(B, __io_direct_call(B));

inline struct vfsmount *__mount_showing(struct dentry *D) =
    __has_member(struct mount, mnt_instance) ?
    __mount_of(D, offsetof(struct mount, mnt_instance), 1) :
    __mount_of(D, offsetof(struct mount, mnt_next_for_sb), 0);

typedef struct __mounted_file {
	struct vfsmount *mnt;
	struct dentry *dentry;
} __mounted_file_t;

translator __mounted_file_t < struct dentry *D > {
	mnt = __mount_showing(D);
	dentry = D;
};

inline string __path_or_unknown(__mounted_file_t *file, int wants_directory) =
    file->mnt == NULL ? "<unknown>" : wants_directory ? dirname(d_path(file)) : d_path(file);
inline string __dentry_path(struct dentry *D, int wants_directory) =
    D == NULL ? "<none>" : __path_or_unknown(xlate <__mounted_file_t *> (D), wants_directory);
inline string __mount_path(struct vfsmount *M) =
    M == NULL ? "<unknown>" : d_path(xlate <__mount_root_t *> (M));
inline string __dentry_mount(struct dentry *D) =
    D == NULL ? "<none>" : __mount_path(__mount_showing(D));
inline string __dentry_name(struct dentry *D) = D == NULL ? "<none>" : stringof(D->d_name.name);
inline string __dentry_fs(struct dentry *D) =
    D == NULL ? "<none>" : stringof(D->d_sb->s_type->name);

/* NFS. */

inline uint64_t __nfs_file_id(struct inode *I) = __has_member(struct nfs_inode, fileid) ?
    ((struct nfs_inode *)((uintptr_t)I - offsetof(struct nfs_inode, vfs_inode)))->fileid : I->i_ino;
/* For tracepoints that pass nothing that belongs to one transfer. It is odd, unlike any address. */
inline struct bio *__nfs_cookie(struct inode *I, offset_t offset, int op) =
    (struct bio *)(((uint64_t)I * 0x9e3779b97f4a7c15 + offset << 1 | op) << 1 | 1);

/* The translators. */

inline int __view_flags(struct bio *B, struct __io_view *V) =
    V == NULL ? B_BUSY | __io_origin(B) | (B->bi_status ? B_ERROR : 0) :
    (V->is_done ? B_DONE : B_BUSY) | (V->error ? B_ERROR : 0) |
    (V->is_described ? V->origin : __io_origin(B));
inline uint32_t __io_shortfall(struct bio *B) =
    __io_view(B) != NULL ? ((struct __io_view *)B)->shortfall : 0;

translator bufinfo_t < struct bio *B > {
	b_flags = __io_direction(B->bi_opf) | __view_flags(B, __io_view(B));
	b_bcount = B->bi_iter.bi_size;
	b_addr = (caddr_t)__io_cookie(B);
	b_lblkno = __io_block(B);
	b_blkno = __io_block(B);
	b_resid = __io_error(B) && !__io_is_nfs(B) ? B->bi_iter.bi_size : __io_shortfall(B);
	b_bufsize = B->bi_iter.bi_size + __io_shortfall(B);
	b_iodone = (caddr_t)B->bi_end_io;
	b_error = __io_error(B);
	b_edev = __io_device(B);
};

translator devinfo_t < struct bio *B > {
	dev_major = getmajor(__io_device(B));
	dev_minor = getminor(__io_device(B));
	dev_instance = __io_is_nfs(B) ? 0 : __io_disk(B)->first_minor /
	    (__io_disk(B)->minors > 1 ? __io_disk(B)->minors : 1);
	dev_name = __io_is_nfs(B) ? "nfs" : __io_driver(__io_disk(B));
	dev_statname = __io_is_nfs(B) ? "nfs" : __io_device_name(B);
	dev_pathname = __io_is_nfs(B) ? "<nfs>" : strjoin("/dev/", __io_device_name(B));
};

translator fileinfo_t < struct bio *B > {
	fi_name = __dentry_name(__io_dentry(B));
	fi_dirname = __dentry_path(__io_dentry(B), 1);
	fi_pathname = __dentry_path(__io_dentry(B), 0);
	fi_offset = __io_described(B) != NULL ? ((struct __io_view *)B)->offset :
	    __offset_for(B, __io_direct_call(B));
	fi_fs = __dentry_fs(__io_dentry(B));
	fi_mount = __dentry_mount(__io_dentry(B));
	fi_oflags = __io_described(B) != NULL ? ((struct __io_view *)B)->oflags :
	    __oflags_for(__io_direct_call(B));
};
