/* gdb's `monitor` commands. */
#include <inttypes.h>

#include "replay/gdb/server.h"
#include "replay/timeline/bookmarks.h"

#define COMMAND_LIMIT 512
#define BLANKS " \t"

typedef bool action(struct server *server, const char *argument, struct error *err);
static action when, go_to, add_bookmark, delete_bookmark, list_bookmarks, list_checkpoints, discard,
    arrive, forget, help;

static const struct command {
    const char *name, *argument;
    action *act;
    const char *help; /* NULL for those that only our own hooks use */
} commands[] = {
    { "when", "", when, "print the name of this instant" },
    { "goto", "WHERE", go_to, "go to an event's number, an instant or a bookmark" },
    { "bookmark", "[NAME]", add_bookmark, "name this instant, for later sessions too" },
    { "bookmarks", "", list_bookmarks, "list the bookmarks" },
    { "delete", "NAME", delete_bookmark, "delete a bookmark" },
    { "checkpoints", "", list_checkpoints, "list the checkpoints, and the memory they hold" },
    { "discard", "", discard, "leave the throwaway copy" },
    { "help", "", help, "list these commands" },
    { "arrive", "", arrive },
    { "forget", "", forget },
};

static bool when(struct server *server, const char *argument, struct error *err)
{
    char text[INSTANT_TEXT_SIZE];
    (void)argument, (void)err;
    say(server, "%s\n", instant_format(timeline_name_now(server->timeline), text));
    return true;
}

static bool go_to(struct server *server, const char *argument, struct error *err)
{
    struct instant instant;
    if (!bookmarks_resolve(server->folder, argument, &instant, err) ||
        !jump_to(server, instant, server->timeline->process, err))
        return false;
    server->session.halt = timeline_tell(server->timeline, (struct halt){ HALT_STEPPED });
    const struct replay_thread *runner = server->replayer->current;
    if (runner && runner->process != server->timeline->process)
        say(server, "Process %u runs here, not this one; `unstir replay --goto %s` debugs it.\n",
            runner->process, argument);
    if (!server->session.has_hooks)
        say(server,
            "gdb does not know that it has moved: type `maintenance flush register-cache`.\n");
    set_sequel(server, SEQUEL_ARRIVE);
    return true;
}

static bool add_bookmark(struct server *server, const char *argument, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct instant now = timeline_name_now(server->timeline), taken;
    char text[INSTANT_TEXT_SIZE];
    for (unsigned number = 1; !argument; number++) {
        const char *name = arena_printf(&arena, "b%u", number);
        if (!bookmarks_resolve(server->folder, name, &taken, err))
            argument = name;
    }
    if (!bookmarks_set(server->folder, argument, &now, err))
        return false;
    say(server, "%s %s\n", argument, instant_format(now, text));
    return true;
}

static bool delete_bookmark(struct server *server, const char *argument, struct error *err)
{
    return bookmarks_set(server->folder, argument, NULL, err);
}

static bool list_bookmarks(struct server *server, const char *argument, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct bookmarks bookmarks;
    char text[INSTANT_TEXT_SIZE];
    (void)argument;
    if (!bookmarks_read(&arena, server->folder, &bookmarks, err))
        return false;
    VEC_EACH (each, &bookmarks)
        say(server, "%s %s\n", each->name, instant_format(each->instant, text));
    if (!bookmarks.count)
        say(server, "There are no bookmarks.\n");
    return true;
}

static bool list_checkpoints(struct server *server, const char *argument, struct error *err)
{
    struct checkpoints *all = &server->timeline->checkpoints;
    uint64_t bytes = checkpoints_bytes(all, true);
    (void)argument, (void)err;
    for (const struct checkpoint *each = all->items; each < all->items + all->count; each++)
        say(server, "before event %" PRIu64 ", at tick %" PRIu64 ": %" PRIu64 " KiB\n",
            each->instant.event + 1, each->instant.ticks, each->cost.bytes / KIB);
    say(server, "%zu checkpoints hold %" PRIu64 " KiB of %" PRIu64 " KiB.\n", all->count,
        bytes / KIB, all->budget_bytes / KIB);
    return true;
}

static bool discard(struct server *server, const char *argument, struct error *err)
{
    (void)argument, (void)err;
    bool is_away = server->copy && !copy_is_at_home(server);
    discard_copy(server);
    set_sequel(server, is_away ? SEQUEL_ARRIVE : SEQUEL_FORGET);
    return true;
}

static bool arrive(struct server *server, const char *argument, struct error *err)
{
    server->session.stays = true;
    return forget(server, argument, err);
}

static bool forget(struct server *server, const char *argument, struct error *err)
{
    (void)argument, (void)err;
    server->session.has_hooks = true;
    discard_copy(server);
    set_sequel(server, SEQUEL_NONE);
    return true;
}

static bool help(struct server *server, const char *argument, struct error *err)
{
    (void)argument, (void)err;
    for (const struct command *each = commands; each->help; each++)
        say(server, "monitor %-11s %-6s  %s\n", each->name, each->argument, each->help);
    return true;
}

static bool obey(struct server *server, char *line, struct error *err)
{
    const char *name = strtok_r(line, BLANKS, &line), *argument = strtok_r(NULL, BLANKS, &line);
    for (const struct command *each = commands; each < commands + COUNT_OF(commands); each++) {
        if (strcmp(name ? name : "help", each->name) != 0)
            continue;
        bool is_needed = each->argument[0] && each->argument[0] != '[';
        if ((argument ? !each->argument[0] : is_needed) || strtok_r(NULL, BLANKS, &line))
            return fail(err, NOWHERE, 0, "usage: monitor %s %s", each->name, each->argument);
        return each->act(server, argument, err);
    }
    return fail(err, NOWHERE, 0, "there is no monitor command `%s`; try `monitor help`", name);
}

void on_monitor(struct server *server, struct reader *request)
{
    char line[COMMAND_LIMIT] = "";
    struct error err;
    take_hex_bytes(request, line, sizeof(line) - 1);
    bool is_done = request->left ? fail(&err, NOWHERE, 0, "the monitor command is too long")
                                 : obey(server, line, &err);
    if (!is_done)
        say_error(server, &err);
    reply_text(server, is_done ? "OK" : "E01");
}
