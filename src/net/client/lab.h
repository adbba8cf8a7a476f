/*
 * Two hosts and two guests, each in a network namespace of its own:
 *
 *     guest-a [eth0]──[guest-a] host-a [wire]──[wire] host-b [guest-b]──[eth0] guest-b
 */
#pragma once

#include "base/error.h"

struct lab {
    const char *name;        /* the namespaces are NAME-host-a and so on */
    uint32_t mtu;            /* of the wire */
    bool passes_large_sends; /* whole, as a veth does; otherwise the wire carries segments */
};

/* Returns when traffic can flow, or with nothing left of the attempt. Engines' warnings go to
 * `log`. */
bool lab_up(const struct lab *lab, FILE *out, FILE *log, struct error *err);
/* Removes whatever there is of it. */
bool lab_down(const struct lab *lab, struct error *err);
