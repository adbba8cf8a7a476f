/*
 * A view is a set of regions with a number, which is the owner that a recorded stack or symbol
 * starts with. It never changes, so addresses keep their names whatever the process does next, and
 * equal sets are one view, so processes with the same code at the same places share their keys.
 */
#pragma once

#include "symbols/modules.h"

/* By rising address, without overlaps. A zeroed struct is empty. The items are on the heap. */
struct regions {
    struct region *items;
    size_t count, capacity;
};

/* NULL if none holds the address. */
const struct region *regions_find(const struct regions *regions, uint64_t address);
bool regions_overlap(const struct regions *regions, const struct region *region);
/* Lays it over what is there. False if that changes nothing. */
bool regions_add(struct regions *regions, struct region region);

struct view {
    uint32_t number;        /* from 1 */
    struct regions regions; /* each has a module */
};

/* A zeroed struct is empty. */
struct views {
    struct arena arena;
    struct table by_regions;
    VEC(struct view *) all;
};

const struct view *views_intern(struct views *views, const struct regions *regions);

/* NULL if there is none with that number. */
const struct view *views_find(const struct views *views, uint64_t number);

/* The view of only those regions that hold a frame. */
const struct view *views_narrow(struct views *views, const struct view *view, const uint8_t *frames,
                                size_t size);

struct address_name view_name(const struct view *view, uint64_t address);
