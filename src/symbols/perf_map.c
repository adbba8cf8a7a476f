#include "symbols/perf_map.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "process/maps.h"

#define DIRECTORY "/tmp"
#define BLOCK_SIZE (256 * KIB)
#define MOST_BYTES_READ (1024 * MIB)
#define MOST_UNSORTED 256
#define FRESH_NS (10 * NS_PER_MS)
#define TAIL_SIZE 64

struct entry {
    uint64_t start, end;
    uint64_t reach; /* the greatest end so far, once sorted */
    size_t order;
    const char *name;
};

struct perf_map {
    struct arena arena;
    struct warner warner;
    int directory; /* AT_FDCWD if the process shares ours */
    const char *path;
    uid_t user;
    bool has_warned;

    VEC(struct entry) entries;
    size_t sorted_count;
    uint64_t read_ns, bytes_read;
    /* The bytes before `position`, which show whether the file was written anew. */
    off_t position;
    char tail[TAIL_SIZE];
};

static int open_directory(pid_t pid)
{
    AUTO_CLOSE int root = maps_open_root(pid);
    struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
    int fd = root < 0 ? -1 : (int)syscall(SYS_openat2, root, DIRECTORY, &how, sizeof(how));
    struct stat its, ours;
    if (fd >= 0 && fstat(fd, &its) == 0 && stat(DIRECTORY, &ours) == 0 &&
        its.st_dev == ours.st_dev && its.st_ino == ours.st_ino)
        close_fd(&fd);
    return fd < 0 ? AT_FDCWD : fd;
}

/* The last number of a line of /proc/PID/status. */
static long last_number(const char *status, const char *label, long otherwise)
{
    const char *line = status ? strstr(status, label) : NULL;
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;
    return tab ? strtol(tab, NULL, 10) : otherwise;
}

struct perf_map *perf_map_open(pid_t pid, struct warner warner)
{
    struct perf_map *map = must_calloc(1, sizeof(*map));
    map->warner = warner;
    map->directory = open_directory(pid);
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents status = { 0 };
    struct error ignored;
    if (!file_read(&arena, arena_printf(&arena, "/proc/%d/status", pid), MIB, &status, &ignored))
        status.bytes = NULL;
    map->user = (uid_t)last_number(status.bytes, "\nUid:", geteuid());
    map->path =
        arena_printf(&map->arena, "%s/perf-%ld.map", map->directory == AT_FDCWD ? DIRECTORY : "",
                     last_number(status.bytes, "\nNSpid:", pid));
    return map;
}

void perf_map_close(struct perf_map *map)
{
    close_fd(&map->directory);
    arena_free(&map->arena);
    free(map);
}

static void complain(struct perf_map *map, const char *trouble)
{
    if (!map->has_warned)
        warn_at(map->warner, NOWHERE, DIRECTORY "%s %s, so names are missing",
                strrchr(map->path, '/'), trouble);
    map->has_warned = true;
}

static bool add_line(struct perf_map *map, char *line)
{
    char *size_text, *name;
    uint64_t start = strtoull(line, &size_text, 16);
    uint64_t end = start + strtoull(size_text, &name, 16);
    if (size_text == line || name == size_text || *name != ' ' || end < start)
        return false;
    size_t order = map->entries.count;
    VEC_PUSH(&map->arena, &map->entries,
             (struct entry){ start, end, 0, order, name + strspn(name, " ") });
    return true;
}

size_t perf_map_add(struct perf_map *map, const char *text, size_t size)
{
    const char *last = memrchr(text, '\n', size);
    if (!last)
        return 0;
    char *lines = arena_copy(&map->arena, text, (size_t)(last + 1 - text));
    for (char *line = lines, *end; line <= lines + (last - text); line = end + 1) {
        end = rawmemchr(line, '\n');
        *end = '\0';
        if (end > line && end[-1] == '\r')
            end[-1] = '\0';
        if (*line && !add_line(map, line))
            complain(map, "has a line that is not \"START SIZE NAME\"");
    }
    return (size_t)(last + 1 - text);
}

static void read_tail(const struct perf_map *map, int fd, char tail[TAIL_SIZE])
{
    size_t size = (size_t)MIN(map->position, TAIL_SIZE);
    memset(tail, 0, TAIL_SIZE);
    if (pread(fd, tail, size, map->position - (off_t)size) < 0)
        tail[0] = '\0';
}

static void refresh(struct perf_map *map)
{
    map->read_ns = monotonic_ns();
    AUTO_CLOSE int fd = file_open_regular(map->directory, map->path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return;
    /* Anyone may write to that directory. */
    if (status.st_uid != map->user && status.st_uid != 0) {
        complain(map, "belongs to another user than the process");
        return;
    }
    char tail[TAIL_SIZE];
    read_tail(map, fd, tail);
    if (memcmp(tail, map->tail, TAIL_SIZE) != 0)
        map->position = 0;
    AUTO_FREE char *block = must_realloc(NULL, BLOCK_SIZE);
    while (map->position < status.st_size && map->bytes_read < MOST_BYTES_READ) {
        ssize_t got = pread(fd, block, BLOCK_SIZE, map->position);
        size_t taken = got > 0 ? perf_map_add(map, block, (size_t)got) : 0;
        if (!taken && got < (ssize_t)BLOCK_SIZE)
            break;
        taken = taken ? taken : BLOCK_SIZE;
        map->position += (off_t)taken;
        map->bytes_read += taken;
    }
    if (map->bytes_read >= MOST_BYTES_READ)
        complain(map, "is too large");
    read_tail(map, fd, map->tail);
}

static int by_start(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void sort_entries(struct perf_map *map)
{
    qsort(map->entries.items, map->entries.count, sizeof(struct entry), by_start);
    uint64_t reach = 0;
    VEC_EACH (entry, &map->entries)
        entry->reach = reach = MAX(reach, entry->end);
    map->sorted_count = map->entries.count;
}

static const struct entry *find(struct perf_map *map, uint64_t address)
{
    if (map->entries.count - map->sorted_count > MOST_UNSORTED)
        sort_entries(map);
    const struct entry *entries = map->entries.items, *best = NULL;
    for (size_t i = map->entries.count; i-- > map->sorted_count;)
        if (address >= entries[i].start && address < entries[i].end)
            return &entries[i];
    size_t low = 0, high = map->sorted_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0 && entries[low].reach > address)
        if (address < entries[low].end && (!best || entries[low].order > best->order))
            best = &entries[low];
    return best;
}

struct code_name perf_map_name(struct perf_map *map, uint64_t address)
{
    if (monotonic_ns() - map->read_ns > FRESH_NS || !find(map, address))
        refresh(map);
    const struct entry *entry = find(map, address);
    return entry ? (struct code_name){ entry->name, entry->start } : (struct code_name){ 0 };
}
