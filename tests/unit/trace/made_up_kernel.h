/*
 * Runs a script's generated code against a kernel that does not exist. Its types come from
 * kernel/types.c, its memory is a BPF array, and its tracepoints fire when the test says so.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct made_up_kernel;

/* `macros` are clang's flags. Skips the test without root. The script gets a BEGIN that exits. */
struct made_up_kernel *made_up_boot(const char *macros, const char *script);

/* Gives the script's output, then its warnings, and frees the kernel. The caller frees the text. */
char *made_up_halt(struct made_up_kernel *kernel);

/* Gives the kernel address of a new structure, full of zeros. */
uint64_t made_up_new(struct made_up_kernel *kernel, const char *structure);
uint64_t made_up_offset(struct made_up_kernel *kernel, const char *structure, const char *path);
/* Does nothing if this kernel lacks the member. */
void made_up_set(struct made_up_kernel *kernel, const char *structure, uint64_t address,
                 const char *path, uint64_t value);

#define MADE_UP_ARGUMENTS 4
void made_up_fire(struct made_up_kernel *kernel, const char *tracepoint,
                  const uint64_t arguments[MADE_UP_ARGUMENTS]);
