/* Signals that come to the recorder itself, which stands in for the command. */
#pragma once

#include "replay/record/recorder.h"

void relay_begin(pid_t root);
/* True if the run was interrupted from outside. */
bool relay_end(void);

/* Stops the recorder for job control, or ends a recording that has been interrupted. */
void relay_tend(struct recorder *recorder, uint64_t now_ns);

/* The recorded process that is now in kill(), or 0. What it sends its group is not sent again. */
void relay_set_sender(pid_t process);

/* The command has asked to be suspended. */
void relay_expect_stop(int signal);
