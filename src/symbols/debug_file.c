/* Finds a separate debug file in the places that gdb's manual lists. */
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/file.h"
#include "base/reader.h"
#include "symbols/elf_file.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_BUILD_ID_SIZE 64

struct debug_link {
    const char *name; /* NULL if the file names none */
    uint32_t checksum;
};

static struct debug_link read_link(struct elf_file *file)
{
    struct elf_section section;
    if (!elf_file_section(file, ".gnu_debuglink", &section) || !section.bytes)
        return (struct debug_link){ 0 };
    const char *name = (const char *)section.bytes;
    struct reader reader = { section.bytes, section.size };
    read_bytes(&reader, round_up(strnlen(name, section.size) + 1, 4));
    uint32_t checksum = (uint32_t)read_le(&reader, 4);
    return (struct debug_link){ reader.truncated || strchr(name, '/') ? NULL : name, checksum };
}

static uint32_t checksum_of(int fd)
{
    uLong checksum = 0;
    uint8_t block[16 * KIB];
    off_t offset = 0;
    for (ssize_t got; (got = pread(fd, block, sizeof(block), offset)) > 0; offset += got)
        checksum = crc32(checksum, block, (uInt)got);
    return (uint32_t)checksum;
}

static bool belongs_to(const struct elf_file *file, const struct elf_file *candidate,
                       struct debug_link link)
{
    if (file->build_id && candidate->build_id)
        return file->build_id_size == candidate->build_id_size &&
               !memcmp(file->build_id, candidate->build_id, file->build_id_size);
    return link.name && checksum_of(candidate->fd) == link.checksum;
}

static bool try_path(struct elf_file *file, const char *path, struct debug_link link)
{
    const int roots[] = { file->root, AT_FDCWD };
    for (size_t i = file->root < 0; i < COUNT_OF(roots); i++) {
        int fd = file_open_regular(roots[i], path);
        if (fd < 0)
            continue;
        struct error err;
        struct elf_file *candidate = elf_file_open(fd, path, -1, file->warner, &err);
        if (!candidate) {
            warn_at(file->warner, NOWHERE, "%s", err.text);
        } else if (belongs_to(file, candidate, link)) {
            candidate->has_sought_debug_file = true;
            file->debug_file = candidate;
            return true;
        }
        elf_file_close(candidate);
    }
    return false;
}

static bool try_build_id(struct elf_file *file, struct arena *arena)
{
    if (file->build_id_size < 2 || file->build_id_size > MAX_BUILD_ID_SIZE)
        return false;
    char digits[2 * MAX_BUILD_ID_SIZE + 1];
    for (size_t i = 0; i < file->build_id_size; i++)
        (void)snprintf(digits + 2 * i, 3, "%02x", file->build_id[i]);
    return try_path(
        file, arena_printf(arena, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", digits, digits + 2),
        (struct debug_link){ 0 });
}

static void try_link(struct elf_file *file, struct arena *arena)
{
    static const struct {
        const char *before, *after;
    } around_directory[] = { { "", "/" }, { "", "/.debug/" }, { DEBUG_DIRECTORY, "/" } };

    struct debug_link link = read_link(file);
    const char *slash = strrchr(file->path, '/');
    const char *directory =
        slash ? arena_strndup(arena, file->path, (size_t)(slash - file->path)) : ".";
    for (size_t i = 0; link.name && i < COUNT_OF(around_directory); i++) {
        const char *path = arena_printf(arena, "%s%s%s%s", around_directory[i].before, directory,
                                        around_directory[i].after, link.name);
        if (strcmp(path, file->path) != 0 && try_path(file, path, link))
            return;
    }
}

struct elf_file *elf_file_debug_file(struct elf_file *file)
{
    if (!file->has_sought_debug_file) {
        file->has_sought_debug_file = true;
        AUTO_ARENA struct arena arena = { 0 };
        if (!try_build_id(file, &arena))
            try_link(file, &arena);
    }
    return file->debug_file;
}
