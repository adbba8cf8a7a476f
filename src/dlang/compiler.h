/*
 * The front end: D text in, typed tree out.
 *
 * Every source is parsed before any is checked, so options, declarations and first assignments
 * count wherever they stand. The front end makes no system call of the tracing kind: it learns of
 * probes and of the kernel through callbacks, and asks for kernel types only when a script needs
 * one, since reading them takes longer than all the rest.
 */
#pragma once

#include "dlang/options.h"
#include "dlang/tree.h"
#include "types/btf.h"

struct compiler_host {
    void *context;
    /*
     * Appends the probes that match. Finding none is an error unless the host chooses otherwise
     * (zdefs). `source` counts the calls of compiler_add(), from 0.
     */
    bool (*match_probes)(void *context, const struct probe_description *description, size_t source,
                         struct srcpos where, struct arena *arena, probe_list *matches,
                         struct error *err);
    /* Asked only for clauses that use args[]. */
    bool (*probe_signature)(void *context, const struct probe *probe,
                            struct probe_signature *signature, struct error *err);
    /* `module` may be NULL. */
    bool (*kernel_symbol)(void *context, const char *module, const char *name, struct srcpos where,
                          uint64_t *address, struct error *err);
    /* For `depends_on provider` and `depends_on module`. */
    bool (*has_provider)(void *context, const char *name);
    bool (*has_module)(void *context, const char *name);
    struct kernel_types *kernel_types;
    struct warner warner;
    bool is_sealed; /* refuse to run cpp or read library directories, as a fuzzer needs */
    bool reads_provider_files; /* so cpp must lay headers out as the C compiler will */
    /* Declarations that a script over a recording gets beside the usual; NULL in a live run. */
    const struct source *recording_library;

    const char *const *macro_arguments; /* $0, $1... */
    size_t macro_argument_count;
    int64_t target_pid; /* $target; 0 if there is none */
};

struct source {
    const char *name; /* for messages: a path, or "-n" and the like */
    const char *text;
    size_t size;
    bool is_file; /* may begin with #!, and goes through cpp under -C */
    /* The part that a description ends with: PROBE_NAME for -n and -s, PROBE_FUNCTION for -f... */
    enum probe_part last_part;
};

#define COMPILER_MAX_SOURCE_SIZE (16 * MIB)

struct compiler;

/* Everything lives in the arena. Pragmas change *options, which must outlive the compiler. */
struct compiler *compiler_create(struct arena *arena, const struct compiler_host *host,
                                 struct options *options);

/* Parses one source and applies its pragmas. The text must outlive the compiler. */
bool compiler_add(struct compiler *c, const struct source *source, struct error *err);

/* Checks all that was added. Call it once. */
bool compiler_check(struct compiler *c, const struct program **program, struct error *err);

struct provider_file {
    VEC(const struct provider_definition *) providers;
    VEC(const struct type *) types; /* that it declares, outside the system's headers */
};

/* For dtrace -h and -G, in place of compiler_check(). It passes over the clauses. */
bool compiler_check_providers(struct compiler *c, struct provider_file *file, struct error *err);

/* Whether a probe with that signature gives args[] the types that the clause was checked with. */
bool clause_fits(const struct clause *clause, const struct probe_signature *signature);

/*
 * Checks an adapter: D with which a provider turns a kernel event into a probe. Its text is
 * `/predicate/ { statements }`, or either half. It sees the event's arguments as arg0... and, typed
 * by `event`, as args[]; it gives the probe's own by assigning `__arg[N]`, for a constant N. It
 * sees the libraries, but no name of the script. Its variables are shared with other adapters only,
 * and join program.variables; the clause does not join program.clauses. Call it after
 * compiler_check().
 *
 * `__decline()` ends it as a false predicate would. For an event that stands for several firings,
 * `__repeat(a, b)` has the adapter and the clauses run once more when this round is over; there,
 * `__carried(0)` and `__carried(1)` are a and b. In the first round they are 0.
 */
bool compiler_check_adapter(struct compiler *c, const char *name, const char *text,
                            const struct probe_signature *event, const struct clause **clause,
                            struct error *err);
