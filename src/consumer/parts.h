/* The members and elements of a recorded structure, union or array. */
#pragma once

#include "consumer/value.h"

/* Types can come from a traced program's debug information, where one might contain itself. */
#define MAX_PART_DEPTH 64

/* False if the part lies outside what was recorded. */
bool part_of(const struct value *whole, const struct type *type, uint64_t offset,
             struct value *part);

/* Extended to 64 bits as the member's type demands. Bits that were not recorded are 0. */
struct value bit_field_of(const struct value *whole, const struct member *member);

/* As opposed to a small number, such as a uint8_t. */
bool is_character(const struct type *type);
