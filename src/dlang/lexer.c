#include "dlang/lexer.h"

#include <ctype.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\f\v"

#define WORD(text, keyword)                       \
    {                                             \
        text, sizeof(text) - 1, KEYWORD_##keyword \
    }
static const struct {
    char text[14];
    uint8_t length, keyword;
} keywords[] = {
    WORD("inline", INLINE),
    WORD("int", INT),
    WORD("self", SELF),
    WORD("this", THIS),
    WORD("void", VOID),
    WORD("_Bool", BOOL),
    WORD("char", CHAR),
    WORD("short", SHORT),
    WORD("long", LONG),
    WORD("signed", SIGNED),
    WORD("__signed__", SIGNED),
    WORD("unsigned", UNSIGNED),
    WORD("float", FLOAT),
    WORD("double", DOUBLE),
    WORD("string", STRING),
    WORD("struct", STRUCT),
    WORD("union", UNION),
    WORD("enum", ENUM),
    WORD("const", QUALIFIER),
    WORD("volatile", QUALIFIER),
    WORD("restrict", QUALIFIER),
    WORD("__restrict", QUALIFIER),
    WORD("_Atomic", QUALIFIER),
    WORD("__restrict__", QUALIFIER),
    WORD("__volatile__", QUALIFIER),
    WORD("userland", USERLAND),
    WORD("typedef", TYPEDEF),
    WORD("extern", EXTERN),
    WORD("static", STORAGE),
    WORD("auto", STORAGE),
    WORD("register", STORAGE),
    WORD("__extension__", STORAGE),
    WORD("__inline", STORAGE),
    WORD("__inline__", STORAGE),
    WORD("translator", TRANSLATOR),
    WORD("provider", PROVIDER),
    WORD("if", IF),
    WORD("else", ELSE),
    WORD("sizeof", SIZEOF),
    WORD("offsetof", OFFSETOF),
    WORD("stringof", STRINGOF),
    WORD("xlate", XLATE),
    WORD("for", CONTROL_FLOW),
    WORD("while", CONTROL_FLOW),
    WORD("do", CONTROL_FLOW),
    WORD("switch", CONTROL_FLOW),
    WORD("goto", CONTROL_FLOW),
    WORD("return", CONTROL_FLOW),
    WORD("break", CONTROL_FLOW),
    WORD("continue", CONTROL_FLOW),
};

struct lexer lexer_start(struct arena *arena, const char *file, const char *text)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    return (struct lexer){ arena, text, file, text, 1 };
}

struct lexer lexer_resume(struct arena *arena, struct srcpos where)
{
    return (struct lexer){ arena, where.line_text + where.column - 1, where.file, where.line_text,
                           where.line };
}

static struct token begin_token(const struct lexer *lexer)
{
    return (struct token){
        .text = lexer->at,
        .where = { lexer->file, lexer->line_start, lexer->line,
                   (uint32_t)(lexer->at - lexer->line_start) + 1 },
    };
}

static struct token end_token(const struct lexer *lexer, struct token token, enum token_kind kind)
{
    token.kind = kind;
    token.length = (uint32_t)(lexer->at - token.text);
    return token;
}

static void advance_to(struct lexer *lexer, const char *end)
{
    for (const char *at = lexer->at; (at = memchr(at, '\n', (size_t)(end - at)));) {
        lexer->line++;
        lexer->line_start = ++at;
    }
    lexer->at = end;
}

/* The length of a backslash and the line ending after it, or 0. */
static size_t continuation_length(const char *at)
{
    if (at[0] != '\\')
        return 0;
    return at[1] == '\n' ? 2 : at[1] == '\r' && at[2] == '\n' ? 3 : 0;
}

/* Not strstr(), which may measure all the remaining text first. */
static const char *comment_end(const char *at)
{
    for (at += 2; (at = strchr(at, '*')); at++)
        if (at[1] == '/')
            return at + 2;
    return NULL;
}

static bool skip_comment(struct lexer *lexer)
{
    const char *at = lexer->at;
    const char *end = at[1] == '/' ? strchrnul(at, '\n') : at[1] == '*' ? comment_end(at) : NULL;
    if (end)
        advance_to(lexer, end);
    return end != NULL;
}

/* Moves past the closing quote, or to the end of the line if there is none. */
static bool skip_quoted(struct lexer *lexer)
{
    char quote = *lexer->at;
    const char *at = lexer->at + 1;
    while (*at && *at != quote && *at != '\n')
        at += *at == '\\' && at[1] ? MAX(continuation_length(at), 2) : 1;
    advance_to(lexer, at + (*at == quote));
    return *at == quote;
}

static bool at_directive(const struct lexer *lexer)
{
    const char *at = lexer->at;
    while (at > lexer->line_start && strchr(BLANKS, at[-1]))
        at--;
    return at == lexer->line_start;
}

