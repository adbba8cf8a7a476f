/* Loads the tc programs, and gives the engine the memory that it shares with them. */
#pragma once

#include "base/error.h"
#include "net/engine/shared.h"

enum program {
    PROGRAM_PORT,
    PROGRAM_UNDERLAY,
    PROGRAM_SEND,
    PROGRAM_UNCLAIMED,
    PROGRAM_CAPTURED,
    PROGRAMS,
    PROGRAM_WIRE = PROGRAMS, /* the lab's, which is loaded apart */
};

struct fastpath;

/* Also offers the probe sites to tracers. NULL on failure. */
struct fastpath *fastpath_load(struct error *err);
/* Programs that are attached stay so, with their maps. */
void fastpath_close(struct fastpath *fastpath);

struct shared_host *fastpath_shared(const struct fastpath *fastpath);
int fastpath_program(const struct fastpath *fastpath, enum program program);

/* Makes and maps the UFT of the port in that slot. NULL on failure. */
void *fastpath_open_table(struct fastpath *fastpath, int slot, size_t size, struct error *err);
void fastpath_close_table(struct fastpath *fastpath, int slot);

/* Says which port's packets come in on a device. */
void fastpath_bind(struct fastpath *fastpath, uint32_t ifindex, int slot);
/* Does nothing if the device has since been bound to another slot. */
void fastpath_unbind(struct fastpath *fastpath, uint32_t ifindex, int slot);

/* Waits until every run of a program that has begun is over. */
void fastpath_settle(struct fastpath *fastpath);

/* Puts the program on the device's way in, in the place of any that an earlier engine left. */
bool fastpath_attach(const struct fastpath *fastpath, enum program program, uint32_t ifindex,
                     struct error *err);
bool fastpath_is_attached(enum program program, uint32_t ifindex);
void fastpath_detach(enum program program, uint32_t ifindex);

/* Makes the device drop every packet that it is given which exceeds its MTU. */
bool fastpath_enforce_mtu(uint32_t ifindex, struct error *err);
