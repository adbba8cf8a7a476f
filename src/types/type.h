/*
 * C types, whether they were declared in D or came from BTF.
 *
 * A typedef is not a node of its own: it is a copy of its target with another name, so code that
 * switches on `kind` never resolves anything. Qualifiers are dropped. A kernel structure gets its
 * members when they are first asked for, because task_struct reaches most of the kernel.
 */
#pragma once

#include "base/arena.h"

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER,
    TYPE_ENUM,
    TYPE_FLOAT, /* can be named, stored and printed, but not computed with */
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FUNCTION,
    /* The rest exist only in D. */
    TYPE_STRING, /* `size` is strsize, the terminator included */
    TYPE_STACK,  /* what stack() and ustack() give */
    TYPE_SYMBOL, /* what sym(), ufunc() and their kin give */
};

enum symbol_style {
    SYMBOL_FUNCTION, /* module`function */
    SYMBOL_MODULE,   /* module */
    SYMBOL_ADDRESS,  /* module`function+0xoffset */
};

struct member {
    const char *name; /* "" for an anonymous structure or union */
    const struct type *type;
    uint64_t offset_bits;
    uint32_t width_bits; /* 0 unless it is a bit-field */
};

struct enumerator {
    const char *name;
    int64_t value;
};

struct type {
    enum type_kind kind;
    const char *name; /* as written: "int", "pid_t", "struct file"; NULL if it has none */
    uint64_t size;    /* in bytes; 0 while incomplete */
    uint32_t alignment;
    bool is_signed;                 /* integers and enums */
    bool is_user;                   /* a stack, symbol or pointer of a process */
    enum symbol_style symbol_style; /* TYPE_SYMBOL */
    const struct type *target;      /* pointee, element or result */
    uint64_t count;                 /* elements of an array */
    struct type_body *body;         /* members, enumerators or parameters; shared by typedefs */
};

struct member_list {
    const struct member *items;
    size_t count;
};

struct enumerator_list {
    const struct enumerator *items;
    size_t count;
};

/* The members of a structure or union, or the parameters of a function. */
struct member_list type_members(const struct type *type);
struct enumerator_list type_enumerators(const struct type *type);

/* Looks inside anonymous members too; the offset is from the start of `type`. */
bool type_find_member(const struct type *type, const char *name, struct member *found);
/* The same for a dotted path such as "se.sum_exec_runtime". */
bool type_find_path(const struct type *type, const char *path, struct member *found);

/* As C spells it: "struct file *", "char [16]". */
const char *type_spell(struct arena *arena, const struct type *type);

/* "struct file", whatever typedef names it; NULL if it has no tag. */
const char *type_tag(const struct type *type);

/* Whether they are one type but for typedef names. */
bool type_equal(const struct type *a, const struct type *b);

/* Whether an object of the type can exist: not void, a function or an undefined structure. */
bool type_is_complete(const struct type *type);

/* Cuts `value` to the width of a scalar type, and extends it to 64 bits again. */
uint64_t type_wrap(const struct type *type, uint64_t value);

static inline bool type_is_integer(const struct type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_ENUM;
}

static inline bool type_is_record(const struct type *type)
{
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

/* Any integer of one byte, since the kernel spells its text in all of them. */
static inline bool type_is_char(const struct type *type)
{
    return type->kind == TYPE_INTEGER && type->size == 1;
}

/* Integers, enums and pointers: what fits a register. */
static inline bool type_is_scalar(const struct type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_ENUM || type->kind == TYPE_POINTER;
}
