/*
 * dtrace -h and dtrace -G: from a provider file to what a program is built with.
 *
 * The header does all the work, in assembly: sites, semaphores and the note of argument types. The
 * compiler sees no symbol, so link-time optimization can drop or rename none, and no object has to
 * be rewritten. The object of -G repeats the semaphores and the note, for Makefiles that expect it
 * and for programs whose sites come from <sys/sdt.h>.
 */
#pragma once

#include "dlang/compiler.h"

enum usdt_product {
    USDT_HEADER,
    USDT_OBJECT,
};

struct usdt_request {
    enum usdt_product product;
    const struct source *sources;
    size_t source_count;
    const char *const *operands; /* $0, $1...; for -G, the program's objects are among them */
    size_t operand_count;
    struct options *options;
    const char *output_path; /* NULL to name it after the provider file */
    struct warner warner;
};

/* Needs no privilege and no BTF. A mistake in the provider file leaves the output as it was. */
bool usdt_generate(const struct usdt_request *request, struct arena *arena, struct error *err);
