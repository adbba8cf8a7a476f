/* The names of enumerated values, as probes, tables and JSON give them. */
#pragma once

#include "net/engine/shared.h"

#define REASONS (UNSTIR_REASON_SEND_FAILED + 1)

enum layer_id {
    GATEWAY,
    FIREWALL,
    ROUTER,
    NAT,
    OVERLAY,
    LAYERS
};

extern const char *const direction_names[DIRECTIONS];
extern const char *const result_names[UNSTIR_DROP + 1];
extern const char *const reason_names[REASONS];
extern const char *const tcp_state_names[TCP_STATES];
extern const char *const layer_names[LAYERS];
