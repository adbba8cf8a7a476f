/* The tracer's side of runtime/kernel_sites.h. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "runtime/kernel_sites.h"

struct packet_sites;

/* NULL, with the error left alone, if the process has no such program now. */
struct packet_sites *packet_sites_open(pid_t owner, struct error *err);
/* Turns off what was enabled. Accepts NULL. */
void packet_sites_close(struct packet_sites *sites);

/* Differs between all that exist at one time. */
uint32_t packet_sites_id(const struct packet_sites *sites);

/* NULL past the last. */
const char *packet_site_name(const struct packet_sites *sites, uint32_t index);

/* From now on the site runs the program, which must be the same in every call. */
bool packet_site_enable(struct packet_sites *sites, uint32_t index, uint32_t cookie, int program_fd,
                        struct error *err);
