#include "replay/log/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "replay/log/format.h"

const char *library_path(struct arena *arena, struct error *err)
{
    const char *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    if (data && data[0] == '/')
        return arena_printf(arena, "%s/unstir", data);
    if (home && home[0])
        return arena_printf(arena, "%s/.local/share/unstir", home);
    error_set(err, NOWHERE, 0, "HOME is not set, so name the recording's folder");
    return NULL;
}

static bool make_with_parents(struct arena *arena, const char *path, struct error *err)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        const char *part = arena_strndup(arena, path, (size_t)(end - path));
        if (mkdir(part, S_IRWXU) != 0 && errno != EEXIST)
            return fail(err, NOWHERE, errno, "cannot make %s", part);
    }
    return true;
}

static bool make_in_library(struct arena *arena, const char *command, struct folder *folder,
                            struct error *err)
{
    const char *library = library_path(arena, err), *slash = strrchr(command, '/');
    if (!library || !make_with_parents(arena, library, err))
        return false;
    for (unsigned number = 1;; number++) {
        folder->path =
            arena_printf(arena, "%s/%.100s-%u", library, slash ? slash + 1 : command, number);
        if (mkdir(folder->path, S_IRWXU) == 0)
            return true;
        if (errno != EEXIST)
            return fail(err, NOWHERE, errno, "cannot make %s", folder->path);
    }
}

static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(folder);
    return !count;
}

bool folder_make(struct arena *arena, const char *path, const char *command, struct folder *folder,
                 struct error *err)
{
    *folder = (struct folder){ path, true };
    if (!path)
        return make_in_library(arena, command, folder, err);
    if (mkdir(path, S_IRWXU) == 0)
        return true;
    if (errno != EEXIST)
        return fail(err, NOWHERE, errno, "cannot make %s", path);
    folder->was_made = false;
    return is_empty(path) || fail(err, NOWHERE, 0, "%s exists, and is not an empty folder", path);
}

static const char *log_path(struct arena *arena, const char *folder)
{
    return arena_printf(arena, "%s/" LOG_FILE_NAME, folder);
}

int folder_create_log(const struct folder *folder, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *path = log_path(&arena, folder->path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        error_set(err, NOWHERE, errno, "cannot make %s", path);
    return fd;
}

void folder_remove_log(const struct folder *folder)
{
    AUTO_ARENA struct arena arena = { 0 };
    unlink(log_path(&arena, folder->path));
}

void folder_discard(const struct folder *folder)
{
    folder_remove_log(folder);
    if (folder->was_made)
        rmdir(folder->path);
}

void folder_mark_latest(const struct folder *folder)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct error no_library;
    const char *library = library_path(&arena, &no_library);
    AUTO_FREE char *target = realpath(folder->path, NULL);
    if (!library || !target)
        return;
    const char *fresh = arena_printf(&arena, "%s/.%s-%d", library, LATEST_LINK, getpid());
    if (symlink(target, fresh) == 0 &&
        rename(fresh, arena_printf(&arena, "%s/" LATEST_LINK, library)) != 0)
        unlink(fresh);
}

int folder_open_log(const char *name, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    int fd = name ? file_open_regular(AT_FDCWD, log_path(&arena, name)) : -1;
    int cause = name ? errno : ENOENT;
    if (fd < 0 && cause == ENOENT && !(name && strchr(name, '/'))) {
        const char *library = library_path(&arena, err);
        if (!library && !name)
            return -1;
        if (library) {
            const char *folder = arena_printf(&arena, "%s/%s", library, name ? name : LATEST_LINK);
            fd = file_open_regular(AT_FDCWD, log_path(&arena, folder));
            cause = errno;
        }
    }
    if (fd < 0 && name)
        error_set(err, NOWHERE, cause, "cannot open a recording in %s", name);
    else if (fd < 0)
        error_set(err, NOWHERE, cause, "cannot open the latest recording (name its folder)");
    return fd;
}
