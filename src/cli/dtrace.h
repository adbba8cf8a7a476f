/* The dtrace command: the only place that prints its messages and chooses its exit status. */
#pragma once

#include "trace/trace.h"

/* Runs a request that names a recording. */
typedef bool recording_tracer(struct trace_request *request, struct arena *arena, int *exit_status,
                              struct error *err);

int dtrace_main(char **argv, recording_tracer *over_recording);

/* `unstir dtrace`, which is dtrace with the replayer linked in. */
int dtrace_with_replay_main(int argc, char **argv);