static const char *unescape_path(struct arena *arena, const char *at)
{
    char *path = arena_alloc(arena, strcspn(at, "\n") + 1);
    for (char *out = path; *at && *at != '"' && *at != '\n'; at++) {
        if (*at == '\\' && (at[1] == '\\' || at[1] == '"'))
            at++;
        *out++ = *at;
    }
    return path;
}

/* Obeys `# 12 "file"`, `#line 12 "file"` and `#pragma line 12 "file"`. */
static bool follow_line_marker(struct lexer *lexer, const char *at)
{
    static const char *const optional_words[] = { "pragma", "D", "line" };
    at += strspn(at, BLANKS);
    for (size_t i = 0; i < COUNT_OF(optional_words); i++) {
        size_t length = strlen(optional_words[i]);
        if (strncmp(at, optional_words[i], length) == 0)
            at += length + strspn(at + length, BLANKS);
    }
    if (!isdigit((unsigned char)*at))
        return false;
    char *end;
    lexer->line = (uint32_t)strtoul(at, &end, 10) - 1;
    end += strspn(end, BLANKS);
    if (*end == '"')
        lexer->file = unescape_path(lexer->arena, end + 1);
    return true;
}

/* The token stops before any comment; the lexer stops at the end of the line. */
static struct token read_directive(struct lexer *lexer)
{
    lexer->at++;
    struct token token = begin_token(lexer);
    const char *comment = NULL;
    while (*lexer->at && *lexer->at != '\n') {
        const char *at = lexer->at;
        if (*at == '"')
            (void)skip_quoted(lexer);
        else if (*at == '/' && (at[1] == '*' || isblank((unsigned char)at[-1])) &&
                 skip_comment(lexer))
            comment = comment ? comment : at;
        else
            advance_to(lexer, at + MAX(continuation_length(at), 1));
    }
    token = end_token(lexer, token, TOKEN_NAME);
    if (comment)
        token.length = (uint32_t)(comment - token.text);
    if (follow_line_marker(lexer, token.text))
        token.length = 0;
    return token;
}

static void skip_blanks(struct lexer *lexer)
{
    for (;;) {
        char c = *lexer->at;
        if (c == ' ' || (c >= '\t' && c <= '\r')) {
            lexer->at++;
            if (c == '\n') {
                lexer->line++;
                lexer->line_start = lexer->at;
            }
        } else if (c == '#' && at_directive(lexer)) {
            (void)read_directive(lexer);
        } else if (continuation_length(lexer->at)) {
            advance_to(lexer, lexer->at + continuation_length(lexer->at));
        } else if (c != '/' || !skip_comment(lexer)) {
            return;
        }
    }
}

/* Stops at `wanted`, or the end, outside comments and quotes. */
static void skip_until(struct lexer *lexer, char wanted)
{
    const char stops[] = { wanted, '/', '"', '\'', '\0' };
    for (;;) {
        advance_to(lexer, lexer->at + strcspn(lexer->at, stops));
        char c = *lexer->at;
        if (!c || c == wanted)
            return;
        if (c != '/')
            (void)skip_quoted(lexer);
        else if (!skip_comment(lexer))
            lexer->at += lexer->at[1] == '*' ? strlen(lexer->at) : 1;
    }
}

struct token lexer_next_directive(struct lexer *lexer)
{
    for (skip_until(lexer, '#'); *lexer->at; skip_until(lexer, '#')) {
        if (at_directive(lexer))
            return read_directive(lexer);
        lexer->at++;
    }
    return begin_token(lexer);
}

void lexer_skip_statement(struct lexer *lexer)
{
    skip_until(lexer, ';');
    lexer->at += *lexer->at != '\0';
}

struct token lexer_next_description(struct lexer *lexer)
{
    skip_blanks(lexer);
    struct token token = begin_token(lexer);
    while (
        is_name_character(*lexer->at) ||
        (*lexer->at && strchr("-$:.`?*\\[]!^+@~<>", *lexer->at) && !continuation_length(lexer->at)))
        lexer->at++;
    return end_token(lexer, token, TOKEN_NAME);
}

static void skip_word(struct lexer *lexer, char also)
{
    while (is_name_character(*lexer->at) || *lexer->at == also)
        lexer->at++;
}

static struct token read_name(struct lexer *lexer, struct token token)
{
    skip_word(lexer, '`');
    token = end_token(lexer, token, TOKEN_NAME);
    if (token.text[0] < '_')
        return token;
    for (size_t i = 0; i < COUNT_OF(keywords) && !token.keyword; i++)
        if (keywords[i].length == token.length && keywords[i].text[0] == token.text[0] &&
            memcmp(keywords[i].text, token.text, token.length) == 0)
            token.keyword = keywords[i].keyword;
    return token;
}

