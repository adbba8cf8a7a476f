/* The layout of print(): a value with its type, and the names of its members. */
#pragma once

#include "consumer/pen.h"

/* Ends the last line. */
void object_print(struct pen *pen, const struct value *value);
