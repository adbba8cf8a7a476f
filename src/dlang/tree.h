/*
 * The typed tree: what the checker makes of a script, and all that later stages see of it.
 *
 * Whatever can be settled before running is settled. Inlines, translators, macros, enumerators,
 * sizeof and kernel symbols are gone; constants are folded; every conversion is an EXPR_CONVERT;
 * pointer arithmetic is scaled; `a->b` is a member of a dereference, and `p[i]` a dereference of a
 * sum. Statements are expressions of type void. Operands are evaluated from first to last.
 */
#pragma once

#include "dlang/format.h"
#include "dlang/probe.h"
#include "types/type.h"

enum variable_scope {
    SCOPE_GLOBAL,
    SCOPE_THREAD, /* self-> */
    SCOPE_FIRING, /* this-> */
};

struct variable {
    const char *name;
    uint32_t index; /* in program.variables */
    enum variable_scope scope;
    const struct type *type;
    VEC(const struct type *) keys; /* empty unless it is an associative array */
    struct srcpos where;
};

enum aggregating_function {
    AGG_COUNT,
    AGG_SUM,
    AGG_AVG,
    AGG_MIN,
    AGG_MAX,
    AGG_STDDEV,
    AGG_QUANTIZE,
    AGG_LQUANTIZE,
    AGG_LLQUANTIZE,
};

struct aggregation {
    const char *name; /* without the @; "" for the anonymous one */
    uint32_t index;   /* in program.aggregations: the order of first mention */
    enum aggregating_function function;
    VEC(const struct type *) keys;
    int64_t low, high, step;                               /* lquantize */
    uint32_t factor, low_magnitude, high_magnitude, steps; /* llquantize */
    struct srcpos where;
};

enum builtin {
    BUILTIN_PID,
    BUILTIN_TID,
    BUILTIN_PPID,
    BUILTIN_UID,
    BUILTIN_GID,
    BUILTIN_EXECNAME,
    BUILTIN_CPU,
    BUILTIN_ERRNO,
    BUILTIN_CURTHREAD,
    BUILTIN_TIMESTAMP,
    BUILTIN_WALLTIMESTAMP,
    BUILTIN_VTIMESTAMP,
    BUILTIN_ID,
    BUILTIN_EPID,
    BUILTIN_PROBEPROV, /* these four follow enum probe_part */
    BUILTIN_PROBEMOD,
    BUILTIN_PROBEFUNC,
    BUILTIN_PROBENAME,
    BUILTIN_CALLER,
    BUILTIN_UCALLER,
    BUILTIN_STACKDEPTH,
    BUILTIN_USTACKDEPTH,
};

/* Arguments arrive converted to the parameters' types. Optional ones are simply absent. */
enum subroutine {
    SUBR_ALLOCA,
    SUBR_BCOPY,
    SUBR_COPYIN,
    SUBR_COPYINSTR,
    SUBR_COPYINTO,
    SUBR_COPYOUT,
    SUBR_COPYOUTSTR,
    SUBR_STRLEN,
    SUBR_STRJOIN,
    SUBR_STRCHR,
    SUBR_STRRCHR,
    SUBR_STRSTR,
    SUBR_STRTOK,
    SUBR_SUBSTR,
    SUBR_INDEX,
    SUBR_RINDEX,
    SUBR_BASENAME,
    SUBR_DIRNAME,
    SUBR_CLEANPATH,
    SUBR_LLTOSTR,
    SUBR_STRTOLL,
    SUBR_TOUPPER,
    SUBR_TOLOWER,
    SUBR_JSON,
    SUBR_SWAP_BYTES, /* htons() and its kin; the width is the result's */
    SUBR_INET_NTOA,
    SUBR_INET_NTOA6,
    SUBR_INET_NTOP,
    SUBR_LINK_NTOP,
    SUBR_PROGENYOF,
    SUBR_RAND,
    SUBR_SPECULATION,
    SUBR_D_PATH,      /* (struct path *) */
    SUBR_UREGS,       /* uregs[i], where i counts the words of struct pt_regs */
    SUBR_PID_NR,      /* pid_t __pid_nr(struct pid *): as dtrace's pid namespace numbers it, or 0 */
    SUBR_PSARGS,      /* string __psargs(struct task_struct *): stays readable after the firing */
    SUBR_CGROUP_PATH, /* string __cgroup_path(struct cgroup *) */
    SUBR_PID_NAMESPACE, /* void *__pid_namespace(): dtrace's, or NULL if that is the first */
    SUBR_MACHINE_FACT,  /* int64_t __machine_fact(index): see runtime/facts.h */
    SUBR_MOUNT_OF,      /* __mount_of(dentry, link's offset, is a ring): see runtime/mounts.bpf.c */
    SUBR_DECLINE,       /* these three are for adapters: see compiler_check_adapter() */
    SUBR_REPEAT,
    SUBR_CARRIED,
    SUBR_STACK,  /* one constant operand, the frames; the type says kernel or user */
    SUBR_SYMBOL, /* one operand, the address; the type says how it prints */
};

