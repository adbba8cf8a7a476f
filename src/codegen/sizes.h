/* How large each piece of a run's memory is. */
#pragma once

#include "codegen/lower/lower.h"

/* Fills in the settings, and the image's geometry and maps. */
bool settle_sizes(const struct unit *unit, uint64_t settings[SETTING_COUNT], struct image *image,
                  struct error *err);

/* What the verifier is told of a slot: room for any masked offset plus any masked size. */
static inline uint32_t scratch_view_size(const uint64_t settings[SETTING_COUNT])
{
    return (uint32_t)(2 * (settings[SETTING_scratch_mask] + 1));
}

/* After settle_sizes(). */
void settle_native_sizes(const struct unit *unit, const uint64_t *settings,
                         uint64_t native_settings[SETTING_COUNT], struct image *image);
