/*
 * Lets many probes share one program, which tells them apart by the cookie of each attachment.
 * Verifying a program for each would take longer than everything else that a wildcard does.
 */
#pragma once

#include "provider/provider.h"

/* Start with zeros. */
struct sharing {
    struct table sites;
};

/*
 * Adds the probe to a site like `model`: one of the same kind of event, where the arguments that
 * the probe's clauses read lie in the same places. Add the probe's own places to the result.
 */
struct site *share_site(struct catalog *catalog, struct sharing *sharing, site_list *sites,
                        const struct site *model, const struct enabled_probe *enabled);

/*
 * Plans a tracepoint by its name, with `argument_count` words as its arguments. Where the kernel
 * has no cookies for tracepoints, it gets a program to itself.
 */
void share_tracepoint(struct catalog *catalog, struct sharing *sharing, site_list *sites,
                      const struct enabled_probe *enabled, size_t argument_count);

/* Makes it a place of the probe that was last added to the site. */
void add_place(struct catalog *catalog, struct site *site, struct place place);