enum action_kind {
    /* The consumer carries these out, from the recorded operands. */
    ACTION_TRACE,
    ACTION_PRINT,    /* the operand is the object; a pointer to a structure has been followed */
    ACTION_TRACEMEM, /* address, constant size, and optionally how much of it to show */
    ACTION_PRINTF,
    ACTION_PRINTA,
    ACTION_SYSTEM,
    ACTION_FREOPEN,
    ACTION_FTRUNCATE,
    ACTION_SETOPT, /* name, and optionally value: strings */
    ACTION_CLEAR,
    ACTION_TRUNC,     /* optionally an int64_t */
    ACTION_NORMALIZE, /* an int64_t */
    ACTION_DENORMALIZE,
    ACTION_EXIT, /* an int */
    /* These happen in the probe. */
    ACTION_SPECULATE,
    ACTION_COMMIT,
    ACTION_DISCARD,
    ACTION_RAISE, /* stop() raises SIGSTOP; so does breakpoint(), the only one over a recording */
};

struct action {
    enum action_kind kind;
    const struct format *format; /* NULL if it has none; never among the operands */
    VEC(const struct aggregation *) aggregations;
};

enum operator_kind {
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT, /* the count is taken modulo the width of the result, as x86 does */
    OP_SHIFT_RIGHT,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
};

/*
 * A condition is any scalar, true if it is not zero. -a is 0 - a, ~a is a ^ -1, !a is a == 0, and
 * a ^^ b is (a != 0) != (b != 0).
 */
