#include "kernel/tracefs.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>

#include "base/file.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

int tracefs_open_events(void)
{
    int events = open("/sys/kernel/tracing/events", DIRECTORY_FLAGS);
    if (events >= 0)
        return events;
    AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    AUTO_CLOSE int root = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    return root < 0 ? -1 : openat(root, "events", DIRECTORY_FLAGS);
}

bool tracefs_read_format(struct arena *arena, int events_fd, const char *system, const char *name,
                         struct tracepoint_format *format)
{
    const char *path = arena_printf(arena, "%s/%s/format", system, name);
    AUTO_CLOSE int fd = openat(events_fd, path, O_RDONLY | O_CLOEXEC);
    struct file_contents text;
    struct error ignored;
    if (fd < 0 || !file_read_fd(arena, fd, path, MIB, &text, &ignored))
        return false;
    const char *id = strstr(text.bytes, "\nID: ");
    if (!id)
        return false;
    *format = (struct tracepoint_format){ (uint32_t)strtoul(id + strlen("\nID: "), NULL, 10) };

    /* A blank line parts the common fields from the event's own. */
    const char *marker = "\n\tfield:";
    for (const char *at = strstr(id, "\n\n"); at && (at = strstr(at, marker));) {
        at += strlen(marker);
        VEC_PUSH(arena, &format->fields, arena_strndup(arena, at, strcspn(at, ";\n")));
    }
    return true;
}

name_list tracefs_list(struct arena *arena, int events_fd, const char *system)
{
    name_list names = { 0 };
    int fd = openat(events_fd, system, DIRECTORY_FLAGS);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        close_fd(&fd);
        return names;
    }
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            VEC_PUSH(arena, &names, arena_strdup(arena, entry->d_name));
    closedir(directory);
    return names;
}
