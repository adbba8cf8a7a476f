#include "cli/flags.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "process/words.h"

struct parser {
    struct arena *arena;
    struct trace_request *request;
    struct error *err;
    const char *const *next; /* the words not yet read, ending in NULL */
    enum invocation outcome;
    char product; /* the letter of -h or -G, or 0 */
};

struct flag {
    char letter;
    bool takes_value;
    bool (*apply)(struct parser *parser, const struct flag *flag, const char *value);
    const char *text;          /* the option that the flag stands for, or why it is refused */
    enum probe_part last_part; /* of the descriptions that it takes */
};

#define misused(parser, ...) \
    ((parser)->outcome = INVOKE_BAD_USAGE, fail((parser)->err, NOWHERE, 0, __VA_ARGS__))

static bool adds_to_list(const char *option)
{
    static const char *const lists[] = { "define",  "undef",  "incdir",
                                         "cppargs", "libdir", "syslibdir" };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (strcmp(option, lists[i]) == 0)
            return true;
    return false;
}

static bool set_option(struct parser *parser, const char *name, const char *value)
{
    struct trace_request *request = parser->request;
    if (!options_set(&request->options, parser->arena, name, value, NOWHERE, parser->err))
        return false;
    if (!adds_to_list(name))
        VEC_PUSH(parser->arena, &request->overrides, (struct option_setting){ name, value });
    return true;
}

static bool apply_option(struct parser *parser, const struct flag *flag, const char *value)
{
    return set_option(parser, flag->text, value);
}

static bool apply_setting(struct parser *parser, const struct flag *flag, const char *setting)
{
    (void)flag;
    size_t length = strcspn(setting, "=");
    return set_option(parser, arena_strndup(parser->arena, setting, length),
                      setting[length] ? setting + length + 1 : NULL);
}

static bool apply_program(struct parser *parser, const struct flag *flag, const char *text)
{
    struct source source = {
        .name = arena_printf(parser->arena, "-%c", flag->letter),
        .text = text,
        .size = strlen(text),
        .last_part = flag->last_part,
    };
    VEC_PUSH(parser->arena, &parser->request->sources, source);
    return true;
}

static bool apply_script(struct parser *parser, const struct flag *flag, const char *path)
{
    const size_t limit = COMPILER_MAX_SOURCE_SIZE;
    if (strcmp(path, "-") == 0)
        path = "/dev/stdin";
    struct file_contents file;
    /* Standard input cannot always be opened again: it may be a socket, or another user's pipe. */
    bool ok = strcmp(path, "/dev/stdin") == 0
                  ? file_read_fd(parser->arena, STDIN_FILENO, path, limit, &file, parser->err)
                  : file_read(parser->arena, path, limit, &file, parser->err);
    if (!ok)
        return false;
    struct source source = {
        .name = path,
        .text = file.bytes,
        .size = file.size,
        .is_file = true,
        .last_part = flag->last_part,
    };
    VEC_PUSH(parser->arena, &parser->request->sources, source);
    return true;
}

static bool apply_target(struct parser *parser, const struct flag *flag, const char *value)
{
    struct trace_target target = { .command = value };
    if (flag->letter == 'p') {
        char *end;
        long pid = strtol(value, &end, 10);
        if (pid <= 0 || pid > INT_MAX || end[strspn(end, WORD_BLANKS)] != '\0')
            return fail(parser->err, NOWHERE, 0, "invalid pid: %s", value);
        target = (struct trace_target){ .pid = (pid_t)pid };
    }
    VEC_PUSH(parser->arena, &parser->request->targets, target);
    return true;
}

static bool apply_to_request(struct parser *parser, const struct flag *flag, const char *value)
{
    struct trace_request *request = parser->request;
    switch (flag->letter) {
    case 'e':
        request->mode = TRACE_COMPILE;
        break;
    case 'l':
        request->mode = request->mode == TRACE_COMPILE ? TRACE_COMPILE : TRACE_LIST;
        break;
    case 'o':
        request->output_path = value;
        break;
    case 'S':
        request->show_code = true;
        break;
    default:
        request->verbose = true;
    }
    return true;
}

