/* Splits the text into sections and statements, and looks things up in the result. */
#include "net/config/settings.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DEFAULT_MTU 1500
#define DEFAULT_MOST_FLOWS 65536

struct parser {
    struct destination to;
    const struct section_type *type; /* NULL before the first section, and within a bad one */
    struct section *section;
    bool has_begun, has_version, is_unreadable;
    struct warner mistakes;
    size_t mistake_count;
};

static void count_mistake(void *context, const struct error *mistake)
{
    struct parser *parser = context;
    parser->mistake_count++;
    if (parser->mistakes.warn)
        parser->mistakes.warn(parser->mistakes.context, mistake);
}

struct network_config *config_network(const struct config *config, const char *name)
{
    VEC_EACH (network, &config->networks)
        if (!strcmp((*network)->section.name, name))
            return *network;
    return NULL;
}

struct port_config *config_port(const struct config *config, const char *name)
{
    VEC_EACH (port, &config->ports)
        if (!strcmp((*port)->section.name, name))
            return *port;
    return NULL;
}

const struct statement *section_find(const struct section *section, const char *key)
{
    VEC_EACH (statement, &section->statements)
        if (!strcmp(statement->key, key))
            return statement;
    return NULL;
}

#define PREFIX_KEY_SIZE (offsetof(struct prefix, length) + 1)

struct mapping_config *mappings_add(struct arena *arena, struct mappings *mappings,
                                    struct mapping_config *mapping)
{
    const struct prefix *prefix = &mapping->prefix;
    struct table_entry *entry = table_slot(arena, &mappings->by_prefix, prefix, PREFIX_KEY_SIZE);
    if (!entry->value) {
        entry->value = mapping;
        mappings->has_length[family_index(prefix->family)][prefix->length] = true;
        VEC_PUSH(arena, &mappings->all, mapping);
    }
    return entry->value;
}

const struct mapping_config *mappings_find(const struct mappings *mappings, unsigned family,
                                           const uint8_t *address)
{
    struct prefix whole = prefix_of(family, address);
    for (int length = whole.length; length >= 0; length--) {
        if (!mappings->has_length[family_index(family)][length])
            continue;
        struct prefix key = prefix_masked(whole, (unsigned)length);
        const struct mapping_config *found = table_get(&mappings->by_prefix, &key, PREFIX_KEY_SIZE);
        if (found)
            return found;
    }
    return NULL;
}

static struct section *add_section(struct parser *parser, enum section_kind kind, const char *name)
{
    struct config *config = parser->to.config;
    if (kind == SECTION_HOST)
        return config->host.kind ? NULL : &config->host;
    if (kind == SECTION_NETWORK) {
        if (config_network(config, name))
            return NULL;
        parser->to.network = NEW(&config->arena, struct network_config);
        parser->to.network->vni = NO_VNI;
        VEC_PUSH(&config->arena, &config->networks, parser->to.network);
        return &parser->to.network->section;
    }
    if (config_port(config, name))
        return NULL;
    parser->to.port = NEW(&config->arena, struct port_config);
    *parser->to.port = (struct port_config){ .gateway_mac = { { 0x02, 0x75, 0x6e, 0, 0, 1 } },
                                             .mtu = DEFAULT_MTU,
                                             .most_flows = DEFAULT_MOST_FLOWS,
                                             .clamps_mss = true };
    VEC_PUSH(&config->arena, &config->ports, parser->to.port);
    return &parser->to.port->section;
}

/* [host], [network NAME] or [port NAME] */
static bool parse_heading(struct parser *parser, struct words *words)
{
    struct srcpos where = words->where;
    const char *name = "";
    size_t kind;
    parser->has_begun = true;
    parser->type = NULL;
    if (!TAKE_ROW(words, "a kind of section", section_types, &kind) ||
        (kind != SECTION_HOST && !take_identifier(words, "a name", PORT_NAME_SIZE, &name)) ||
        !take_keyword(words, "]") || !words_end(words))
        return false;
    if (kind == SECTION_PORT && parser->to.config->ports.count == MOST_PORTS / 2)
        return fail(words->err, where, 0, "a host has at most %d ports", MOST_PORTS / 2);
    parser->section = add_section(parser, (enum section_kind)kind, name);
    if (!parser->section)
        return fail(words->err, where, 0, "there is already a [%s%s%s]", section_types[kind].name,
                    *name ? " " : "", name);
    parser->type = &section_types[kind];
    *parser->section = (struct section){ where, parser->type->name, name };
    return true;
}

