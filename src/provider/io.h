/* What the io provider's block and NFS halves share. */
#pragma once

#include "provider/derived.h"

/* Adapters are put together from macros, and then made into text. */
#define D(...) SPELLED(__VA_ARGS__)
#define SPELLED(...) #__VA_ARGS__

/* clang-format off */
#define PRESENT_VIEW                     \
    this->__io.bio.__bi_cnt.counter = 0; \
    __arg[0] = this->__io.cookie;        \
    __arg[1] = &this->__io

#define PRESENT_AS_DONE(number) \
    this->__io.is_done = 1;     \
    this->__io.error = number;  \
    PRESENT_VIEW
/* clang-format on */

extern const struct variant nfs_starts[], nfs_ends[];
