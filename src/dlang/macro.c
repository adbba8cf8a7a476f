/* Macro variables: $1, $$1, $target and the rest. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "dlang/state.h"

static const char *argument_value(struct compiler *c, const char *digits, bool as_string,
                                  struct srcpos where)
{
    char *end;
    unsigned long index = strtoul(digits, &end, 10);
    if (*end)
        return reject(c, where, "unknown macro variable $%s", digits);
    if (index < c->host.macro_argument_count) {
        c->macro_is_used[index] = true;
        return c->host.macro_arguments[index];
    }
    if (c->options->defaultargs)
        return as_string ? "" : "0";
    return reject(c, where,
                  "macro argument $%s is not defined; give it as an operand, or set the option "
                  "defaultargs",
                  digits);
}

static const char *process_value(struct compiler *c, const char *name, struct srcpos where)
{
    const struct {
        const char *name;
        int64_t value;
    } macros[] = {
        { "target", c->host.target_pid },
        { "pid", getpid() },
        { "ppid", getppid() },
        { "pgid", getpgrp() },
        { "sid", getsid(0) },
        { "uid", getuid() },
        { "euid", geteuid() },
        { "gid", getgid() },
        { "egid", getegid() },
        { "projid", 0 },
        { "taskid", 0 },
    };
    struct suggestion suggestion = { .wanted = name };
    for (size_t i = 0; i < COUNT_OF(macros); i++) {
        if (strcmp(macros[i].name, name) == 0)
            return arena_printf(c->arena, "%" PRId64, macros[i].value);
        suggestion_offer(&suggestion, macros[i].name);
    }
    return reject(c, where, "unknown macro variable $%s%s", name, did_you_mean(c, &suggestion));
}

const char *macro_value(struct compiler *c, const char *name, size_t length, bool as_string,
                        struct srcpos where)
{
    name = arena_strndup(c->arena, name, length);
    return isdigit((unsigned char)name[0]) ? argument_value(c, name, as_string, where)
                                           : process_value(c, name, where);
}

/* A number ends at the first letter, so that tick-$1sec works. */
static size_t macro_name_length(const char *name)
{
    size_t length = strspn(name, "0123456789");
    if (length == 0)
        while (is_name_character(name[length]))
            length++;
    return length;
}

const char *macro_expand(struct compiler *c, const char *text, struct srcpos where)
{
    if (!strchr(text, '$'))
        return text;
    VEC(char) expanded = { 0 };
    while (*text) {
        const char *piece = text;
        size_t length = text[0] == '\\' && text[1] ? 2 : 1;
        text += length;
        if (*piece == '$') {
            bool as_string = *text == '$';
            const char *name = text + as_string;
            text = name + macro_name_length(name);
            piece = macro_value(c, name, (size_t)(text - name), as_string, where);
            if (!piece)
                return NULL;
            length = strlen(piece);
        }
        if (expanded.count + length > COMPILER_MAX_SOURCE_SIZE)
            return reject(c, where, "this is too long once its macro variables are expanded");
        for (size_t i = 0; i < length; i++)
            VEC_PUSH(c->arena, &expanded, piece[i]);
    }
    return arena_strndup(c->arena, expanded.items, expanded.count);
}

void macro_warn_of_unused(struct compiler *c)
{
    for (size_t i = 1; i < c->host.macro_argument_count && !c->options->argref; i++)
        if (!c->macro_is_used[i])
            warn_at(c->host.warner, NOWHERE,
                    "extraneous argument '%s': the program does not refer to $%zu",
                    c->host.macro_arguments[i], i);
}
