/* Places that are found by reading the log, without replaying it. These leave it where it was. */
#pragma once

#include <signal.h>

#include "replay/log/reader.h"
#include "replay/play/instant.h"

/* Where the last event that is not a thread's exit came. */
bool landmark_of_end(struct log_reader *log, struct instant *instant, struct error *err);

/*
 * Just after the last exec of the process, or else after the fork that made it. The log is at the
 * start, when there is only the process `first`.
 */
bool landmark_of_process(struct log_reader *log, uint32_t first, uint32_t process,
                         struct instant *instant, struct error *err);

/* What came with the signal that is the pending event. False if it is none. */
bool landmark_siginfo(struct log_reader *log, siginfo_t *info);
