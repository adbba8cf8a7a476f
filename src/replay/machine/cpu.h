/*
 * The CPU that a recorded program is told of. It has only features that are known to behave the
 * same on every run, so transactional memory, for one, is hidden.
 */
#pragma once

#include "base/error.h"
#include "replay/agent/agent.h"

enum cpu_level {
    CPU_V2 = 2,
    CPU_V3 = 3,
    CPU_NATIVE = 4
};

/* Fills the rows with this CPU, less what lies above the level. False if it is below that. */
bool cpu_describe(enum cpu_level level, struct agent_config *config, struct error *err);

/* Takes the rows of a recording. False, naming them, if this CPU lacks some of its features. */
bool cpu_adopt(const void *rows, size_t size, struct agent_config *config, struct error *err);
