/* What the compiler and the consumer know of a probe. Providers own these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum probe_part {
    PROBE_PROVIDER,
    PROBE_MODULE,
    PROBE_FUNCTION,
    PROBE_NAME,
    PROBE_PART_COUNT,
};

/* Each part is a glob, with macros expanded. An empty one matches anything. */
struct probe_description {
    const char *parts[PROBE_PART_COUNT];
    const char *text; /* as it was written */
};

enum {
    PROBE_ID_BEGIN = 1,
    PROBE_ID_END = 2,
    PROBE_ID_ERROR = 3,
};

struct probe {
    uint32_t id;
    const char *parts[PROBE_PART_COUNT];
    struct program_types *types; /* of the program or library that it is in; may be NULL */
};

/* arg0 to arg9 have names; the others are reached through args[]. */
#define PROBE_MAX_ARGUMENTS 32

/*
 * One element of args[]: raw argument `source`, cast to its native type and perhaps translated. A
 * structure takes as many raw arguments, from there on, as it has words.
 */
struct probe_argument {
    const struct type *native; /* if NULL, native_name is parsed as a D type */
    const char *native_name;
    const char *translated_name; /* such as "psinfo_t *"; NULL if it is used as it is */
    unsigned source;
    bool is_known_by_arg0;  /* as a number it is arg0, since what is translated may be a copy */
    const char *unreadable; /* NULL, or why using it is an error */
};

struct probe_signature {
    struct probe_argument arguments[PROBE_MAX_ARGUMENTS];
    size_t count;
};
