#include "cli/net.h"

#include <getopt.h>
#include <string.h>

#include "net/client/capture.h"
#include "net/client/lab.h"
#include "net/client/table.h"
#include "net/host/control.h"
#include "net/host/host.h"

#define PROGRAM "unstir net"
#define EXIT_USAGE 2
#define MANY SIZE_MAX

struct call {
    struct arena arena;
    const char *const *words; /* the subcommand, then its arguments */
    size_t count;
    bool wants_json, wants_help;
    const char *namespace;
    char flags[16]; /* the letters of those that were given */
    struct lab lab;
    struct capture_request capture;
    struct error err; /* if the text is empty, all has been said */
};

static bool run(struct call *call)
{
    return host_run(call->words[1], stderr);
}

static bool check(struct call *call)
{
    return host_check(call->words[1], stderr);
}

static bool lab(struct call *call)
{
    if (!strcmp(call->words[1], "up"))
        return lab_up(&call->lab, stdout, stderr, &call->err);
    if (!strcmp(call->words[1], "down"))
        return lab_down(&call->lab, &call->err);
    return fail(&call->err, NOWHERE, 0, "the lab goes up or down, not '%s'", call->words[1]);
}

static bool ask(struct call *call, struct answer *answer)
{
    AUTO_CLOSE int connection = control_connect(NULL, &call->err);
    if (connection < 0 ||
        !control_ask(&call->arena, connection, call->count, call->words, answer, &call->err))
        return false;
    (void)fputs(answer->messages, stderr);
    return answer->succeeded;
}

static bool tell(struct call *call)
{
    struct answer answer;
    return ask(call, &answer) && fputs(answer.output, stdout) >= 0;
}

static bool list(struct call *call)
{
    struct answer answer;
    if (!ask(call, &answer))
        return false;
    (call->wants_json ? table_print_json : table_print)(answer.output, stdout);
    return true;
}

static bool capture(struct call *call)
{
    struct capture_request *request = &call->capture;
    if (!request->file)
        return fail(&call->err, NOWHERE, 0, "give -w FILE, or -w - for standard output");
    request->side = call->words[1];
    request->port = call->count > 2 && strcmp(call->words[2], "all") != 0 ? call->words[2] : NULL;
    request->filter = "";
    for (size_t i = 3; i < call->count; i++)
        request->filter =
            arena_printf(&call->arena, "%s%s%s", request->filter, i > 3 ? " " : "", call->words[i]);
    return capture_run(request, stderr, &call->err);
}

static const struct command {
    const char *name, *arguments;
    size_t least, most;
    const char *flags; /* that it takes, besides -n */
    bool (*run)(struct call *call);
    const char *summary;
} commands[] = {
    { "run", "CONFIG", 1, 1, "", run, "run this host's engine" },
    { "check", "CONFIG", 1, 1, "", check, "report the mistakes in a configuration" },
    { "lab", "up|down [--mtu N] [--whole] [--name NAME]", 1, 1, "MWN", lab,
      "build two hosts and two guests, or remove them" },
    { "ports", "[PORT]", 0, 1, "j", list, "list the ports" },
    { "layers", "[PORT]", 0, 1, "j", list, "list the layers and their defaults" },
    { "rules", "[PORT]", 0, 1, "j", list, "list the rules, with hit counts" },
    { "flows", "[PORT]", 0, 1, "j", list, "list the flows that layers hold" },
    { "uft", "[PORT]", 0, 1, "j", list, "list the unified flow table" },
    { "tcp", "[PORT]", 0, 1, "j", list, "list the TCP connections" },
    { "mappings", "[PORT]", 0, 1, "j", list, "list where addresses are" },
    { "counters", "[PORT]", 0, 1, "j", list, "show counts of packets and drops" },
    { "config", "", 0, 0, "", tell, "print the running configuration" },
    { "explain", "PORT in|out PROTO SRC[:PORT] DST[:PORT]", 5, 11, "j", list,
      "show what would happen to a flow" },
    { "capture", "guest|network|drops [PORT|all [FILTER]] -w FILE [-c N] [-s N]", 1, MANY, "wcs",
      capture, "write packets to a pcap file" },
    { "add", "port|network NAME KEY=VALUE...  or  KEY SECTION VALUE", 2, MANY, "", tell,
      "add a section, or a line such as a rule, route or map" },
    { "remove", "port|network NAME  or  KEY SECTION START-OF-VALUE", 2, MANY, "", tell,
      "remove one" },
    { "set", "KEY SECTION VALUE", 3, MANY, "", tell, "change a setting" },
    { "clear", "[PORT]", 0, 1, "", tell, "forget all flows" },
    { "reload", "", 0, 0, "", tell, "read the configuration file again" },
};

