/* The grammar of declarations. */
#include <ctype.h>
#include <string.h>

#include "dlang/parser.h"
#include "types/construct.h"

static bool require_name(struct parser *p, const struct declarator *declarator)
{
    if (!declarator->name)
        return refuse(p->c, declarator->where, "syntax error: this declaration lacks a name");
    if (strchr(declarator->name, '`'))
        return refuse(p->c, declarator->where, "a declared name cannot have a backquote in it");
    return true;
}

/* 'inline' specifiers declarator '=' assignment */
static bool parse_inline(struct parser *p, struct declaration *declaration)
{
    struct declarator item;
    if (!parse_parameter(p, &item) || !require_name(p, &item) || !expect(p, '='))
        return false;
    note_value_name(p, item.name);
    item.value = parse_assignment(p);
    VEC_PUSH(p->c->arena, &declaration->declarators, item);
    return item.value != NULL;
}

/* 'translator' type '<' parameter '>' '{' (name '=' assignment ';')* '}' */
static bool parse_translator(struct parser *p, struct declaration *declaration)
{
    declaration->base = parse_type_name(p);
    if (!declaration->base || !expect(p, '<') || !parse_parameter(p, &declaration->input) ||
        !require_name(p, &declaration->input) || !expect(p, '>') || !expect(p, '{'))
        return false;
    note_value_name(p, declaration->input.name);
    while (!consume(p, '}')) {
        struct declarator member = { .where = p->token.where };
        member.name = expect_name(p, "the name of a member");
        member.value = member.name && expect(p, '=') ? parse_assignment(p) : NULL;
        if (!member.value || !expect(p, ';'))
            return false;
        VEC_PUSH(p->c->arena, &declaration->declarators, member);
    }
    return true;
}

/* Reads a parameter, and gives its text without the name. */
static const char *parse_parameter_text(struct parser *p, const char **name,
                                        struct type_syntax **syntax)
{
    struct arena *arena = p->c->arena;
    const char *start = lexer_resume(arena, p->token.where).at;
    struct declarator parameter;
    if (!parse_parameter(p, &parameter))
        return NULL;
    *name = parameter.name;
    *syntax = parameter.type;
    struct lexer name_lexer = lexer_resume(arena, parameter.where);
    const char *gap = parameter.name ? lexer_next(&name_lexer).text : p->previous_end;
    const char *rest = parameter.name ? name_lexer.at : p->previous_end;
    while (gap > start && isspace((unsigned char)gap[-1]))
        gap--;
    return arena_printf(arena, "%.*s%.*s", (int)(gap - start), start, (int)(p->previous_end - rest),
                        rest);
}

struct parameter_texts {
    const char *types[PROBE_MAX_ARGUMENTS];
    const char *names[PROBE_MAX_ARGUMENTS];
    struct type_syntax *syntax[PROBE_MAX_ARGUMENTS];
    uint32_t count;
};

static bool parse_probe_parameters(struct parser *p, struct parameter_texts *texts)
{
    if (!expect(p, '('))
        return false;
    if (p->token.keyword == KEYWORD_VOID && peek_at(p).punctuator == ')')
        advance(p);
    if (consume(p, ')'))
        return true;
    do {
        if (texts->count == PROBE_MAX_ARGUMENTS)
            return refuse(p->c, p->token.where, "a probe may have at most %d arguments",
                          PROBE_MAX_ARGUMENTS);
        texts->types[texts->count] =
            parse_parameter_text(p, &texts->names[texts->count], &texts->syntax[texts->count]);
        if (!texts->types[texts->count++])
            return false;
    } while (consume(p, ','));
    return expect(p, ')');
}

/* A translated argument goes with the native one of its name, or else of its position. */
static uint32_t find_source(const struct parameter_texts *native, const char *name,
                            uint32_t position)
{
    for (uint32_t i = 0; name && i < native->count; i++)
        if (native->names[i] && strcmp(native->names[i], name) == 0)
            return i;
    return name ? native->count : position;
}

