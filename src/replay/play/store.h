/*
 * Every file that the program maps, and all its shared memory, in one sparse file in memory. Hosts
 * map parts of it, so they need only one descriptor, and can reach no real file.
 */
#pragma once

#include "base/error.h"
#include "replay/log/format.h"

struct store;

struct stored_file {
    const char *path; /* as it was in the recorded run */
    uint64_t size;    /* when it was first mapped */
};

/* NULL on failure. */
struct store *store_open(struct error *err);
void store_close(struct store *store);

int store_fd(const struct store *store);

static inline bool store_can_hold(uint64_t file, uint64_t offset, uint64_t size)
{
    return file < FILE_ID_LIMIT && offset <= FILE_SIZE_LIMIT && size <= FILE_SIZE_LIMIT - offset;
}

static inline uint64_t store_offset(uint64_t file, uint64_t offset)
{
    return file * FILE_SIZE_LIMIT + offset;
}

/* These take the items ITEM_FILE, ITEM_FILE_DATA and ITEM_FILE_CUT. */
void store_add(struct store *store, struct file_place size, const void *path, size_t length);
bool store_write(struct store *store, struct file_place place, const void *bytes, size_t size,
                 struct error *err);
bool store_cut(struct store *store, struct file_place place, struct error *err);

/* A host may write to the file from now on, through a shared mapping. */
void store_note_writable(struct store *store, uint32_t file);

/* The contents of all files, to go back to. One that has not changed since takes no room. */
struct store_version;
struct store_version *store_save(struct store *store, struct error *err);
bool store_restore(struct store *store, const struct store_version *version, struct error *err);
void store_free_version(struct store *store, struct store_version *version);
uint64_t store_saved_bytes(const struct store *store); /* by all versions */

/* NULL if the log has not named it. */
const struct stored_file *store_find(const struct store *store, uint32_t file);

/* A descriptor for a copy of the file, or -1. Programs and libraries are whole, with their symbols.
 */
int store_extract(const struct store *store, uint32_t file, struct error *err);
