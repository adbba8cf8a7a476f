/* The probes that the tc program fires too, in the order of their sites. */
#pragma once

#include "runtime/kernel_sites.h"

enum site {
    SITE_ENTRY,
    SITE_HIT,
    SITE_TCP_STATE,
    SITE_RETURN,
    SITE_LOOPBACK,
    SITES
};
