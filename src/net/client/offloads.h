/* Turns a device's features on or off, by the names that `ethtool -k` shows. */
#pragma once

#include "base/error.h"

/* The list ends with NULL. A feature that this kernel does not know is left out. */
bool offloads_set(const char *device, const char *const *features, bool is_on, struct error *err);
