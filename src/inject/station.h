/* A station: the resident's page, its image and one compiled program, one after the other. */
#pragma once

#include "inject/world.h"

const struct resident_exports *resident_exports(void);
/* Of the vDSO's clock_gettime() from the vDSO's start, which is the same in every process; or 0. */
uint64_t vdso_clock_offset(void);

struct station_bytes {
    uint8_t *bytes;
    size_t size; /* whole pages; it does not depend on the address */
};

/* What belongs at `address`. `resident` is whole but for its program. */
bool station_build(struct arena *arena, const struct resident *resident, const bpf_code *program,
                   uint64_t address, struct station_bytes *station, struct error *err);

/* Sets the process's number and ancestors, and seeds rand(). */
void resident_introduce(struct resident *resident, pid_t pid);

/* One in the tracer's own memory. */
struct local_station;

/*
 * The program has the variables of `world`, but the buffers and scratch space of `home`, which may
 * be the same. With no program, it serves only for station_helper(). NULL on failure.
 */
struct local_station *station_open(const struct world *world, const struct world *home,
                                   const bpf_code *program, int64_t clock_offset_ns,
                                   struct error *err);
/* Accepts NULL. */
void station_close(struct local_station *station);

void station_fire(const struct local_station *station);
/* Calls a helper that takes a map first. */
uint64_t station_helper(const struct local_station *station, enum native_helper helper, size_t map,
                        const void *key, const void *value);
