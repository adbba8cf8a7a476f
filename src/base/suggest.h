/* Finds the name that a misspelt one was probably meant to be. */
#pragma once

#include <stddef.h>

/* Start from { .wanted = name }, offer every candidate, then read `best`. */
struct suggestion {
    const char *wanted;
    const char *best; /* NULL if nothing came close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
