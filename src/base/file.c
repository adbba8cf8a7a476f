#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

bool file_read_fd(struct arena *arena, int fd, const char *name, size_t limit,
                  struct file_contents *contents, struct error *err)
{
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    size_t capacity = 0;
    for (;;) {
        if (size == capacity) {
            capacity = MAX(capacity * 2, 16 * KIB);
            bytes = must_realloc(bytes, capacity);
        }
        ssize_t got = read(fd, bytes + size, capacity - size);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return fail(err, NOWHERE, errno, "cannot read %s", name);
        size += (size_t)MAX(got, 0);
        if (size > limit)
            return fail(err, NOWHERE, 0, "%s is larger than the limit of %zu bytes", name, limit);
    }
    *contents = (struct file_contents){ arena_strndup(arena, bytes, size), size };
    return true;
}

bool file_read(struct arena *arena, const char *path, size_t limit, struct file_contents *contents,
               struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(err, NOWHERE, errno, "cannot open %s", path);
    return file_read_fd(arena, fd, path, limit, contents, err);
}

int file_open_regular(int root, const char *path)
{
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
    AUTO_CLOSE int place = root == AT_FDCWD
                               ? open(path, O_PATH | O_CLOEXEC)
                               : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    struct stat status;
    if (place < 0 || fstat(place, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    char link[32];
    (void)snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
    return open(link, O_RDONLY | O_CLOEXEC);
}
