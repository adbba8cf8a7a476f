/* Where in a function its switches and computed gotos can land. */
#pragma once

#include "inject/terrain.h"

/* The instructions must be marked already. False if a jump could land on any of them. */
bool mark_indirect_jumps(struct terrain *terrain, const struct survey *code);
