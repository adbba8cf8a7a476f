/* Errors are values with a place and a cause. The innermost failure records them. */
#pragma once

#include <stdio.h>

#include "base/util.h"

/* A place in a user's file. The strings belong to whoever read the file. */
struct srcpos {
    const char *file;      /* NULL if there is no place */
    const char *line_text; /* start of that line, which ends at a newline or NUL; may be NULL */
    uint32_t line, column; /* from 1; the column counts bytes */
};
#define NOWHERE ((struct srcpos){ 0 })

/* Owns all of its text, so it outlives whatever failed. */
struct error {
    char file[256]; /* empty if there is no place */
    uint32_t line, column;
    char excerpt[200];      /* the part of the source line around the column */
    uint32_t excerpt_caret; /* byte offset of the column within the excerpt */
    int cause;              /* errno, or 0 */
    char text[1024];
};

void error_set(struct error *err, struct srcpos where, int cause, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Fills *err and gives false, so that failing takes one statement. */
#define fail(err, where, cause, ...) (error_set(err, where, cause, __VA_ARGS__), failed())

static inline bool failed(void)
{
    return false;
}

/* Puts "CONTEXT: " before the text, and returns false. */
bool error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Writes "PREFIX: FILE:LINE:COLUMN: TEXT: CAUSE", then the source line with a caret. */
void error_print(const struct error *err, const char *prefix, FILE *out);

/* Where code that must not print sends what is worth saying but is no failure. */
struct warner {
    void (*warn)(void *context, const struct error *warning); /* NULL discards */
    void *context;
};

void warn_at(struct warner warner, struct srcpos where, const char *format, ...) PRINTF_LIKE(3, 4);
