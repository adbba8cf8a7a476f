#include "process/maps.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"

#define LINKS_WITH_ONE_THREAD 3 /* of /proc/PID/task: two, and one for each thread */
#define MAX_MAPS_SIZE (256 * MIB)
#define DELETED_SUFFIX " (deleted)"
#define PROC_PATH_SIZE 96

/* Reads a number, and steps over the one character that ends it. */
static uint64_t take_number(char **text, int base)
{
    uint64_t number = strtoull(*text, text, base);
    *text += **text != '\0';
    return number;
}

void maps_set_path(struct mapping *mapping, char *path)
{
    size_t length = strlen(path), suffix = strlen(DELETED_SUFFIX);
    mapping->is_deleted = length > suffix && !strcmp(path + length - suffix, DELETED_SUFFIX);
    if (mapping->is_deleted)
        path[length - suffix] = '\0';
    mapping->path = path;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_line(char *line, struct mapping *mapping)
{
    mapping->start = take_number(&line, 16);
    mapping->end = take_number(&line, 16);
    if (strnlen(line, sizeof("rwxp")) < sizeof("rwxp"))
        return false;
    mapping->is_readable = line[0] == 'r';
    mapping->is_writable = line[1] == 'w';
    mapping->is_executable = line[2] == 'x';
    mapping->is_shared = line[3] == 's';
    line += sizeof("rwxp");
    mapping->offset = take_number(&line, 16);
    unsigned major = (unsigned)take_number(&line, 16);
    mapping->file.device = makedev(major, (unsigned)take_number(&line, 16));
    mapping->file.inode = take_number(&line, 10);
    maps_set_path(mapping, line + strspn(line, " "));
    return true;
}

struct mappings maps_parse(struct arena *arena, char *text)
{
    struct mappings mappings = { 0 };
    for (char *line; (line = strsep(&text, "\n"));) {
        struct mapping mapping = { 0 };
        if (parse_line(line, &mapping))
            VEC_PUSH(arena, &mappings, mapping);
    }
    return mappings;
}

static bool has_no_memory(pid_t thread)
{
    char path[PROC_PATH_SIZE], first;
    (void)snprintf(path, sizeof(path), "/proc/%d/exe", thread);
    return readlink(path, &first, 1) < 0 && errno == ENOENT;
}

/* A thread that has memory; 0 for a kernel thread or a zombie, and `pid` if there is no telling. */
static pid_t thread_with_memory(pid_t pid)
{
    if (!has_no_memory(pid))
        return pid;
    char path[PROC_PATH_SIZE];
    struct stat status;
    (void)snprintf(path, sizeof(path), "/proc/%d/task", pid);
    if (stat(path, &status) == 0 && status.st_nlink == LINKS_WITH_ONE_THREAD)
        return 0;
    DIR *threads = opendir(path);
    if (!threads)
        return pid;
    pid_t found = pid;
    for (const struct dirent *entry; found == pid && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && thread != pid && !has_no_memory(thread))
            found = thread;
    }
    closedir(threads);
    return found;
}

pid_t maps_living_thread(pid_t pid)
{
    pid_t thread = thread_with_memory(pid);
    return thread ? thread : pid;
}

bool maps_read(struct arena *arena, pid_t pid, struct mappings *mappings, struct error *err)
{
    pid_t thread = thread_with_memory(pid);
    *mappings = (struct mappings){ 0 };
    if (!thread)
        return true;
    const char *path = arena_printf(arena, "/proc/%d/maps", thread);
    struct file_contents contents;
    if (!file_read(arena, path, MAX_MAPS_SIZE, &contents, err))
        return false;
    *mappings = maps_parse(arena, contents.bytes);
    return true;
}

const struct mapping *maps_find(const struct mappings *mappings, uint64_t address)
{
    size_t low = 0, high = mappings->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct mapping *mapping = &mappings->items[middle];
        if (address < mapping->start)
            high = middle;
        else if (address >= mapping->end)
            low = middle + 1;
        else
            return mapping;
    }
    return NULL;
}

/* Devices are not compared: overlayfs and btrfs show another in stat() than in a mapping. */
static int open_if_same(const char *path, const struct mapping *mapping)
{
    int fd = file_open_regular(AT_FDCWD, path);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_ino != mapping->file.inode))
        close_fd(&fd);
    return fd;
}

int maps_open_file(pid_t pid, const struct mapping *mapping, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    pid_t thread = maps_living_thread(pid);
    const char *link = arena_printf(&arena, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread,
                                    mapping->start, mapping->end);
    const char *candidates[] = {
        link,
        arena_printf(&arena, "/proc/%d/root%s", thread, mapping->path),
        mapping->path,
        arena_printf(&arena, "/proc/%d/exe", thread),
    };
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        int fd = open_if_same(candidates[i], mapping);
        if (fd >= 0)
            return fd;
    }
    /* An overlay of several file systems may not even agree on the inode. */
    int fd = file_open_regular(AT_FDCWD, link);
    if (fd < 0)
        error_set(err, NOWHERE, errno, "cannot open %s as pid %d maps it", mapping->path, pid);
    return fd;
}

int maps_open_root(pid_t pid)
{
    char path[PROC_PATH_SIZE];
    (void)snprintf(path, sizeof(path), "/proc/%d/root", maps_living_thread(pid));
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

uint64_t maps_auxiliary_value(pid_t pid, uint64_t type)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents contents;
    struct error ignored;
    const char *path = arena_printf(&arena, "/proc/%d/auxv", maps_living_thread(pid));
    if (!file_read(&arena, path, 4 * KIB, &contents, &ignored))
        return 0;
    uint64_t entry[2];
    for (size_t at = 0; at + sizeof(entry) <= contents.size; at += sizeof(entry)) {
        memcpy(entry, contents.bytes + at, sizeof(entry));
        if (entry[0] == type)
            return entry[1];
    }
    return 0;
}
