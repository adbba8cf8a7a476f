/* The # lines. They are applied in a pass of their own, so an option counts wherever it stands. */
#include <string.h>

#include "dlang/state.h"

#define SEPARATORS " \t\r\n\f\v\\"

/* The words of one # line that have not been read yet. */
struct directive {
    char *rest;
    struct srcpos where;
};

static bool next_directive(struct compiler *c, struct lexer *lexer, struct directive *directive)
{
    struct token token = lexer_next_directive(lexer);
    if (token.kind == TOKEN_END)
        return false;
    *directive =
        (struct directive){ arena_strndup(c->arena, token.text, token.length), token.where };
    return true;
}

static char *remainder_of(struct directive *directive)
{
    char *rest = directive->rest + strspn(directive->rest, SEPARATORS);
    size_t length = strlen(rest);
    while (length && strchr(SEPARATORS, rest[length - 1]))
        rest[--length] = '\0';
    return rest;
}

static const char *next_word(struct directive *directive)
{
    char *word = directive->rest + strspn(directive->rest, SEPARATORS);
    char *end = word + strcspn(word, SEPARATORS);
    directive->rest = *end ? end + 1 : end;
    *end = '\0';
    return word;
}

static bool consume_word(struct directive *directive, const char *word)
{
    char *start = directive->rest + strspn(directive->rest, SEPARATORS);
    size_t length = strcspn(start, SEPARATORS);
    if (length != strlen(word) || memcmp(start, word, length) != 0)
        return false;
    directive->rest = start + length;
    return true;
}

static bool consume_pragma(struct directive *directive, const char *name)
{
    return consume_word(directive, "pragma") && consume_word(directive, "D") &&
           consume_word(directive, name);
}

