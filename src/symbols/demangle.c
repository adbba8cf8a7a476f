#include "symbols/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares one that clashes with glibc's */
#include <libiberty/demangle.h>

/* Names come from strangers' files, and a short one can refer to itself until it fills memory. */
#define MAX_MANGLED_LENGTH 4096
#define MAX_DEMANGLED_LENGTH (16 * KIB)

struct result {
    jmp_buf overflow;
    size_t length;
    char text[MAX_DEMANGLED_LENGTH];
};

/* The demanglers that call back keep their state on the stack, so leaving them loses nothing. */
static void append(const char *piece, size_t length, void *context)
{
    struct result *result = context;
    if (length > sizeof(result->text) - result->length)
        longjmp(result->overflow, 1);
    memcpy(result->text + result->length, piece, length);
    result->length += length;
}

static bool try_demanglers(const char *name, int options, struct result *result)
{
    if (setjmp(result->overflow))
        return false;
    /* Rust's older scheme is also valid C++, so it goes first. */
    result->length = 0;
    if (rust_demangle_callback(name, options, append, result))
        return true;
    result->length = 0;
    return cplus_demangle_v3_callback(name, options, append, result);
}

const char *demangle(struct arena *arena, const char *name, enum name_detail detail)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') ||
        strnlen(name, MAX_MANGLED_LENGTH) == MAX_MANGLED_LENGTH)
        return name;
    int options = DMGL_ANSI | (detail == NAME_WITH_PARAMETERS ? DMGL_PARAMS | DMGL_RET_DROP : 0);
    struct result result;
    return try_demanglers(name, options, &result) ? arena_strndup(arena, result.text, result.length)
                                                  : name;
}
