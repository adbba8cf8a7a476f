/*
 * Commands for gdb itself. The protocol cannot tell gdb that what it has read is out of date. So a
 * hook after some commands reads the file `sequel`, which we fill when there is something to do.
 */
#include <errno.h>
#include <fcntl.h>

#include "replay/gdb/server.h"

/* A replay delivers the recorded signals whatever gdb passes; this spares its warning in reverse.
 */
static const char settings[] = "set unwindonsignal on\n"
                               "set remotetimeout 1000\n"
                               "handle SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT nopass\n"
                               "define hook-quit\nset confirm off\nend\n";

/* A command that fails runs no hook after it, so the next runs one before. */
static const char *const hooks[] = {
    "hookpost-monitor", "hookpost-print", "hookpost-call", "hookpost-output", "hookpost-printf",
    "hook-print",       "hook-call",      "hook-x",        "hook-set",        "set hook-variable",
};

static const char *const bookmark_commands[][2] = {
    { "bookmark", "bookmark" },
    { "goto-bookmark", "goto" },
    { "info bookmarks", "bookmarks" },
    { "delete bookmark", "delete" },
};

/*
 * A run that goes nowhere shows gdb the thread; in reverse it first steps over no breakpoint. A
 * change of path then has it read the libraries and the watched values again.
 */
static const char *const sequels[] = {
    [SEQUEL_NONE] = "",
    [SEQUEL_FORGET] =
        "monitor forget\nmaintenance flush dcache\nmaintenance flush register-cache\n",
    [SEQUEL_ARRIVE] = "monitor arrive\nwith exec-direction reverse -- continue\n"
                      "with solib-search-path /dev/null -- echo\n",
};

/* A new file each time, since gdb may be reading the old. */
static bool write_script(const struct server *server, const char *name, const char *text)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *path = arena_printf(&arena, "%s/%s", server->workspace, name);
    unlink(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

void set_sequel(struct server *server, enum sequel sequel)
{
    if (sequel != server->sequel)
        write_script(server, "sequel", sequels[sequel]);
    server->sequel = sequel;
}

static void add_quoted(struct text *script, const char *path)
{
    for (; *path; path++)
        text_printf(script, "%s%c", strchr(" \t'\"\\", *path) ? "\\" : "", *path);
}

/* gdb's own bookmarks do not work with a remote target. */
static bool write_bookmark_commands(const struct server *server)
{
    struct text script = { 0 };
    for (size_t i = 0; i < COUNT_OF(bookmark_commands); i++)
        text_printf(&script,
                    "define %1$s\nif $argc == 0\nmonitor %2$s\nend\n"
                    "if $argc == 1\nmonitor %2$s $arg0\nend\n"
                    "if $argc > 1\nmonitor %2$s $arg0 $arg1\nend\nend\n",
                    bookmark_commands[i][0], bookmark_commands[i][1]);
    bool is_written = write_script(server, "bookmarks", script.bytes);
    free(script.bytes);
    return is_written;
}

bool write_init_script(struct server *server, const char *address, struct error *err)
{
    const struct replay_thread *thread = find_thread(server, (struct thread_name){ 0 });
    const char *program = program_path(server, thread);
    struct text script = { 0 };
    text_printf(&script, "%s", settings);
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        text_printf(&script, "define %s\nsource %s/sequel\nend\n", hooks[i], server->workspace);
    text_printf(&script, "with confirm off -- source %s/bookmarks\n", server->workspace);
    /* gdb opens the loader by the name in the program, so then it must ask us for files. */
    if (!loader_has_changed(server, thread))
        text_printf(&script, "set sysroot /\n");
    if (program && !strchr(program, '\n')) {
        text_printf(&script, "file ");
        add_quoted(&script, program);
    }
    text_printf(&script, "\ntarget extended-remote %s\nmonitor forget\n", address);
    bool is_written = write_script(server, "sequel", "") && write_bookmark_commands(server) &&
                      write_script(server, INIT_SCRIPT, script.bytes);
    free(script.bytes);
    return is_written || fail(err, NOWHERE, errno, "cannot write in %s", server->workspace);
}
