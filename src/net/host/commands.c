/* The engine's end of the commands that come over the control socket. */
#include "net/host/host.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "net/engine/port.h"
#include "net/engine/report.h"
#include "net/host/control.h"

struct request {
    struct host *host;
    struct client *client;
    struct arena arena;
    VEC(char *) words;
    reporter *report;
    FILE *out, *log;
    struct error err; /* if the text is empty, the log has said it all */
};

static bool take_port(struct request *request, size_t at, int *slot)
{
    *slot = EVERY_PORT;
    return request->words.count <= at ||
           engine_find_port(request->host->engine, request->words.items[at], slot, &request->err);
}

static bool list(struct request *request)
{
    int slot;
    if (!take_port(request, 1, &slot))
        return false;
    request->report(request->host->engine, slot, host_now_ns(), request->out);
    return true;
}

static void count_queue_drops(struct host *host, const struct endpoint *endpoint, int slot)
{
    struct link link;
    struct error err;
    if (link_get(host->netlink, endpoint->handoff.name, &link, &err))
        engine_set_queue_drops(host->engine, slot, link.tx_dropped);
}

static bool list_counters(struct request *request)
{
    struct host *host = request->host;
    count_queue_drops(host, &host->underlay, UNDERLAY);
    for (int slot = 0; slot < MOST_PORTS; slot++)
        if (host->engine->ports[slot])
            count_queue_drops(host, &host->ports[slot], slot);
    return list(request);
}

static bool explain(struct request *request)
{
    const char *question = "";
    for (size_t i = 2; i < request->words.count; i++)
        question = arena_printf(&request->arena, "%s%s ", question, request->words.items[i]);
    int slot;
    return take_port(request, 1, &slot) &&
           report_explanation(request->host->engine, slot, question, host_now_ns(), request->out,
                              &request->err);
}

static bool show_config(struct request *request)
{
    (void)fputs(engine_config(request->host->engine)->text, request->out);
    return true;
}

static bool edit(struct request *request)
{
    const char *text;
    return config_edit(&request->arena, engine_config(request->host->engine), request->words.count,
                       request->words.items, &text, &request->err) &&
           host_configure(
               request->host,
               config_parse("running configuration", text, strlen(text), warner_to(request->log)),
               request->log);
}

static bool reload(struct request *request)
{
    struct host *host = request->host;
    return host_configure(host, config_read(host->config_path, warner_to(request->log)),
                          request->log);
}

static bool clear(struct request *request)
{
    int wanted;
    if (!take_port(request, 1, &wanted))
        return false;
    for (int slot = 0; slot < MOST_PORTS; slot++)
        if (request->host->engine->ports[slot] && (wanted == EVERY_PORT || wanted == slot))
            engine_clear_flows(request->host->engine, slot);
    return true;
}

static void set_capture(struct host *host, int slot, size_t side, const struct tap *tap)
{
    if (slot == UNDERLAY) {
        host->underlay.captures[side] = tap;
        host->engine->captures_strays = tap;
    } else {
        host->ports[slot].captures[side] = tap;
        WRITE_ONCE(host->shared->ports[slot].capture_ifindex[side], tap ? tap->ifindex : 0);
    }
}

static void follow_ports(struct host *host, const struct client *client)
{
    int wanted = EVERY_PORT;
    struct error gone;
    if (client->port[0] && !engine_find_port(host->engine, client->port, &wanted, &gone)) {
        shutdown(client->fd, SHUT_WR);
        return;
    }
    for (int slot = UNDERLAY; slot < MOST_PORTS; slot++)
        if ((wanted == EVERY_PORT || wanted == slot) &&
            (slot == UNDERLAY || host->engine->ports[slot]))
            set_capture(host, slot, client->side, &client->capture);
}

void commands_follow_ports(struct host *host)
{
    for (const struct client *each = host->clients; each < host->clients + MOST_CLIENTS; each++)
        if (each->fd >= 0 && each->capture.fd >= 0)
            follow_ports(host, each);
}

