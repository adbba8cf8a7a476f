/* The names that C++ and Rust programmers wrote, from those in the symbol table. */
#pragma once

#include "base/arena.h"

enum name_detail {
    NAME_ONLY,            /* "std::vector<int>::push_back" */
    NAME_WITH_PARAMETERS, /* "std::vector<int>::push_back(int const&)" */
};

/* Gives `name` itself if it is not mangled, and otherwise text in the arena. */
const char *demangle(struct arena *arena, const char *name, enum name_detail detail);