static bool apply_product(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)value;
    if (parser->product && parser->product != flag->letter)
        return misused(parser, "-h and -G cannot be used together");
    parser->product = flag->letter;
    return true;
}

static bool choose_product(struct parser *parser)
{
    const struct trace_request *request = parser->request;
    if (!request->sources.count)
        return misused(parser, "-%c needs a provider file; give -s FILE", parser->product);
    if (request->mode == TRACE_LIST || request->targets.count)
        return misused(parser, "-%c cannot be used with -l, -c or -p", parser->product);
    parser->outcome = parser->product == 'h' ? INVOKE_HEADER : INVOKE_OBJECT;
    return true;
}

static bool apply_version(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)flag, (void)value;
    parser->outcome = INVOKE_VERSION;
    return true;
}

/* -32 and -64, read as the flags -3 and -6 with one digit for a value. */
static bool apply_data_model(struct parser *parser, const struct flag *flag, const char *value)
{
    if (flag->letter == '6' && strcmp(value, "4") == 0)
        return true;
    if (flag->letter == '3' && strcmp(value, "2") == 0)
        return misused(parser, "-32 is not supported: D programs always use the 64-bit data model");
    return misused(parser, "unknown flag -%c%s; put -- before a negative operand", flag->letter,
                   value);
}

static bool apply_c_dialect(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)flag;
    if (strlen(value) == 1 && strchr("acst", value[0]))
        return true;
    return misused(parser, "-X takes a, c, s or t, not '%s'", value);
}

static bool refuse(struct parser *parser, const struct flag *flag, const char *value)
{
    (void)value;
    return misused(parser, "-%c: %s", flag->letter, flag->text);
}

static const struct flag flags[] = {
    { 's', true, apply_script, .last_part = PROBE_NAME },
    { 'n', true, apply_program, .last_part = PROBE_NAME },
    { 'i', true, apply_program, .last_part = PROBE_NAME },
    { 'f', true, apply_program, .last_part = PROBE_FUNCTION },
    { 'm', true, apply_program, .last_part = PROBE_MODULE },
    { 'P', true, apply_program, .last_part = PROBE_PROVIDER },
    { 'c', true, apply_target },
    { 'p', true, apply_target },
    { 'e', false, apply_to_request },
    { 'l', false, apply_to_request },
    { 'o', true, apply_to_request },
    { 'S', false, apply_to_request },
    { 'v', false, apply_to_request },
    { 'V', false, apply_version },
    { 'x', true, apply_setting },
    { 'b', true, apply_option, "bufsize" },
    { 'q', false, apply_option, "quiet" },
    { 'F', false, apply_option, "flowindent" },
    { 'w', false, apply_option, "destructive" },
    { 'Z', false, apply_option, "zdefs" },
    { 'C', false, apply_option, "cpp" },
    { 'H', false, apply_option, "cpphdrs" },
    { 'D', true, apply_option, "define" },
    { 'U', true, apply_option, "undef" },
    { 'I', true, apply_option, "incdir" },
    { 'L', true, apply_option, "libdir" },
    { 'X', true, apply_c_dialect },
    { '3', true, apply_data_model },
    { '6', true, apply_data_model },
    { 'a', false, refuse, "anonymous tracing is not supported on Linux" },
    { 'A', false, refuse, "anonymous tracing is not supported on Linux" },
    { 'h', false, apply_product },
    { 'G', false, apply_product },
};

static const struct flag *find_flag(char letter)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].letter == letter)
            return &flags[i];
    return NULL;
}

/* One word of flags, such as "-qs". A value is the rest of the word, or else the next word. */
static bool parse_cluster(struct parser *parser, const char *word)
{
    for (const char *at = word + 1; *at; at++) {
        const struct flag *flag = find_flag(*at);
        if (!flag && word[1] >= '0' && word[1] <= '9')
            return misused(parser, "unknown flag %s; put -- before a negative operand", word);
        if (!flag)
            return misused(parser, "unknown flag -%c", *at);
        if (flag->takes_value) {
            if (!at[1] && !*parser->next)
                return misused(parser, "-%c needs a value", *at);
            return flag->apply(parser, flag, at[1] ? at + 1 : *parser->next++);
        }
        if (!flag->apply(parser, flag, NULL))
            return false;
    }
    return true;
}

