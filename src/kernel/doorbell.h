/* A ring buffer whose only use is that a probe can make its descriptor readable. */
#pragma once

#include "base/error.h"

struct doorbell {
    uint64_t *consumed, *produced;
};

bool doorbell_open(struct doorbell *doorbell, int map_fd, struct error *err);
/* The kernel wakes nobody again until this is called, so a storm of rings costs one wake-up. */
void doorbell_answer(const struct doorbell *doorbell);
/* Accepts a zeroed struct. */
void doorbell_close(struct doorbell *doorbell);
