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

static uint16_t number_after(const char *line, const char *label)
{
    const char *at = strstr(line, label);
    return at ? (uint16_t)strtoul(at + strlen(label), NULL, 10) : 0;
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
        VEC_PUSH(arena, &format->layouts,
                 (struct field_layout){ number_after(at, "\toffset:"), number_after(at, "\tsize:"),
                                        number_after(at, "\tsigned:") });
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

/* NULL if it cannot be read. */
static char *read_list(struct arena *arena, int events_fd, const char *path)
{
    AUTO_CLOSE int fd = openat(events_fd, path, O_RDONLY | O_CLOEXEC);
    struct file_contents text;
    struct error ignored;
    return fd >= 0 && file_read_fd(arena, fd, path, 256 * MIB, &text, &ignored) ? text.bytes : NULL;
}

bool tracefs_each_event(struct arena *arena, int events_fd, tracefs_visitor *visit, void *context)
{
    char *text = read_list(arena, events_fd, "../available_events");
    for (char *rest = text; rest;) {
        char *name = strsep(&rest, "\n");
        const char *system = strsep(&name, ":");
        if (name)
            visit(context, system, name);
    }
    return text;
}

bool tracefs_each_function(struct arena *arena, int events_fd, tracefs_visitor *visit,
                           void *context)
{
    char *text = read_list(arena, events_fd, "../available_filter_functions");
    for (char *rest = text; rest;) {
        /* "name", or "name [module]". */
        char *line = strsep(&rest, "\n");
        const char *name = strsep(&line, " ");
        if (line && line[0] == '[')
            line++;
        if (name[0])
            visit(context, strsep(&line, "]"), name);
    }
    return text;
}