static const struct option options[] = {
    { "netns", required_argument, NULL, 'n' }, { "json", no_argument, NULL, 'j' },
    { "help", no_argument, NULL, 'h' },        { "mtu", required_argument, NULL, 'M' },
    { "whole", no_argument, NULL, 'W' },       { "name", required_argument, NULL, 'N' },
    { "write", required_argument, NULL, 'w' }, { "count", required_argument, NULL, 'c' },
    { "snap", required_argument, NULL, 's' },  { 0 },
};

static void print_usage(FILE *out)
{
    (void)fputs("Usage: " PROGRAM " [-n NETNS] [--json] COMMAND\n\n", out);
    for (const struct command *each = commands; each < commands + COUNT_OF(commands); each++) {
        int width = fprintf(out, "  %s %s", each->name, each->arguments);
        (void)fprintf(out, "%s%*s%s\n", width < 20 ? "" : "\n", width < 20 ? 20 - width : 20, "",
                      each->summary);
    }
    (void)fputs("\nCommands go to the engine of this network namespace, or of NETNS.\n"
                "See unstir-net(8).\n",
                out);
}

static bool take_flag(struct call *call, int flag, const char *given)
{
    struct words value = words_start(&call->arena, NOWHERE, optarg ? optarg : "", &call->err);
    if (flag != 'n' && !strchr(call->flags, flag))
        call->flags[strlen(call->flags)] = (char)flag;
    switch (flag) {
    case 'n':
        call->namespace = optarg;
        return true;
    case 'j':
        return call->wants_json = true;
    case 'h':
        return call->wants_help = true;
    case 'W':
        return call->lab.passes_large_sends = true;
    case 'M':
        return take_number(&value, "an underlay's MTU", IPV6_LEAST_MTU, UINT16_MAX, &call->lab.mtu);
    case 'N':
        return take_identifier(&value, "a lab's name", 64, &call->lab.name) && words_end(&value);
    case 'w':
        call->capture.file = optarg;
        return true;
    case 'c':
        return take_number(&value, "a count", 1, INT32_MAX, &call->capture.count);
    case 's':
        return take_number(&value, "a length", 1, 262144, &call->capture.snap_length);
    default:
        return fail(&call->err, NOWHERE, 0,
                    flag == ':' ? "%s needs a value" : "there is no flag %s", given);
    }
}

static bool take_flags(struct call *call, int argc, char **argv)
{
    for (int flag; (flag = getopt_long(argc, argv, ":n:hw:c:s:", options, NULL)) != -1;) {
        /* Within a group of letters, optind has not yet moved on. */
        const char *given = argv[optind - 1], letter[] = { '-', (char)optopt, 0 };
        if (!take_flag(call, flag, flag == '?' && optopt && !strstr(given, "=") ? letter : given))
            return false;
    }
    call->words = (const char *const *)argv + optind;
    call->count = (size_t)(argc - optind);
    call->wants_help |= call->count && !strcmp(call->words[0], "help");
    return true;
}

static bool choose_command(struct call *call, const struct command **chosen)
{
    struct words name = words_start(&call->arena, NOWHERE, call->words[0], &call->err);
    size_t index;
    if (!TAKE_ROW(&name, "a command", commands, &index) || !words_end(&name))
        return false;
    const struct command *command = *chosen = &commands[index];
    for (const struct option *each = options; each->name; each++)
        if (strchr(call->flags, each->val) && !strchr(command->flags, each->val))
            return fail(&call->err, NOWHERE, 0, "%s does not take --%s", command->name, each->name);
    return (call->count > command->least && call->count - 1 <= command->most) ||
           fail(&call->err, NOWHERE, 0, "usage: %s %s", command->name, command->arguments);
}

static int dispatch(struct call *call, int argc, char **argv)
{
    const struct command *command;
    if (!take_flags(call, argc, argv))
        return EXIT_USAGE;
    if (call->wants_help || !call->count) {
        print_usage(call->wants_help ? stdout : stderr);
        return call->wants_help ? EXIT_SUCCESS : EXIT_USAGE;
    }
    if (!choose_command(call, &command))
        return EXIT_USAGE;
    bool ok =
        (!call->namespace || enter_namespace(call->namespace, &call->err)) && command->run(call);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int net_main(int argc, char **argv)
{
    struct call call = { .lab = { .name = "unstir", .mtu = 9000 } };
    int status = dispatch(&call, argc, argv);
    if (status != EXIT_SUCCESS && call.err.text[0])
        error_print(&call.err, PROGRAM, stderr);
    arena_free(&call.arena);
    return status;
}
