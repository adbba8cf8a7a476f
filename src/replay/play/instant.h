/* The name of one moment of a run, which is the same in every replay. */
#pragma once

#include "base/util.h"

/* The thread is that of the pending event. */
struct instant {
    uint64_t event; /* how many have been applied */
    uint32_t thread;
    uint64_t ticks, pc;
    uint64_t count; /* rcx, which tells the iterations of a `rep` apart; else it means nothing */
};

/* As a count: before the first iteration, if there are any. */
#define NO_COUNT UINT64_MAX
/* As ticks: where the pending event comes. */
#define AT_EVENT UINT64_MAX

/* Negative if `one` is the earlier. */
int instant_compare(struct instant one, struct instant other);
/* Whether they differ at most in the iteration. */
bool instant_is_same_place(struct instant one, struct instant other);

/*
 * The text is EVENT:TICKS:0xPC, with :COUNT unless that is NO_COUNT, or just EVENT for AT_EVENT.
 * EVENT is the number of the pending event, one more than `instant.event`. The thread is left out.
 */
#define INSTANT_TEXT_SIZE 84
const char *instant_format(struct instant instant, char text[INSTANT_TEXT_SIZE]);
bool instant_parse(const char *text, struct instant *instant);
