/* Places in the kernel that BTF describes: raw tracepoints, and the entry and return of functions.
 */
#pragma once

#include "provider/provider.h"

enum hook_kind {
    HOOK_TRACEPOINT,
    HOOK_ENTRY,
    HOOK_RETURN, /* its one argument is the result, since a kprobe cannot give more */
    HOOK_CLONE,  /* the entry of a compiler's copy, such as NAME.isra.0: no BTF, so no arguments */
    HOOK_COMPLETION, /* a return with the parameters and then the result, which needs fexit */
};

struct hook {
    enum hook_kind kind;
    const char *name;
    struct btf_match btf;
    struct member_list parameters;
    const struct type *result;
};

/* False if neither the kernel nor a loaded module has it. */
bool hook_find(struct catalog *catalog, enum hook_kind kind, const char *name, struct hook *hook);

/* The same in one module, or in "vmlinux". */
bool hook_find_in(struct catalog *catalog, const char *module, enum hook_kind kind,
                  const char *name, struct hook *hook);

/* "struct bio *, unsigned int". */
const char *hook_spell_parameters(struct arena *arena, const struct hook *hook);

/*
 * `expected` is spelt as above, without qualifiers. Any integer type stands for all of them, `_`
 * for any one parameter, and a final `...` for the rest.
 */
bool hook_has_parameters(struct arena *arena, const struct hook *hook, const char *expected);

void hook_signature(const struct hook *hook, struct probe_signature *signature);

/* Where a kprobe finds a function's arguments or result. */
void hook_read_registers(const struct hook *hook, struct event_access *access);

/*
 * Fills in a site's event, access and event signature. A function gets fentry or fexit where that
 * works and `allows_fentry`, and a kprobe otherwise. The error says why neither can be had.
 */
bool hook_plan(struct catalog *catalog, const struct hook *hook, bool allows_fentry,
               struct site *site, struct error *err);

/* The same for a raw tracepoint that every kernel has. */
bool plan_raw_tracepoint(struct catalog *catalog, const char *name, struct site *site,
                         struct error *err);
