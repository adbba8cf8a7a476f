/*
 * The x87 and vector registers of a stopped thread, in a form that is the same on every CPU: the
 * 416 bytes that FXSAVE defines, a 64-bit mask of XSAVE components, and those components in order.
 * One that is left out holds zeros. Only AVX and AVX-512 are kept.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

#define VECTORS_LEGACY_SIZE 416
#define VECTORS_MAX_SIZE (VECTORS_LEGACY_SIZE + 8 + 256 + 64 + 512 + 1024)

struct vectors {
    size_t size;
    uint8_t bytes[VECTORS_MAX_SIZE];
};

/* `components` is a mask as in XCR0. Others are neither read nor written. */
bool vectors_get(pid_t tid, uint64_t components, struct vectors *vectors);
bool vectors_set(pid_t tid, uint64_t components, const struct vectors *vectors);

/* One of k0 to k7. */
uint64_t vectors_opmask(const struct vectors *vectors, unsigned number);
/* One of ymm0 to ymm15. */
#define VECTORS_YMM_SIZE 32
void vectors_ymm(const struct vectors *vectors, unsigned number, uint8_t bytes[VECTORS_YMM_SIZE]);

/* Where this CPU's XSAVE puts a component, or 0 if it has none such. */
uint32_t vectors_offset(unsigned component);