static bool parse_version(struct parser *parser, struct words *words)
{
    uint32_t version;
    if (parser->has_version || !words_skip(words, "version"))
        return fail(words->err, words->where, 0, "only 'version = %d' comes before a section",
                    CONFIG_VERSION);
    parser->has_version = true;
    if (!take_keyword(words, "=") || !take_number(words, "a version", 1, UINT16_MAX, &version))
        return false;
    parser->is_unreadable = version > CONFIG_VERSION;
    if (parser->is_unreadable)
        return fail(words->err, words->where, 0,
                    "this unstir reads version %d; version %u needs a later release",
                    CONFIG_VERSION, version);
    return words_end(words);
}

/* KEY = VALUE */
static bool parse_statement(struct parser *parser, struct words *words)
{
    const struct section_type *type = parser->type;
    size_t index;
    if (!take_choice(words, "a setting of this section", &type->settings->name, type->count,
                     sizeof(*type->settings), &index))
        return false;
    const struct setting *setting = &type->settings[index];
    struct statement statement = { words->where, setting->name };
    const struct statement *earlier =
        setting->occurrence == REPEATED ? NULL : section_find(parser->section, setting->name);
    if (earlier)
        return fail(words->err, words->where, 0, "%s is already set, on line %u", setting->name,
                    earlier->where.line);
    bool has_sign = take_keyword(words, "=");
    statement.value = words_rest(words);
    VEC_PUSH(words->arena, &parser->section->statements, statement);
    return has_sign && setting->take(words, parser->to) && words_end(words);
}

/* A pasted no-break space cannot be seen, so a complaint about its word would make no sense. */
static void blame_strange_byte(struct srcpos where, const char *line, struct error *err)
{
    for (const char *at = line; !strchr("#\n", *at); at++)
        if (!isascii(*at)) {
            where.line_text = line;
            where.column = (uint32_t)(at - line) + 1;
            error_set(err, where, 0, "only a comment may hold this character: it is not ASCII");
            return;
        }
}

static void parse_line(struct parser *parser, struct srcpos where, const char *line)
{
    struct error err;
    struct words words = words_start(&parser->to.config->arena, where, line, &err);
    bool ok = true;
    if (!words_left(&words))
        return;
    if (words_skip(&words, "["))
        ok = parse_heading(parser, &words);
    else if (!parser->has_begun)
        ok = parse_version(parser, &words);
    else if (parser->type)
        ok = parse_statement(parser, &words);
    if (!ok) {
        blame_strange_byte(where, line, &err);
        count_mistake(parser, &err);
    }
}

struct config *config_parse(const char *file, const char *text, size_t size, struct warner mistakes)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (size >= mark && !memcmp(text, BYTE_ORDER_MARK, mark)) {
        text += mark;
        size -= mark;
    }
    struct config *config = must_calloc(1, sizeof(*config));
    config->file = arena_strdup(&config->arena, file);
    config->text = arena_strndup(&config->arena, size ? text : "", size);
    config->has_fastpath = true;
    struct parser parser = { .to.config = config, .mistakes = mistakes };
    struct warner counted = { count_mistake, &parser };
    struct srcpos where = { .file = config->file, .line = 1, .column = 1 };

    if (strlen(config->text) != size) {
        warn_at(counted, (struct srcpos){ .file = file },
                "this is not UTF-8 text: it holds a NUL byte");
        parser.is_unreadable = true;
    }
    struct srcpos line = where;
    for (const char *at = config->text; *at && !parser.is_unreadable; line.line++) {
        parse_line(&parser, line, at);
        at = strchrnul(at, '\n');
        at += *at != 0;
    }
    if (!parser.is_unreadable) {
        if (!parser.has_version)
            warn_at(counted, where, "the file must start with 'version = %d'", CONFIG_VERSION);
        if (!config->host.kind)
            warn_at(counted, where, "there is no [host] section");
        config_complete(config, counted);
    }
    if (!parser.mistake_count)
        return config;
    config_free(config);
    return NULL;
}

struct config *config_read(const char *path, struct warner mistakes)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents contents;
    struct error err;
    if (file_read(&arena, path, LARGEST_CONFIG, &contents, &err))
        return config_parse(path, contents.bytes, contents.size, mistakes);
    mistakes.warn(mistakes.context, &err);
    return NULL;
}

void config_free(struct config *config)
{
    if (config)
        arena_free(&config->arena);
    free(config);
}
