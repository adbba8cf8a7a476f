/*
 * For tests only. While UNSTIR_TEST_CPU_QUIRKS names a file, every tracee seems to run on a CPU
 * like Intel's Knights Landing: one step runs 64 iterations of a string instruction, a watchpoint
 * fires several iterations late, and DR6 is left empty. Each time, a line is added to the file:
 *
 *   step        a hardware step was made
 *   long-step   and it ran more than one iteration
 *   late        a watchpoint was held back
 *   empty-dr6   a watchpoint fired
 */
#pragma once

#include <sys/types.h>

#define QUIRKS_VARIABLE "UNSTIR_TEST_CPU_QUIRKS"
#define QUIRK_STEP_ITERATIONS 64
#define QUIRK_LATE_ITERATIONS 5

/* For tracee_resume() and tracee_wait(). The second gives the status to report. */
void quirks_before_step(pid_t tid);
int quirks_after_stop(pid_t tid, int status);