static bool steers_cpp(const char *name)
{
    static const char *const names[] = { "cpp",    "cppargs", "cpphdrs", "cpppath",
                                         "define", "incdir",  "undef" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

struct setting {
    const char *name, *value;
};

/* NAME or NAME=VALUE. Blanks around the = and a final semicolon are forgiven. */
static struct setting read_setting(struct directive *directive)
{
    char *text = remainder_of(directive);
    size_t length = strlen(text);
    if (length && text[length - 1] == ';')
        text[length - 1] = '\0';
    char *equals = strchr(text, '=');
    if (equals)
        *equals = '\0';
    return (struct setting){
        remainder_of(&(struct directive){ .rest = text }),
        equals ? remainder_of(&(struct directive){ .rest = equals + 1 }) : NULL,
    };
}

/* What was pasted from a web page would otherwise be reported as a name that looks right. */
static bool require_ascii(struct compiler *c, const char *name, struct srcpos where)
{
    for (; *name; name++)
        if ((unsigned char)*name > '~')
            return lexer_explain(&(struct token){ .text = name, .where = where }, c->err);
    return true;
}

static bool apply_setting(struct compiler *c, struct setting setting, struct srcpos where)
{
    if (!setting.name[0])
        return refuse(c, where, "#pragma D option needs the name of an option");
    const char *value = setting.value ? macro_expand(c, setting.value, where) : "";
    return value && require_ascii(c, setting.name, where) &&
           options_set(c->options, c->arena, setting.name, value, where, c->err);
}

bool pragmas_apply_early(struct compiler *c, const struct source *source, bool *asks_for_cpp)
{
    struct lexer lexer = lexer_start(c->arena, source->name, source->text);
    for (struct directive directive; next_directive(c, &lexer, &directive);) {
        if (!consume_pragma(&directive, "option"))
            continue;
        struct setting setting = read_setting(&directive);
        if (steers_cpp(setting.name) && !apply_setting(c, setting, directive.where))
            return false;
        *asks_for_cpp |= strcmp(setting.name, "cpp") == 0;
    }
    return true;
}

static bool apply_option(struct compiler *c, struct directive *directive)
{
    struct setting setting = read_setting(directive);
    return steers_cpp(setting.name) || apply_setting(c, setting, directive->where);
}

static bool apply_depends_on(struct compiler *c, struct directive *directive)
{
    const char *kind = next_word(directive);
    const char *name = next_word(directive);
    const struct compiler_host *host = &c->host;
    bool exists;
    if (name[0] && strcmp(kind, "library") == 0) {
        if (!library_read_directories(c))
            return false;
        exists = library_exists(c, name);
    } else if (name[0] && strcmp(kind, "provider") == 0) {
        exists = host->has_provider && host->has_provider(host->context, name);
    } else if (name[0] && strcmp(kind, "module") == 0) {
        exists = strcmp(name, "vmlinux") == 0 || strcmp(name, "genunix") == 0 ||
                 strcmp(name, "unix") == 0 ||
                 (host->has_module && host->has_module(host->context, name));
    } else {
        return refuse(c, directive->where,
                      "#pragma D depends_on takes library, module or provider, and then a name");
    }
    return exists || refuse(c, directive->where,
                            "the program depends on %s '%s', which is not available", kind, name);
}

static bool apply_error(struct compiler *c, struct directive *directive)
{
    return refuse(c, directive->where, "#error: %s", remainder_of(directive));
}

/* Stability attributes and version bindings describe an interface, and change no behaviour. */
static bool apply_annotation(struct compiler *c, struct directive *directive)
{
    const char *annotation = next_word(directive);
    return (annotation[0] && next_word(directive)[0]) ||
           refuse(c, directive->where, "this #pragma needs a value and then what it applies to");
}

static bool apply_nothing(struct compiler *c, struct directive *directive)
{
    (void)c;
    (void)directive;
    return true;
}

static bool apply_pragma(struct compiler *c, struct directive *directive)
{
    static const struct {
        const char *name;
        bool (*apply)(struct compiler *c, struct directive *directive);
    } pragmas[] = {
        { "option", apply_option },         { "depends_on", apply_depends_on },
        { "attributes", apply_annotation }, { "binding", apply_annotation },
        { "error", apply_error },           { "ident", apply_nothing },
    };
    bool is_ours = consume_word(directive, "D");
    struct suggestion suggestion = { .wanted = next_word(directive) };
    if (!require_ascii(c, suggestion.wanted, directive->where))
        return false;
    for (size_t i = 0; i < COUNT_OF(pragmas); i++) {
        if (strcmp(pragmas[i].name, suggestion.wanted) == 0)
            return pragmas[i].apply(c, directive);
        suggestion_offer(&suggestion, pragmas[i].name);
    }
    /* As in C, a pragma meant for another compiler is passed over. */
    return !is_ours || refuse(c, directive->where, "unknown #pragma D %s%s", suggestion.wanted,
                              did_you_mean(c, &suggestion));
}

static bool apply_directive(struct compiler *c, struct directive *directive)
{
    if (directive->rest[0] == '!')
        return true;
    if (consume_word(directive, "pragma"))
        return apply_pragma(c, directive);
    if (consume_word(directive, "error"))
        return apply_error(c, directive);
    const char *word = next_word(directive);
    if (!word[0] || strcmp(word, "ident") == 0)
        return true;
    return require_ascii(c, word, directive->where) &&
           refuse(
               c, directive->where,
               "#%.40s is not a D directive; for the C preprocessor's, use -C with a script file",
               word);
}

bool pragmas_apply(struct compiler *c, const struct source *source)
{
    struct lexer lexer = lexer_start(c->arena, source->name, source->text);
    for (struct directive directive; next_directive(c, &lexer, &directive);)
        if (!apply_directive(c, &directive))
            return false;
    return true;
}

bool pragmas_allow_library(struct compiler *c, const struct source *library)
{
    struct lexer lexer = lexer_start(c->arena, library->name, library->text);
    for (struct directive directive; next_directive(c, &lexer, &directive);)
        if (consume_pragma(&directive, "depends_on") && !apply_depends_on(c, &directive))
            return false;
    return true;
}
