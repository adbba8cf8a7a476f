/* Reading the kernel's words from a routine. Each gives 0 if the address is bad. */
#pragma once

#include "runtime/platform.h"

INLINE uint64_t peek(uint64_t address)
{
    uint64_t word;
    read_kernel(&word, sizeof(word), address);
    return word;
}

INLINE uint64_t peek32(uint64_t address)
{
    uint32_t word;
    read_kernel(&word, sizeof(word), address);
    return word;
}