enum expr_kind {
    EXPR_INTEGER,     /* `integer`, extended to 64 bits as its scalar type demands */
    EXPR_STRING,      /* `text` */
    EXPR_BUILTIN,     /* `builtin` */
    EXPR_ARGUMENT,    /* raw argument `integer`, as int64_t; an adapter may assign it */
    EXPR_VARIABLE,    /* `variable`; the operands are the keys, converted to its key types */
    EXPR_DEREFERENCE, /* *0; `in_user_memory` if the pointer was declared userland */
    EXPR_MEMBER,      /* `member` of structure or union 0 */
    EXPR_ELEMENT,     /* element 1 (an int64_t) of array or string 0 */
    EXPR_ADDRESS,     /* &0; also an array that decays to a pointer */
    /*
     * Scalar to scalar; string to scalar (its address); scalar or char array to string. The
     * integer 0 converts to the null string, and to a structure or array of zeros. A string
     * converts to a char array by being cut to fit, terminator included.
     */
    EXPR_CONVERT,
    /* 0 `op` 1, both scalars of the result's width and sign, but for the count of a shift. */
    EXPR_ARITHMETIC,
    /*
     * 0 `op` 1: scalars of one width and sign, or two strings. A null string compares as an empty
     * one, since that is what a variable holds after 0 is stored in it.
     */
    EXPR_COMPARE,
    EXPR_LOGICAL_AND,
    EXPR_LOGICAL_OR,
    EXPR_CONDITIONAL, /* 0 ? 1 : 2. If it is void, the arms have any type and 2 may be absent. */
    /*
     * Stores 1, already converted, in the place 0. In `a += b` and `a++`, 1 reads the place through
     * EXPR_OLD_VALUE, so that the place is worked out once. `yields_old_value` marks postfix forms.
     */
    EXPR_ASSIGN,
    EXPR_OLD_VALUE,  /* of the innermost assignment whose operand 1 holds it */
    EXPR_SEQUENCE,   /* each operand in turn; unless it is void, gives the last */
    EXPR_BIND,       /* evaluates 0 once, then gives 1, where EXPR_BOUND stands for that value */
    EXPR_BOUND,      /* `binding` is the enclosing EXPR_BIND */
    EXPR_COMPOSE,    /* a structure of zeros, but for each EXPR_INITIALIZE operand */
    EXPR_INITIALIZE, /* `member` gets 0, already converted */
    EXPR_CALL,       /* `subroutine` */
    EXPR_ACTION,     /* `action`; void */
    /*
     * Updates `aggregation`; void. The operands are the keys, converted to its key types, then the
     * int64_t value unless it is count(), then an int64_t increment if one was given.
     */
    EXPR_AGGREGATE,
};

struct expr {
    enum expr_kind kind;
    const struct type *type;
    struct srcpos where; /* inside a library's inline, this is where the script used it */
    struct expr **operands;
    size_t operand_count;
    /* It may hold bytes from the traced system, as opposed to the script's own text only. */
    bool is_traced;
    union {
        uint64_t integer;
        const char *text;
        enum builtin builtin;
        const struct variable *variable;
        bool in_user_memory;
        struct member member;
        enum operator_kind op;
        bool yields_old_value;
        const struct expr *binding;
        enum subroutine subroutine;
        const struct action *action;
        const struct aggregation *aggregation;
    };
};

typedef VEC(const struct probe *) probe_list;

/* A set of variables, by their index. */
typedef VEC(uint32_t) variable_set;

/*
 * A clause of the script becomes several of these if it uses args[] and its probes disagree about
 * the types. No probe is in more than one of them.
 */
struct clause {
    uint32_t index; /* in program.clauses, which is the order of running */
    struct srcpos where;
    probe_list probes;       /* may be empty under zdefs */
    struct expr *predicate;  /* NULL if there is none */
    struct expr *body;       /* a void EXPR_SEQUENCE with one operand for each statement */
    bool has_default_action; /* no statements, or speculate() alone: it records the firing */
    variable_set reads, writes;

    /* For probes that turn up while the script runs. */
    VEC(const struct probe_description *) descriptions;
    uint32_t typed_arguments; /* a bit for each element of args[] that it uses */
    const char
        *argument_shape; /* what their types must be: see clause_fits(); NULL if any will do */
    bool lacks_types;    /* it has no probe to give them, so it was left empty */
};

struct probe_definition {
    const char *name;
    VEC(const char *) native_types; /* as they were written */
    VEC(struct type_syntax *) native_syntax;
    VEC(const struct type *) arguments; /* filled by compiler_check_providers() only */
    VEC(const char *) translated_types; /* those after the colon, if there is one */
    VEC(uint32_t) sources;              /* for each translated type, which native one it is of */
    struct srcpos where;
};

/* What `provider NAME { probe NAME(TYPES); ... };` says. */
struct provider_definition {
    const char *name;
    VEC(struct probe_definition) probes;
    struct srcpos where;
};

struct program {
    VEC(struct clause *) clauses;
    VEC(struct variable *) variables;
    VEC(struct aggregation *) aggregations;
    VEC(const struct provider_definition *) providers;
    bool names_kernel_internals; /* the script does, as opposed to a library or an adapter */
};
