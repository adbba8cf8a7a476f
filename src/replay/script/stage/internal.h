/* What the files of the stage's image share. The rest of the image is the resident's. */
#pragma once

#include "inject/resident/internal.h"
#include "replay/script/stage/scene.h"

/* entry.S */
void stage_call(void *function, uint64_t a, uint64_t b, uint64_t c);
bool stage_copy(void *to, uint64_t from, uint64_t size);
void stage_trap(void);

/* fire.agent.c */
void stage_fire(struct script_firing *firing, enum script_source source);
void stage_fire_rows(struct script_firing *firing, const uint32_t *rows, uint64_t ticks);
void stage_hook(const uint32_t *rows);
agent_observer stage_observe;

/* answers.agent.c. Returns when the supervisor has done it. */
void stage_ask(enum scene_request request);
