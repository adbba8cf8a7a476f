/* The options of -x, `#pragma D option` and setopt(). */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum buffer_policy {
    BUFFER_SWITCH,
    BUFFER_FILL,
    BUFFER_RING,
};

enum inprocess_choice {
    INPROCESS_AUTO,
    INPROCESS_ON,
    INPROCESS_OFF,
};

enum output_format {
    OUTPUT_TEXT,
    OUTPUT_JSON,
    OUTPUT_FOLDED,
    OUTPUT_FLAMEGRAPH,
};

#define OPTION_ANY_CPU (-1)
#define OPTION_MAX_STRSIZE (64 * KIB)
#define OPTION_MAX_FRAMES 1024

typedef VEC(const char *) text_list;

/* Sizes are in bytes. Where 0 is allowed, it leaves the choice to the tracer. */
struct options {
    bool quiet, flowindent, destructive, defaultargs, zdefs, cpp, cpphdrs, nolibs, verbose;
    bool aggsortkey, aggsortrev, agghist, aggpack, aggzoom;
    bool dispatch;   /* system calls share one program, however few are traced */
    bool echo;       /* a recorded program's own output is printed too */
    bool rawbytes;   /* trace() dumps strings as bytes */
    bool rawstrings; /* control characters of traced strings print as they are */
    bool temporal;   /* records print in time order across CPUs; on by default */
    bool droptags, noresolve;
    bool argref; /* operands that no macro variable uses are expected */
    bool bpflog; /* show the verifier's log when a program is refused */
    uint64_t aggsortpos, aggsortkeypos;
    uint64_t bufsize, aggsize, dynvarsize, specsize, scratchsize, latesize; /* may be 0 */
    uint64_t strsize, nspec;
    uint64_t stackframes, ustackframes, stackindent;
    uint64_t switchrate_ns; /* may be 0 */
    int64_t cpu;            /* trace on this CPU only, or OPTION_ANY_CPU */
    enum buffer_policy bufpolicy;
    enum inprocess_choice inprocess;
    enum output_format oformat;
    const char *cpppath;
    text_list cpp_arguments; /* -D, -U, -I and cppargs, as cpp takes them */
    text_list library_directories;
};

struct options options_default(void);

/* `value` is NULL if none was given. Kept strings are copied to the arena. */
bool options_set(struct options *options, struct arena *arena, const char *name, const char *value,
                 struct srcpos where, struct error *err);

/* Whether setopt() may change it while tracing. */
bool option_is_dynamic(const char *name);

/* Reads a rate or an interval ("97", "10hz", "5ms") as nanoseconds between events. */
bool parse_interval_ns(const char *text, uint64_t *interval_ns);