/* 'probe' name parameters [':' parameters] ';' */
static bool parse_probe(struct parser *p, struct probe_definition *probe)
{
    if (!token_is_word(&p->token, "probe")) {
        report_unexpected(p, "'probe'");
        return false;
    }
    advance(p);
    probe->where = p->token.where;
    probe->name = expect_name(p, "the name of a probe");
    struct parameter_texts native = { 0 };
    struct parameter_texts translated = { 0 };
    if (!probe->name || !parse_probe_parameters(p, &native) ||
        (consume(p, ':') && !parse_probe_parameters(p, &translated)))
        return false;
    for (uint32_t i = 0; i < native.count; i++) {
        VEC_PUSH(p->c->arena, &probe->native_types, native.types[i]);
        VEC_PUSH(p->c->arena, &probe->native_syntax, native.syntax[i]);
    }
    for (uint32_t i = 0; i < translated.count; i++) {
        uint32_t source = find_source(&native, translated.names[i], i);
        if (source >= native.count)
            return refuse(p->c, probe->where,
                          "translated argument %u of probe '%s' matches no native argument", i + 1,
                          probe->name);
        VEC_PUSH(p->c->arena, &probe->translated_types, translated.types[i]);
        VEC_PUSH(p->c->arena, &probe->sources, source);
    }
    return expect(p, ';');
}

/* 'provider' name '{' probe* '}' */
static bool parse_provider(struct parser *p, struct declaration *declaration)
{
    struct arena *arena = p->c->arena;
    struct provider_definition *provider = NEW(arena, struct provider_definition);
    declaration->provider = provider;
    provider->where = p->token.where;
    provider->name = expect_name(p, "the name of a provider");
    if (!provider->name || !expect(p, '{'))
        return false;
    struct table seen = { 0 };
    while (!consume(p, '}')) {
        struct probe_definition probe = { 0 };
        if (!parse_probe(p, &probe))
            return false;
        if (table_get_text(&seen, probe.name))
            return refuse(p->c, probe.where, "probe '%s' is declared twice", probe.name);
        table_put_text(arena, &seen, probe.name, provider);
        VEC_PUSH(arena, &provider->probes, probe);
    }
    return true;
}

/* `self depth;` declares an int, as in old C. */
static struct type_syntax *parse_base(struct parser *p, enum variable_scope scope)
{
    int next = peek_at(p).punctuator;
    if (scope == SCOPE_GLOBAL || p->token.kind != TOKEN_NAME || p->token.keyword ||
        (next != ';' && next != ',' && next != '['))
        return parse_specifiers(p);
    struct type_syntax *type = NEW(p->c->arena, struct type_syntax);
    *type =
        (struct type_syntax){ .form = FORM_BASIC, .resolved = &type_int, .where = p->token.where };
    return type;
}

/* specifiers [declarator (',' declarator)*] */
static bool parse_declarators(struct parser *p, struct declaration *declaration)
{
    declaration->base = parse_base(p, declaration->scope);
    if (!declaration->base)
        return false;
    if (declaration->base->form == FORM_TAGGED && p->token.punctuator == ';')
        return true;
    do {
        struct declarator item;
        if (!parse_declarator(p, declaration->base, &item) || !require_name(p, &item))
            return false;
        take_attributes(p, &item.attributes);
        if (p->token.punctuator == '{' && item.type->form == FORM_FUNCTION)
            return refuse(p->c, item.where, "D has no functions; an inline can take parameters");
        if (p->token.punctuator == '=')
            return refuse(p->c, p->token.where,
                          "a declaration cannot give '%s' a value; assign it in BEGIN, or make it "
                          "an inline",
                          item.name);
        if (declaration->kind == DECLARE_TYPEDEFS)
            table_put_text(p->c->arena, &p->scope->type_names, item.name, p->c);
        else if (declaration->scope == SCOPE_GLOBAL)
            note_value_name(p, item.name);
        VEC_PUSH(p->c->arena, &declaration->declarators, item);
    } while (consume(p, ','));
    return true;
}