static size_t punctuator_length(const char *at)
{
    char first = at[0];
    if (strchr(";,(){}[]?:~", first))
        return 1;
    if (first == '.')
        return at[1] == '.' && at[2] == '.' ? 3 : 1;
    if (!strchr("=+-*/%&|^<>!", first))
        return 0;
    if (at[1] == first && strchr("+-&|^<>", first))
        return (first == '<' || first == '>') && at[2] == '=' ? 3 : 2;
    return at[1] == '=' || (first == '-' && at[1] == '>') ? 2 : 1;
}

static struct token read_punctuator(struct lexer *lexer, struct token token)
{
    if (token.text[0] == '/' && token.text[1] == '*') {
        lexer->at += strlen(lexer->at);
        return end_token(lexer, token, TOKEN_INVALID);
    }
    size_t length = punctuator_length(lexer->at);
    for (size_t i = 0; i < length; i++)
        token.punctuator |= lexer->at[i] << i * 8;
    lexer->at += MAX(length, 1);
    return end_token(lexer, token, length ? TOKEN_PUNCTUATOR : TOKEN_INVALID);
}

static struct token next_token(struct lexer *lexer)
{
    skip_blanks(lexer);
    struct token token = begin_token(lexer);
    char c = *lexer->at;
    if (!c)
        return token;
    if (c >= '0' && c <= '9') {
        skip_word(lexer, '.');
        return end_token(lexer, token, TOKEN_NUMBER);
    }
    if (is_name_character(c) || c == '`')
        return read_name(lexer, token);
    if (c == '@' || c == '$') {
        lexer->at += c == '$' && lexer->at[1] == '$' ? 2 : 1;
        skip_word(lexer, '_');
        return end_token(lexer, token, c == '@' ? TOKEN_AGGREGATION : TOKEN_MACRO);
    }
    if (c == '"' || c == '\'') {
        enum token_kind kind = c == '"' ? TOKEN_STRING : TOKEN_CHARACTER;
        return end_token(lexer, token, skip_quoted(lexer) ? kind : TOKEN_INVALID);
    }
    return read_punctuator(lexer, token);
}

bool lexer_is_annotation(const struct token *token)
{
    static const char *const words[] = { "__attribute__", "__attribute",    "__asm__",
                                         "__asm",         "_Static_assert", "_Alignas" };
    for (size_t i = 0; token->text[0] == '_' && i < COUNT_OF(words); i++)
        if (token_is_word(token, words[i]))
            return true;
    return false;
}

struct token lexer_next(struct lexer *lexer)
{
    struct token token = next_token(lexer);
    const char *first = token.text;
    while (!lexer->keeps_annotations && lexer_is_annotation(&token)) {
        struct lexer ahead = *lexer;
        if (next_token(&ahead).punctuator != '(')
            break;
        for (int depth = 1; depth && token.kind != TOKEN_END;) {
            token = next_token(&ahead);
            depth += (token.punctuator == '(') - (token.punctuator == ')');
        }
        *lexer = ahead;
        token = next_token(lexer);
        token.annotations = first;
    }
    return token;
}

bool token_is_word(const struct token *token, const char *word)
{
    return token->kind == TOKEN_NAME && token->length == strlen(word) &&
           memcmp(token->text, word, token->length) == 0;
}

bool lexer_explain(const struct token *token, struct error *err)
{
    static const struct {
        const char *start, *message;
    } causes[] = {
        { "/*", "this comment is never closed" },
        { "\"", "this string is not closed on its line" },
        { "'", "this character constant is not closed on its line" },
        { "#", "a # directive must be the first thing on its line" },
        { "\u201c", "typographic quote (U+201C); write a plain \" instead" },
        { "\u201d", "typographic quote (U+201D); write a plain \" instead" },
        { "\u201e", "typographic quote (U+201E); write a plain \" instead" },
        { "\u2018", "typographic quote (U+2018); write a plain ' instead" },
        { "\u2019", "typographic quote (U+2019); write a plain ' instead" },
        { "\u00a0", "non-breaking space (U+00A0); write a plain space instead" },
        { "\u202f", "narrow non-breaking space (U+202F); write a plain space instead" },
        { "\u200b", "zero-width space (U+200B); delete it" },
        { "\u2011", "non-breaking hyphen (U+2011); write a plain - instead" },
        { "\u2013", "en dash (U+2013); write a plain - instead" },
        { "\u2014", "em dash (U+2014); write a plain - instead" },
        { "\u2212", "minus sign (U+2212); write a plain - instead" },
        { BYTE_ORDER_MARK, "byte-order mark (U+FEFF) in the middle of the text; delete it" },
    };
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (strncmp(token->text, causes[i].start, strlen(causes[i].start)) == 0)
            return fail(err, token->where, 0, "%s", causes[i].message);
    unsigned char byte = (unsigned char)token->text[0];
    if (isgraph(byte))
        return fail(err, token->where, 0, "stray '%c'", byte);
    return fail(err, token->where, 0, "stray byte 0x%02x; outside strings and comments, D is ASCII",
                byte);
}
