/* What entry.S knows of struct native_firing. fire.agent.c checks it. */
#pragma once

#include "runtime/native_helpers.h"

#define FIRING_SIZE 192
#define FIRING_FLAGS 144
#define FIRING_SIGNAL 184
#define RED_ZONE 128
