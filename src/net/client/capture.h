/*
 * `unstir net capture`. The engine and the tc program both copy the packets to a device made for
 * the purpose, where libpcap reads them as it would any others. So no packet changes its path.
 */
#pragma once

#include "base/error.h"

struct capture_request {
    const char *side; /* "guest", "network" or "drops" */
    const char *port; /* NULL for the drops of every port */
    const char *file; /* "-" for standard output */
    const char *filter;
    uint32_t count, snap_length; /* 0 for no limit */
};

/* Runs until SIGINT, SIGTERM, the count or the engine's end. Says on `log` when it has begun. */
bool capture_run(const struct capture_request *request, FILE *log, struct error *err);
