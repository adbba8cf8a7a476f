/* Open files, and the directories of the current thread. */

typedef struct fileinfo {
	string fi_name;
	string fi_dirname;
	string fi_pathname;
	offset_t fi_offset;
	string fi_fs;
	string fi_mount;
	int fi_oflags;
} fileinfo_t;

/* The root of a mount, as a path. */
typedef struct __mount_root {
	struct vfsmount *mnt;
	struct dentry *dentry;
} __mount_root_t;

translator __mount_root_t < struct vfsmount *mount > {
	mnt = mount;
	dentry = mount->mnt_root;
};

inline int __is_mount_root(struct file *F) = F->f_path.dentry == F->f_path.mnt->mnt_root;
inline int __has_no_parent(struct file *F) = F->f_path.dentry == F->f_path.dentry->d_parent;
/* Pipes, sockets and the like are in none. */
inline int __is_in_directory(struct file *F) =
    F != NULL && (!__has_no_parent(F) || __is_mount_root(F));

translator fileinfo_t < struct file *F > {
	fi_name = F == NULL ? "<none>" : __has_no_parent(F) || __is_mount_root(F) ?
	    basename(d_path(&F->f_path)) : stringof(F->f_path.dentry->d_name.name);
	fi_dirname = __is_in_directory(F) ? dirname(d_path(&F->f_path)) : "<none>";
	fi_pathname = F == NULL ? "<none>" : d_path(&F->f_path);
	fi_offset = F == NULL ? 0 : F->f_pos;
	fi_fs = F == NULL ? "<none>" : stringof(F->f_path.dentry->d_sb->s_type->name);
	fi_mount = __is_in_directory(F) ?
	    d_path(xlate <__mount_root_t *> (F->f_path.mnt)) : "<none>";
	fi_oflags = F == NULL ? 0 : F->f_flags;
};

inline struct file *__file_in(struct fdtable *table, int fd) =
    (unsigned int)fd < table->max_fds ? table->fd[fd] : NULL;
inline struct file *getf(int fd) =
    curthread->files != NULL ? __file_in(curthread->files->fdt, fd) : NULL;
inline fileinfo_t fds[int fd] = xlate <fileinfo_t> (getf(fd));

inline string cwd = curthread->fs != NULL ? d_path(&curthread->fs->pwd) : "<none>";
inline string root = curthread->fs != NULL ? d_path(&curthread->fs->root) : "<none>";
