#include "replay/timeline/bookmarks.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"

#define BOOKMARKS_LIMIT (16 * MIB)
#define BLANKS " \t\r"

static const char *path_in(struct arena *arena, const char *folder)
{
    return arena_printf(arena, "%s/bookmarks", folder);
}

static bool is_name(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at <= ' ')
            return false;
    return *text && !isdigit((unsigned char)*text);
}

bool bookmarks_read(struct arena *arena, const char *folder, struct bookmarks *bookmarks,
                    struct error *err)
{
    const char *path = path_in(arena, folder);
    struct file_contents text;
    *bookmarks = (struct bookmarks){ 0 };
    if (!file_read(arena, path, BOOKMARKS_LIMIT, &text, err))
        return err->cause == ENOENT;
    char *rest = text.bytes, *line = strsep(&rest, "\n");
    line[strcspn(line, "\r")] = '\0';
    if (strcmp(line, BOOKMARKS_HEADER) != 0)
        return fail(err, NOWHERE, 0, "%s does not begin with the line `" BOOKMARKS_HEADER "`",
                    path);
    for (unsigned number = 2; (line = strsep(&rest, "\n")); number++) {
        struct bookmark bookmark = { strtok_r(line, BLANKS, &line) };
        const char *instant = strtok_r(NULL, BLANKS, &line);
        if (!bookmark.name)
            continue;
        if (!is_name(bookmark.name) || !instant || !instant_parse(instant, &bookmark.instant) ||
            strtok_r(NULL, BLANKS, &line))
            return fail(err, NOWHERE, 0, "line %u of %s is not a name and an instant", number,
                        path);
        VEC_PUSH(arena, bookmarks, bookmark);
    }
    return true;
}

static struct bookmark *find(const struct bookmarks *bookmarks, const char *name)
{
    VEC_EACH (each, bookmarks)
        if (!strcmp(each->name, name))
            return each;
    return NULL;
}

static bool write_all(struct arena *arena, const char *folder, const struct bookmarks *bookmarks,
                      struct error *err)
{
    const char *path = path_in(arena, folder), *draft = arena_printf(arena, "%s.new", path);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    char text[INSTANT_TEXT_SIZE];
    bool is_written = fd >= 0 && dprintf(fd, BOOKMARKS_HEADER "\n") > 0;
    VEC_EACH (each, bookmarks)
        if (is_written && each->name)
            is_written =
                dprintf(fd, "%s %s\n", each->name, instant_format(each->instant, text)) > 0;
    if (is_written && fsync(fd) == 0 && rename(draft, path) == 0)
        return true;
    error_set(err, NOWHERE, errno, "cannot write %s", path);
    unlink(draft);
    return false;
}

bool bookmarks_set(const char *folder, const char *name, const struct instant *instant,
                   struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_CLOSE int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct bookmarks bookmarks;
    if (!is_name(name))
        return fail(err, NOWHERE, 0, "a bookmark's name is one word, and begins with no digit");
    flock(lock, LOCK_EX);
    if (!bookmarks_read(&arena, folder, &bookmarks, err))
        return false;
    struct bookmark *old = find(&bookmarks, name);
    if (old)
        old->name = NULL;
    else if (!instant)
        return fail(err, NOWHERE, 0, "there is no bookmark %s", name);
    if (instant)
        VEC_PUSH(&arena, &bookmarks, (struct bookmark){ name, *instant });
    return write_all(&arena, folder, &bookmarks, err);
}

bool bookmarks_resolve(const char *folder, const char *text, struct instant *instant,
                       struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct bookmarks bookmarks;
    if (!is_name(text))
        return instant_parse(text, instant) ||
               fail(
                   err, NOWHERE, 0,
                   "`%s` is not an event's number, from 1, nor an instant such as 12:3400:0x401000",
                   text);
    if (!bookmarks_read(&arena, folder, &bookmarks, err))
        return false;
    const struct bookmark *found = find(&bookmarks, text);
    if (found)
        *instant = found->instant;
    return found || fail(err, NOWHERE, 0, "there is no bookmark %s", text);
}
