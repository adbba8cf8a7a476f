/*
 * Shared libraries that only some runs need. Linking one would slow every start, so its user keeps
 * a structure of function pointers, and fills it when first needed:
 *
 *     static struct { DYNAMIC_POINTER(dwarf_begin_elf); } dw;
 *     static const struct dynamic_function wanted[] = { DYNAMIC_FUNCTION(dw, dwarf_begin_elf) };
 */
#pragma once

#include "base/error.h"

struct dynamic_function {
    const char *name;
    void *pointer; /* the address of a pointer to a function */
};

#define DYNAMIC_POINTER(function) __typeof__(function) *(function)
#define DYNAMIC_FUNCTION(pointers, function)               \
    {                                                      \
        .name = #function, .pointer = &(pointers).function \
    }

/* Loads the library for good, and sets each pointer. The error names the Debian package. */
bool dynamic_load(const char *soname, const char *package, const struct dynamic_function *functions,
                  size_t count, struct error *err);
