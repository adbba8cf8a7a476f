/* Changes to the text of a configuration, which keep its comments and its other lines. */
#include "net/config/settings.h"

#include <string.h>

struct edit {
    struct arena *arena;
    const struct config *config;
    const char **text;
    struct error *err;
};

static const char *line_after(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

static const char *section_end(const struct section *section)
{
    size_t count = section->statements.count;
    return line_after(
        (count ? section->statements.items[count - 1].where : section->where).line_text);
}

/* Puts whole lines in the place of those from `start` to `end`. */
static bool splice(const struct edit *edit, const char *start, const char *end, const char *lines)
{
    const char *text = edit->config->text;
    *edit->text = arena_printf(edit->arena, "%.*s%s%s%s", (int)(start - text), text,
                               start > text && start[-1] != '\n' ? "\n" : "", lines, end);
    return true;
}

static const struct section *find_section(const struct edit *edit, enum section_kind kind,
                                          const char *name)
{
    const struct network_config *network = config_network(edit->config, name);
    const struct port_config *port = config_port(edit->config, name);
    if (kind == SECTION_HOST && !strcmp(name, "host"))
        return &edit->config->host;
    if (kind == SECTION_NETWORK && network)
        return &network->section;
    if (kind == SECTION_PORT && port)
        return &port->section;
    if (kind == SECTION_HOST)
        error_set(edit->err, NOWHERE, 0, "this setting belongs to 'host', not to '%s'", name);
    else
        error_set(edit->err, NOWHERE, 0, "there is no %s named '%s'", section_types[kind].name,
                  name);
    return NULL;
}

static bool add_section(const struct edit *edit, size_t count, char **words)
{
    const char *lines = arena_printf(edit->arena, "\n[%s %s]\n", words[1], words[2]);
    for (size_t i = 3; i < count; i++) {
        const char *sign = strchr(words[i], '=');
        if (!sign || words[i][0] == '[')
            return fail(edit->err, NOWHERE, 0, "'%s' is not of the form KEY=VALUE", words[i]);
        lines = arena_printf(edit->arena, "%s%.*s = %s\n", lines, (int)(sign - words[i]), words[i],
                             sign + 1);
    }
    const char *end = strchr(edit->config->text, 0);
    return splice(edit, end, end, lines);
}

static bool edit_section(const struct edit *edit, enum section_kind kind, size_t count,
                         char **words)
{
    if (!strcmp(words[0], "add"))
        return add_section(edit, count, words);
    if (count > 3)
        return fail(edit->err, NOWHERE, 0, "'%s' does not belong here", words[3]);
    const struct section *section = find_section(edit, kind, words[2]);
    return section && splice(edit, section->where.line_text, section_end(section), "");
}

static bool remove_statement(const struct edit *edit, const struct section *section,
                             const char *key, const char *start)
{
    const struct statement *found = NULL;
    size_t length = strlen(start), count = 0;
    VEC_EACH (each, &section->statements) {
        if (strcmp(each->key, key) != 0 || strncmp(each->value, start, length) != 0 ||
            (length && each->value[length] && each->value[length] != ' '))
            continue;
        found = each;
        count = each->value[length] ? count + 1 : 1;
        if (!each->value[length])
            break;
    }
    if (count != 1)
        return fail(edit->err, NOWHERE, 0, "%s %s has %s %s that starts with '%s'%s", section->kind,
                    section->name, count ? "more than one" : "no", key, start,
                    count ? "; give more of it" : "");
    return splice(edit, found->where.line_text, line_after(found->where.line_text), "");
}

static bool edit_statement(const struct edit *edit, enum section_kind kind,
                           const struct setting *setting, size_t count, char **words)
{
    const struct section *section = find_section(edit, kind, words[2]);
    if (!section)
        return false;
    const char *value = "";
    for (size_t i = 3; i < count; i++)
        value = arena_printf(edit->arena, "%s %s", value, words[i]);
    struct words spaced = words_start(edit->arena, NOWHERE, value, edit->err);
    value = words_rest(&spaced);
    if (!strcmp(words[0], "remove"))
        return remove_statement(edit, section, setting->name, value);

    const char *line = arena_printf(edit->arena, "%s = %s\n", setting->name, value);
    if (!strcmp(words[0], "set")) {
        const struct statement *old = section_find(section, setting->name);
        if (setting->occurrence == REPEATED)
            return fail(edit->err, NOWHERE, 0, "there may be many of %s, so use add or remove",
                        setting->name);
        if (old)
            return splice(edit, old->where.line_text, line_after(old->where.line_text), line);
    }
    return splice(edit, section_end(section), section_end(section), line);
}

bool config_edit(struct arena *arena, const struct config *config, size_t count, char **words,
                 const char **text, struct error *err)
{
    const struct edit edit = { arena, config, text, err };
    if (count < 3)
        return fail(err, NOWHERE, 0, "%s needs a kind of thing, and a port's or network's name",
                    words[0]);
    for (size_t i = 0; i < count; i++)
        if (strchr(words[i], '\n'))
            return fail(err, NOWHERE, 0, "an argument cannot hold a line break");
    for (enum section_kind kind = SECTION_NETWORK; kind < SECTION_KINDS; kind++)
        if (!strcmp(words[1], section_types[kind].name) && strcmp(words[0], "set") != 0)
            return edit_section(&edit, kind, count, words);
    for (enum section_kind kind = SECTION_HOST; kind < SECTION_KINDS; kind++)
        for (size_t i = 0; i < section_types[kind].count; i++)
            if (!strcmp(words[1], section_types[kind].settings[i].name))
                return edit_statement(&edit, kind, &section_types[kind].settings[i], count, words);
    return fail(err, NOWHERE, 0,
                "cannot %s '%s': it is not port, network, or a setting such as rule, route or map",
                words[0], words[1]);
}
