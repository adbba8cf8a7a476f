/* One run of the tracer: match probes, compile, attach, consume, stop. */
#pragma once

#include <sys/types.h>

#include "base/progress.h"
#include "dlang/compiler.h"

enum trace_mode {
    TRACE_RUN,
    TRACE_LIST,    /* -l: list the probes that the sources match, or all if there is no source */
    TRACE_COMPILE, /* -e: stop after compiling */
};

struct option_setting {
    const char *name;
    const char *value; /* NULL if none was given */
};

/* What to trace: a command to start (-c), or else a running process (-p). */
struct trace_target {
    const char *command; /* as child_start() takes it */
    pid_t pid;
};

struct trace_request {
    enum trace_mode mode;
    /*
     * In the order given. A file's name is its path; any other is its flag, such as "-n". The text
     * of -i begins with a description that is all digits, which stands for that probe id.
     */
    VEC(struct source) sources;
    VEC(const char *) macro_arguments; /* $0, $1...; never empty */
    VEC(struct trace_target) targets;  /* in the order given; the first is $target */

    const char *recording; /* --replay; NULL for a live run */

    /* The defaults with every flag applied. Pragmas and setopt() go on to change it. */
    struct options options;
    /*
     * Flags beat pragmas, so pass these to options_set() again once every source is added. Options
     * that add to a list (-D, -U, -I, -L) are not among them.
     */
    VEC(struct option_setting) overrides;

    const char *output_path; /* -o; NULL for standard output */
    bool show_code;          /* -S */
    bool verbose;            /* -v */

    struct warner warner;
    struct notifier notifier; /* drops what it is given while options.quiet is set */
};

/*
 * Runs until exit(), SIGINT, SIGTERM or the end of every target. On success *exit_status is the
 * value given to exit(), or 0. Nothing stays attached afterwards, whether or not it succeeds.
 */
bool trace_run(struct trace_request *request, struct arena *arena, int *exit_status,
               struct error *err);

/*
 * The same over request->recording. If the script calls breakpoint(), *breakpoint is then set to
 * that instant. Only `unstir` links this, for it takes the replayer and its libraries.
 */
bool trace_recording(struct trace_request *request, struct arena *arena, int *exit_status,
                     const char **breakpoint, struct error *err);
