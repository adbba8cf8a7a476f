/* What fires probes in a replay, and how a compiled program learns which probe it is and why. */
#pragma once

#include "runtime/native.h"

/* A script has at most one program for each. The cookie is as noted. */
enum script_source {
    SCRIPT_NOTHING,
    SCRIPT_BEGIN,
    SCRIPT_END,
    SCRIPT_HOOK,        /* the offset of a row: see runtime/rows.h */
    SCRIPT_CALL_ENTRY,  /* the number of the call */
    SCRIPT_CALL_RETURN, /* likewise; the one argument is its raw result */
    SCRIPT_LIFE,        /* an enum life_probe */
    SCRIPT_TIMER,       /* the timer's index */
    SCRIPT_WATCH,       /* the watch's index */
    SCRIPT_SOURCE_COUNT,
};

/* X(name, the proc provider's name for it) */
#define LIFE_PROBES(X)                  \
    X(LWP_CREATE, "lwp-create")         \
    X(CREATE, "create")                 \
    X(START, "start")                   \
    X(LWP_START, "lwp-start")           \
    X(EXEC, "exec")                     \
    X(EXEC_SUCCESS, "exec-success")     \
    X(EXEC_FAILURE, "exec-failure")     \
    X(LWP_EXIT, "lwp-exit")             \
    X(EXIT, "exit")                     \
    X(FAULT, "fault")                   \
    X(SIGNAL_SEND, "signal-send")       \
    X(SIGNAL_DISCARD, "signal-discard") \
    X(SIGNAL_HANDLE, "signal-handle")   \
    X(SIGNAL_CLEAR, "signal-clear")

enum life_probe {
#define X(name, text) LIFE_##name,
    LIFE_PROBES(X)
#undef X
    LIFE_PROBE_COUNT,
};

enum watch_argument {
    WATCH_ADDRESS,
    WATCH_OLD,
    WATCH_NEW,
    WATCH_SIZE,
    WATCH_OLD_BYTES,
    WATCH_NEW_BYTES,
    WATCH_ARGUMENT_COUNT,
};

#define SCRIPT_ARGUMENTS 6
/* Of a hook, whose own arguments are in its row: how many firings this one stands for. */
#define ARGUMENT_WEIGHT 1

/* The context of a program. */
struct script_firing {
    struct native_firing native;
    uint64_t arguments[SCRIPT_ARGUMENTS];
};
