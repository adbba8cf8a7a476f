/* Turns dtrace's command line into a request. */
#pragma once

#include "trace/trace.h"

#define REPLAY_FLAG "--replay"

enum invocation {
    INVOKE_TRACE,  /* the request is ready, apart from its warner and notifier */
    INVOKE_HEADER, /* -h, with the same request */
    INVOKE_OBJECT, /* -G */
    INVOKE_HELP,
    INVOKE_VERSION,
    INVOKE_BAD_USAGE, /* *err says what is wrong with the command line's form */
    INVOKE_FAILED,    /* *err names a bad value or a script that cannot be read */
};

/* Reads the scripts that -s names. The request points into `argv` and the arena. */
enum invocation flags_parse(struct arena *arena, const char *const *argv,
                            struct trace_request *request, struct error *err);
