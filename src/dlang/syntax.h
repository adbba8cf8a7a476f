/* The untyped tree that the parser makes. Names, those of types too, are still only names. */
#pragma once

#include "dlang/lexer.h"
#include "dlang/tree.h"

enum node_kind {
    NODE_INTEGER,        /* `integer` of `integer_type` */
    NODE_STRING,         /* `text` */
    NODE_NAME,           /* `text`, in `scope` if self-> or this-> came before it */
    NODE_AGGREGATION,    /* @`text`; the operands are keys */
    NODE_UNARY,          /* `op` 0 */
    NODE_BINARY,         /* 0 `op` 1 */
    NODE_ASSIGN,         /* 0 = 1, or 0 `op`= 1; ++a is a += 1 */
    NODE_POSTFIX,        /* as NODE_ASSIGN, for a++ and a-- */
    NODE_CONDITIONAL,    /* 0 ? 1 : 2, and `if`, where 2 may be absent */
    NODE_LIST,           /* a block, or the comma operator */
    NODE_CALL,           /* `text`(operands) */
    NODE_INDEX,          /* 0[1, 2...] */
    NODE_MEMBER,         /* 0 `op` `text`, with . or -> */
    NODE_CAST,           /* (`type`)0 */
    NODE_STRINGOF,       /* of 0 */
    NODE_XLATE,          /* xlate <`type`> (0) */
    NODE_SIZEOF,         /* of `type`, or else of 0 */
    NODE_OFFSETOF,       /* of the path `text` in `type` */
    NODE_HAS_MEMBER,     /* likewise */
    NODE_HAS_TYPE,       /* `type` */
    NODE_HAS_ENUMERATOR, /* `text` */
    NODE_HAS_SYMBOL,     /* likewise */
};

typedef VEC(const struct node *) node_list;

struct node {
    enum node_kind kind;
    int op; /* a punctuator */
    enum variable_scope scope;
    uint32_t height;
    struct srcpos where;
    node_list operands;
    const char *text;
    struct type_syntax *type;
    uint64_t integer;
    const struct type *integer_type;
};

#define SIZEOF_IS_ALIGNMENT 1 /* as the `op` of a NODE_SIZEOF */

/* Those of C's attributes that change a layout. */
struct attributes {
    const struct node *alignment; /* NULL if none is asked for */
    bool is_packed;
    bool is_unsupported;
};

/* A name with its type, its value or both: a variable, parameter, member or enumerator. */
struct declarator {
    const char *name; /* NULL if it has none */
    struct type_syntax *type;
    const struct node *value; /* or the width of a bit-field */
    struct srcpos where;
    struct attributes attributes;
};

typedef VEC(struct declarator) declarator_list;

enum type_form {
    FORM_BASIC, /* `resolved` */
    FORM_STRING,
    FORM_NAME,     /* a typedef's `name` */
    FORM_TAGGED,   /* `kind` `name`, with `items` if `has_body` */
    FORM_POINTER,  /* to `inner` */
    FORM_ARRAY,    /* `inner`[`count`] */
    FORM_KEYED,    /* `inner`[`items`]: an associative array, or an inline's parameters */
    FORM_FUNCTION, /* `inner`(`items`) */
};

struct type_syntax {
    enum type_form form;
    enum type_kind kind;
    bool has_body, is_userland;
    const char *name;
    struct type_syntax *inner;
    const struct node *count; /* NULL for [] */
    declarator_list items;
    struct attributes attributes;
    uint32_t pack_limit; /* from #pragma pack; 0 if there is none */
    struct srcpos where;
    const struct type *resolved; /* kept, so that `struct {...} a, b` defines one type */
};

enum declaration_kind {
    DECLARE_VARIABLES,
    DECLARE_TYPEDEFS,
    DECLARE_EXTERNS,    /* give kernel symbols their types */
    DECLARE_INLINE,     /* one declarator, with a value */
    DECLARE_TRANSLATOR, /* to `base` from `input`; a declarator with a value for each member */
    DECLARE_PROVIDER,
};

struct declaration {
    enum declaration_kind kind;
    enum variable_scope scope;
    struct type_syntax *base;
    declarator_list declarators;
    struct declarator input;
    struct provider_definition *provider;
    bool is_optional; /* in a header that a provider file includes, so it may be left out */
    struct srcpos where;
};

struct located_description {
    struct probe_description description;
    struct srcpos where;
};

struct clause_syntax {
    VEC(struct located_description) descriptions;
    const struct node *predicate; /* may be NULL */
    const struct node *body;      /* a NODE_LIST */
    size_t source;
    struct srcpos where;
    probe_list probes;                   /* filled in before any clause is checked */
    const struct probe_signature *event; /* set for an adapter only */
};