/* Copies packets to a new device, whose name is the answer, for as long as the client stays. */
static bool capture(struct request *request)
{
    static const char *const sides[] = { "guest", "network", "drops" };
    struct host *host = request->host;
    struct tap *tap = &request->client->capture;
    struct words words =
        words_start(&request->arena, NOWHERE, request->words.items[1], &request->err);
    size_t side;
    int wanted;
    if (!TAKE_NAME(&words, "a side", sides, &side) || !take_port(request, 2, &wanted))
        return false;
    if (wanted == EVERY_PORT && side != CAPTURE_DROPS)
        return fail(&request->err, NOWHERE, 0, "name the port whose %s side you want", sides[side]);
    for (int slot = UNDERLAY; slot < MOST_PORTS; slot++)
        if ((wanted == EVERY_PORT || wanted == slot) && endpoint_at(host, slot)->captures[side])
            return fail(&request->err, NOWHERE, 0, "another capture already has these packets");
    if (tap->fd < 0 &&
        !tap_open(tap, host->netlink, host->fastpath, PROGRAM_CAPTURED, false, &request->err))
        return false;
    request->client->side = side;
    (void)snprintf(request->client->port, PORT_NAME_SIZE, "%s",
                   wanted == EVERY_PORT ? "" : request->words.items[2]);
    follow_ports(host, request->client);
    (void)fputs(tap->name, request->out);
    return true;
}

static const struct command {
    const char *name;
    size_t least_words;
    bool (*run)(struct request *request);
    reporter *report;
    bool is_long; /* it visits every flow, so a child does it while packets go on */
} commands[] = {
    { "ports", 1, list, report_ports },
    { "layers", 1, list, report_layers, true },
    { "rules", 1, list, report_rules },
    { "flows", 1, list, report_flows, true },
    { "uft", 1, list, report_uft, true },
    { "tcp", 1, list, report_tcp, true },
    { "mappings", 1, list, report_mappings },
    { "counters", 1, list_counters, report_counters },
    { "explain", 2, explain },
    { "config", 1, show_config },
    { "add", 1, edit },
    { "remove", 1, edit },
    { "set", 1, edit },
    { "reload", 1, reload },
    { "clear", 1, clear },
    { "capture", 2, capture },
};

static const struct command *find_command(const struct request *request)
{
    for (const struct command *each = commands; each < commands + COUNT_OF(commands); each++)
        if (request->words.count >= each->least_words && !strcmp(each->name, *request->words.items))
            return each;
    return NULL;
}

static FILE *memory_file(void)
{
    int fd = memfd_create("unstir", MFD_CLOEXEC);
    return fd < 0 ? NULL : fdopen(fd, "w");
}

static void answer(struct request *request, const struct command *command)
{
    request->out = memory_file();
    request->log = memory_file();
    if (request->out && request->log) {
        request->report = command ? command->report : NULL;
        bool ok = command
                      ? command->run(request)
                      : fail(&request->err, NOWHERE, 0, "the running engine lacks this command");
        if (!ok && request->err.text[0])
            error_print(&request->err, "unstir net", request->log);
        if (!fflush(request->out) && !fflush(request->log))
            control_answer(request->client->fd, ok, fileno(request->out), fileno(request->log));
    }
    if (request->out)
        (void)fclose(request->out);
    if (request->log)
        (void)fclose(request->log);
}

void commands_hang_up(struct host *host, struct client *client)
{
    for (int slot = UNDERLAY; slot < MOST_PORTS; slot++)
        for (size_t side = 0; side < CAPTURE_SIDES; side++)
            if (endpoint_at(host, slot)->captures[side] == &client->capture)
                set_capture(host, slot, side, NULL);
    epoll_ctl(host->poller, EPOLL_CTL_DEL, client->fd, NULL);
    close_fd(&client->capture.fd);
    close_fd(&client->fd);
}

void commands_serve(struct host *host, struct client *client)
{
    struct request request = { host, client };
    char *text = arena_alloc(&request.arena, LONGEST_REQUEST + 1);
    ssize_t length = recv(client->fd, text, LONGEST_REQUEST, 0);
    for (char *word = text; word < text + length; word += strlen(word) + 1)
        VEC_PUSH(&request.arena, &request.words, word);
    const struct command *command = find_command(&request);
    pid_t child = command && command->is_long ? fork() : -1;
    if (length > 0 && child <= 0)
        answer(&request, command);
    if (child == 0)
        _exit(EXIT_SUCCESS);
    if (length <= 0 || client->capture.fd < 0)
        commands_hang_up(host, client);
    arena_free(&request.arena);
}

void commands_accept(struct host *host)
{
    AUTO_CLOSE int fd = control_accept(host->listener);
    struct error err;
    for (int i = 0; fd >= 0 && i < MOST_CLIENTS; i++)
        if (host->clients[i].fd < 0 && host_watch(host, fd, FROM_CLIENT, i, &err)) {
            host->clients[i] = (struct client){ fd, { -1 } };
            fd = -1;
        }
}
