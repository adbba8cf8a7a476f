/*
 * Unwind rules for code that .eh_frame leaves out, which is mostly assembly, such as GMP's.
 *
 * At a `ret` the return address is on top of the stack. Going backwards from each one and undoing
 * what the instructions do to rsp gives the rule of all that leads there. That needs no symbols.
 * Code that reaches no `ret` by direct jumps, or that loads rsp from elsewhere, gets RULE_NONE.
 */
#pragma once

#include "symbols/eh_frame.h"

/* Appends a row for each instruction, and a last one for the end. */
void epilogue_rows(const uint8_t *code, size_t size, uint64_t address, struct arena *arena,
                   unwind_rows *rows);
