/* The values of number, character and string tokens. */
#pragma once

#include "dlang/lexer.h"
#include "types/type.h"

struct integer_literal {
    uint64_t value;
    const struct type *type; /* by C's rules */
};

bool literal_integer(const struct token *token, struct integer_literal *literal, struct error *err);
bool literal_character(const struct token *token, struct integer_literal *literal,
                       struct error *err);
/* Appends the bytes at *end, which has room for the token's length, and moves it past them. */
bool literal_string(const struct token *token, char **end, struct error *err);
