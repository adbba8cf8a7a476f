/* Words for what a recording holds. */
#pragma once

#include "replay/log/format.h"

#define EVENT_NAME_SIZE 48

/* Such as "read", "entry to read", "SIGALRM" or "rdtsc". */
const char *event_name(const struct event *event, char name[EVENT_NAME_SIZE]);

/* A wait status, as "exit 1" or "SIGSEGV". */
const char *status_name(int status, char name[EVENT_NAME_SIZE]);