static bool parse_long_flag(struct parser *parser, const char *word)
{
    if (strcmp(word, "--help") == 0)
        parser->outcome = INVOKE_HELP;
    else if (strcmp(word, "--version") == 0)
        parser->outcome = INVOKE_VERSION;
    else if (strncmp(word, REPLAY_FLAG "=", sizeof(REPLAY_FLAG)) == 0)
        parser->request->recording = word + sizeof(REPLAY_FLAG);
    else if (strcmp(word, REPLAY_FLAG) == 0 && *parser->next && (*parser->next)[0] != '-')
        parser->request->recording = *parser->next++;
    else if (strcmp(word, REPLAY_FLAG) == 0)
        return misused(parser, REPLAY_FLAG " needs a recording; the last one is called `latest`");
    else
        return misused(parser, "unknown flag %s", word);
    return true;
}

static bool parse_words(struct parser *parser)
{
    bool only_operands = false;
    while (*parser->next && parser->outcome == INVOKE_TRACE) {
        const char *word = *parser->next++;
        if (only_operands || word[0] != '-' || word[1] == '\0')
            VEC_PUSH(parser->arena, &parser->request->macro_arguments, word);
        else if (strcmp(word, "--") == 0)
            only_operands = true;
        else if (!(word[1] == '-' ? parse_long_flag : parse_cluster)(parser, word))
            return false;
    }
    return true;
}

static bool is_interpreter_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char start[2];
    return fd >= 0 && read(fd, start, 2) == 2 && memcmp(start, "#!", 2) == 0;
}

/*
 * Linux passes all the flags of a #! line as one word, with the carriage return of a CRLF file.
 * A word such as "-c ls -l" looks the same, but is not followed by a file that begins with #!.
 */
static bool split_interpreter_flags(struct parser *parser)
{
    const char *const *given = parser->next;
    if (given[0][0] != '-' || !strpbrk(given[0], WORD_BLANKS) || !given[1] ||
        !is_interpreter_file(given[1]))
        return true;
    struct words words;
    if (!words_split(parser->arena, given[0], &words, parser->err))
        return false;
    VEC(const char *) all = { 0 };
    for (size_t i = 0; i < words.count; i++)
        VEC_PUSH(parser->arena, &all, words.items[i]);
    do
        VEC_PUSH(parser->arena, &all, *++given);
    while (*given);
    parser->next = all.items;
    return true;
}

/* $0 is the first script's path, if there is one. */
static void name_program(struct trace_request *request)
{
    VEC_EACH (source, &request->sources) {
        if (source->is_file) {
            request->macro_arguments.items[0] = source->name;
            return;
        }
    }
}

static bool parse(struct parser *parser, const char *const *argv)
{
    struct trace_request *request = parser->request;
    if (!argv[0] || !argv[1])
        return misused(parser, "no probes specified");
    VEC_PUSH(parser->arena, &request->macro_arguments, argv[0]);
    parser->next = argv + 1;
    if (!split_interpreter_flags(parser) || !parse_words(parser))
        return false;
    name_program(request);
    if (request->recording && (request->targets.count || parser->product))
        return misused(parser, REPLAY_FLAG " cannot be used with -c, -p, -h or -G");
    if (parser->outcome == INVOKE_TRACE && parser->product)
        return choose_product(parser);
    if (parser->outcome == INVOKE_TRACE && request->mode != TRACE_LIST && !request->sources.count)
        return fail(parser->err, NOWHERE, 0, "no probes specified; give -n PROGRAM or -s FILE");
    return true;
}

enum invocation flags_parse(struct arena *arena, const char *const *argv,
                            struct trace_request *request, struct error *err)
{
    *request = (struct trace_request){ .options = options_default() };
    struct parser parser = { .arena = arena, .request = request, .err = err };
    if (!parse(&parser, argv) && parser.outcome == INVOKE_TRACE)
        return INVOKE_FAILED;
    return parser.outcome;
}
