/* Splits a command line into words, without a shell. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define WORD_BLANKS " \t\r\n"

struct words {
    char **items; /* with a NULL after the last, as execve() takes them */
    size_t count;
};

/*
 * Blanks part words, except inside '...' or "...". Outside single quotes, a backslash makes a
 * quote, a blank or a backslash plain; before anything else it stands for itself. Nothing is
 * expanded.
 */
bool words_split(struct arena *arena, const char *text, struct words *words, struct error *err);
