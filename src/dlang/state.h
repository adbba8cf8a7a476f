/*
 * The state of one compilation, shared by all parts of the front end. Private to this folder.
 *
 * Names live in three scopes. The script has one and the adapters another; both fall back on that
 * of the libraries, and last on the kernel; the script also sees the types of traced programs. A
 * library's declaration is found by a quick scan, and is parsed and entered in its scope only when
 * a name is looked up and missed.
 */
#pragma once

#include "base/suggest.h"
#include "base/table.h"
#include "dlang/compiler.h"
#include "dlang/syntax.h"

#define SCOPE_COUNT (SCOPE_FIRING + 1)

/* Later stages walk trees recursively, so depth is bounded as well as size. */
#define MAX_NESTING 2000
#define MAX_TREE_HEIGHT 4100
#define MAX_SYNTAX_NODES 1000000
#define MAX_INLINE_PARAMETERS 32
#define MAX_ARGUMENTS 1024
#define MAX_EXPANSION_STEPS 500000

struct assignment_site {
    const struct node *node;
    const struct clause_syntax *clause; /* NULL inside a declaration */
};

/* A variable that is declared or assigned somewhere, though its type may not be known yet. */
struct variable_slot {
    const char *name;
    enum variable_scope scope;
    struct variable *variable; /* NULL until the type is known */
    VEC(struct assignment_site) plain_sites, keyed_sites;
    bool is_being_inferred;
};

struct scope {
    struct table symbols;                /* struct symbol: typedefs, enumerators, inlines */
    struct table variables[SCOPE_COUNT]; /* struct variable_slot */
    struct table tags;                   /* struct type, by "struct name" */
    struct table externs;                /* struct type_syntax */
    VEC(struct translator *) translators;
    /* What the parser has seen, to tell a cast from an expression in parentheses. */
    struct table type_names, value_names;
};

/* Where checking stands. Expanding an inline or inferring a type swaps it for another. */
struct context {
    struct scope *scope;
    struct parameter *parameters; /* of the innermost inline or translator */
    struct clause_state *clause;  /* NULL outside clauses */
    struct srcpos use_site;       /* where the script entered a library; no file if it has not */
    unsigned inference_level;     /* how many variables wait for this to find their types */
};

enum library_space {
    LIBRARY_VALUE = SCOPE_GLOBAL, /* global variables, inlines and enumerators */
    LIBRARY_THREAD = SCOPE_THREAD,
    LIBRARY_FIRING = SCOPE_FIRING,
    LIBRARY_TYPEDEF,
    LIBRARY_TAG,
    LIBRARY_EXTERN,
    LIBRARY_TRANSLATOR, /* by the name of the output type */
    LIBRARY_SPACE_COUNT,
};

struct library_index {
    struct table spaces[LIBRARY_SPACE_COUNT];
    VEC(struct source) files; /* from library directories */
    size_t directories_read, files_scanned;
    bool has_scanned_embedded;
};

struct compiler {
    struct arena *arena;
    struct compiler_host host;
    struct options *options;
    struct error *err; /* that of the public call in progress */

    size_t source_count;
    bool *macro_is_used; /* for each macro argument */
    size_t syntax_nodes;
    VEC(const struct declaration *) declarations;
    VEC(struct clause_syntax *) clauses;
    struct table assigned_aggregations;

    struct scope script, adapters, library;
    struct library_index libraries;
    VEC(struct program_types *) program_types; /* of the probes that matched */
    struct table known_program_types;          /* the same, as a set */

    struct context context;
    const struct type *string_type, *thread_type;
    size_t depth, steps;
    size_t argument_uses; /* of args[]; what it went up during depends on the probe */
    bool is_probing;      /* errors are being thrown away, so costly suggestions are not worth it */
    /* Set when a variable's type turned out to depend on itself; see variable.c. */
    const struct variable_slot *circular;
    struct table aggregations;   /* struct aggregation_state */
    struct table parsed_types;   /* struct type, by the text that a provider gave */
    VEC(struct expr *) deferred; /* what waits for the final types of aggregation keys */
    struct program program;
};

/* Record an error, and give false or NULL. */
#define refuse(c, where, ...) fail((c)->err, where, 0, __VA_ARGS__)
#define reject(c, where, ...) (error_set((c)->err, where, 0, __VA_ARGS__), NULL)

/* compiler.c */

/* Counts one level of recursion, and refuses too many. Undo a success with `c->depth--`. */
bool descend(struct compiler *c, struct srcpos where);
void offer_keys(struct suggestion *suggestion, const struct table *table);
/* "; did you mean 'NAME'?", or "". */
const char *did_you_mean(struct compiler *c, const struct suggestion *suggestion);

/* macro.c */

/* The value of $1, $target and so on; `name` lacks the dollars. NULL with an error if undefined. */
const char *macro_value(struct compiler *c, const char *name, size_t length, bool as_string,
                        struct srcpos where);
/* Replaces the macro variables in a probe description or an option. */
const char *macro_expand(struct compiler *c, const char *text, struct srcpos where);
void macro_warn_of_unused(struct compiler *c);

/* pragma.c */

/* Applies only the options that steer cpp, which must be known before it runs. */
bool pragmas_apply_early(struct compiler *c, const struct source *source, bool *asks_for_cpp);
bool pragmas_apply(struct compiler *c, const struct source *source);
/* Whether the providers and modules that a library depends on exist. */
bool pragmas_allow_library(struct compiler *c, const struct source *library);

/* preprocess.c */

/* Replaces the source's text with cpp's output. */
bool preprocess(struct compiler *c, struct source *source);

/* library.c */

/* Reads the files of the library directories that were named since the last call. */
bool library_read_directories(struct compiler *c);
bool library_exists(struct compiler *c, const char *file_name);
bool library_declares(struct compiler *c, enum library_space space, const char *name);
/* Enters what declares the name, if anything does, in the library scope. */
bool library_load(struct compiler *c, enum library_space space, const char *name,
                  struct srcpos where);
/* The same for every name, passing over the declarations that fail. */
void library_load_all(struct compiler *c, enum library_space space, struct srcpos where);
void library_offer(struct compiler *c, enum library_space space, struct suggestion *suggestion);

/* parser.c */

bool parse_source(struct compiler *c, const struct source *source);
const struct clause_syntax *parse_adapter(struct compiler *c, const char *name, const char *text,
                                          const struct probe_signature *event);
const struct declaration *parse_library_declaration(struct compiler *c, struct srcpos where);
struct type_syntax *parse_type_text(struct compiler *c, const char *text);

/* What the parser needs of the checker. */

struct variable_slot *variable_slot_in(struct compiler *c, struct scope *scope,
                                       enum variable_scope kind, const char *name);
/* Turns the error at hand into a warning, unless it is about one of the system's headers. */
void warn_of_lost_type(struct compiler *c, struct srcpos where);
bool is_builtin_name(const char *name);
const struct type *find_predefined_type(const char *name);
const struct type *find_kernel_type(struct compiler *c, enum btf_namespace space, const char *name);
