/*
 * Text to tokens. A token is a span of the text and nothing is decoded here, so the lexer cannot
 * fail, and looking ahead is copying it. Comments and # lines count as blanks; line markers among
 * the latter change the positions that follow. Annotations, such as __attribute__((packed)), are
 * passed over too, and the next token says where they were.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum token_kind {
    TOKEN_END,
    TOKEN_INVALID,     /* see lexer_explain() */
    TOKEN_NAME,        /* also keywords, and names with a backquote in them */
    TOKEN_AGGREGATION, /* @name */
    TOKEN_MACRO,       /* $name, $1, $$1 */
    TOKEN_NUMBER,
    TOKEN_CHARACTER,
    TOKEN_STRING,
    TOKEN_PUNCTUATOR,
};

/* D has few reserved words: most of these are special only where the grammar looks for them. */
enum keyword {
    KEYWORD_NONE,
    KEYWORD_VOID, /* from here to KEYWORD_USERLAND, they can begin a type */
    KEYWORD_BOOL,
    KEYWORD_CHAR,
    KEYWORD_SHORT,
    KEYWORD_INT,
    KEYWORD_LONG,
    KEYWORD_SIGNED,
    KEYWORD_UNSIGNED,
    KEYWORD_FLOAT,
    KEYWORD_DOUBLE,
    KEYWORD_STRING,
    KEYWORD_STRUCT,
    KEYWORD_UNION,
    KEYWORD_ENUM,
    KEYWORD_QUALIFIER,
    KEYWORD_USERLAND,
    KEYWORD_TYPEDEF, /* from here to KEYWORD_PROVIDER, they begin a declaration */
    KEYWORD_EXTERN,
    KEYWORD_STORAGE,
    KEYWORD_SELF,
    KEYWORD_THIS,
    KEYWORD_INLINE,
    KEYWORD_TRANSLATOR,
    KEYWORD_PROVIDER,
    KEYWORD_IF,
    KEYWORD_ELSE,
    KEYWORD_SIZEOF,
    KEYWORD_OFFSETOF,
    KEYWORD_STRINGOF,
    KEYWORD_XLATE,
    KEYWORD_CONTROL_FLOW, /* C's loops and jumps, which D lacks */
};

/* A punctuator is its characters packed into an integer, so ';' stands for itself. */
#define PAIR(a, b) ((a) | (b) << 8)
#define TRIPLE(a, b, c) (PAIR(a, b) | (c) << 16)
#define ARROW PAIR('-', '>')

struct token {
    enum token_kind kind;
    enum keyword keyword;
    int punctuator; /* 0 for the other kinds */
    uint32_t length;
    const char *text;
    const char *annotations; /* where those just before it begin, or NULL */
    struct srcpos where;
};

struct lexer {
    struct arena *arena;
    const char *at; /* the text ends with a NUL */
    const char *file, *line_start;
    uint32_t line;
    bool keeps_annotations;
};

/* Skips a byte-order mark. */
struct lexer lexer_start(struct arena *arena, const char *file, const char *text);
/* Continues from a place that a token had. */
struct lexer lexer_resume(struct arena *arena, struct srcpos where);

struct token lexer_next(struct lexer *lexer);
/* The run of characters that a probe description may have, as one TOKEN_NAME. It may be empty. */
struct token lexer_next_description(struct lexer *lexer);
/* Skips to the next # line and gives what follows the #, or TOKEN_END. */
struct token lexer_next_directive(struct lexer *lexer);
/* Skips past the next semicolon, which is much faster than reading the tokens before it. */
void lexer_skip_statement(struct lexer *lexer);

/* Says what is wrong with a TOKEN_INVALID, and returns false. */
bool lexer_explain(const struct token *token, struct error *err);

/* Whether it is a word that begins an annotation. */
bool lexer_is_annotation(const struct token *token);

bool token_is_word(const struct token *token, const char *word);

static inline bool keyword_begins_type(enum keyword keyword)
{
    return keyword >= KEYWORD_VOID && keyword <= KEYWORD_USERLAND;
}

static inline bool is_name_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}
