/* Compiles D against made-up probes, and gives the outcome as text. */
#pragma once

#include "dlang/compiler.h"

struct harness {
    struct arena arena;
    struct options options;
    struct compiler_host host;
    struct compiler *compiler;
    const struct program *program; /* NULL if compiling failed */
    struct error error;
    const char *warnings; /* one to a line */
};

/* The macro arguments are "script", 14, lantern, -0x20, "a b" in quotes and /tmp/x. */
void harness_open(struct harness *harness, bool has_kernel_types);
void harness_close(struct harness *harness);
bool harness_compile(struct harness *harness, const char *text);
bool harness_compile_source(struct harness *harness, const struct source *source);

/*
 * The tree in prefix form. Clauses are separated by " | ", a conversion is <TYPE>OPERAND, and a
 * constant that is not an int is VALUE:TYPE.
 */
const char *dump_program(struct arena *arena, const struct program *program);
const char *dump_clause(struct arena *arena, const struct clause *clause);

/* D text, and either its dump or a part of its error. */
struct example {
    const char *text, *expected;
};

enum example_style {
    WHOLE_SCRIPT = 0,
    IN_CLAUSE = 1 << 0,   /* the text is the body of a BEGIN clause */
    WITH_KERNEL = 1 << 1, /* BTF may be read */
    MUST_FAIL = 1 << 2,
};

/* Prints each example that does not hold, and then fails the test. */
void check_examples(const struct example *examples, size_t count, unsigned style);
#define CHECK_EXAMPLES(examples, style) check_examples(examples, COUNT_OF(examples), style)