/* System headers define a few C functions, which D has no use for. True if one was passed over. */
static bool skip_static_function(struct parser *p)
{
    if (!token_is_word(&p->token, "static"))
        return false;
    struct lexer ahead = p->lexer;
    struct token token = lexer_next(&ahead);
    int before = 0;
    for (; token.kind != TOKEN_END && token.punctuator != '{' && token.punctuator != ';';
         token = lexer_next(&ahead))
        before = token.punctuator;
    if (token.punctuator != '{' || before != ')')
        return false;
    for (int depth = 1; depth && token.kind != TOKEN_END;) {
        token = lexer_next(&ahead);
        depth += (token.punctuator == '{') - (token.punctuator == '}');
    }
    p->lexer = ahead;
    advance(p);
    return true;
}

struct declaration *parse_declaration(struct parser *p)
{
    static const struct {
        enum keyword keyword;
        enum declaration_kind kind;
        enum variable_scope scope;
        bool (*parse)(struct parser *p, struct declaration *declaration);
    } forms[] = {
        { KEYWORD_INLINE, DECLARE_INLINE, SCOPE_GLOBAL, parse_inline },
        { KEYWORD_TRANSLATOR, DECLARE_TRANSLATOR, SCOPE_GLOBAL, parse_translator },
        { KEYWORD_PROVIDER, DECLARE_PROVIDER, SCOPE_GLOBAL, parse_provider },
        { KEYWORD_TYPEDEF, DECLARE_TYPEDEFS, SCOPE_GLOBAL, parse_declarators },
        { KEYWORD_EXTERN, DECLARE_EXTERNS, SCOPE_GLOBAL, parse_declarators },
        { KEYWORD_SELF, DECLARE_VARIABLES, SCOPE_THREAD, parse_declarators },
        { KEYWORD_THIS, DECLARE_VARIABLES, SCOPE_FIRING, parse_declarators },
        { KEYWORD_NONE, DECLARE_VARIABLES, SCOPE_GLOBAL, parse_declarators },
    };
    struct declaration *declaration = NEW(p->c->arena, struct declaration);
    declaration->where = p->token.where;
    if (skip_static_function(p))
        return declaration;
    while (p->token.keyword == KEYWORD_STORAGE)
        advance(p);
    size_t form = 0;
    while (forms[form].keyword && forms[form].keyword != p->token.keyword)
        form++;
    if (forms[form].keyword)
        advance(p);
    declaration->kind = forms[form].kind;
    declaration->scope = forms[form].scope;
    if (!forms[form].parse(p, declaration))
        return NULL;
    p->attributes = (struct attributes){ 0 };
    return expect(p, ';') ? declaration : NULL;
}

/* Moves past a semicolon outside braces, or past the body of a function. */
static void skip_declaration(struct parser *p)
{
    bool is_function = false;
    for (int depth = 0, before = 0; p->token.kind != TOKEN_END;) {
        int punctuator = p->token.punctuator;
        is_function |= depth == 0 && punctuator == '{' && before == ')';
        depth += (punctuator == '{') - (punctuator == '}');
        before = punctuator;
        p->attributes = (struct attributes){ 0 };
        advance(p);
        if (depth <= 0 && (punctuator == ';' || is_function))
            return;
    }
}

void parse_optional_declaration(struct parser *p)
{
    struct parser start = *p;
    struct declaration *declaration = parse_declaration(p);
    if (declaration) {
        declaration->is_optional = true;
        VEC_PUSH(p->c->arena, &p->c->declarations, declaration);
        return;
    }
    enum keyword keyword = start.token.keyword;
    if (keyword == KEYWORD_TYPEDEF || (keyword >= KEYWORD_STRUCT && keyword <= KEYWORD_ENUM))
        warn_of_lost_type(p->c, start.token.where);
    start.packing = p->packing;
    *p = start;
    skip_declaration(p);
}
