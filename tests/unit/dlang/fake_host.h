/* A host with made-up probes and symbols. It is a header so that the fuzz target can share it. */
#pragma once

#include <fnmatch.h>
#include <string.h>

#include "dlang/compiler.h"

static const struct fake_probe {
    struct probe probe;
    struct probe_signature signature;
} fake_probes[] = {
    { { 1, { "dtrace", "", "", "BEGIN" } } },
    { { 2, { "dtrace", "", "", "END" } } },
    { { 3, { "dtrace", "", "", "ERROR" } } },
    { { 4, { "profile", "", "", "tick-14s" } } },
    { { 5, { "demo", "shop", "buy", "entry" } },
      { { { NULL, "int", NULL, 0 }, { NULL, "char *", NULL, 1 } }, 2 } },
    { { 6, { "demo", "shop", "sell", "entry" } },
      { { { NULL, "int", NULL, 0 }, { NULL, "long", NULL, 1 } }, 2 } },
    { { 7, { "demo", "shop", "swap", "entry" } },
      { { { NULL, "int", NULL, 0 }, { NULL, "char *", NULL, 1 } }, 2 } },
    { { 8, { "demo", "shop", "", "closed" } },
      { { { NULL, "long", "timestruc_t *", 2 }, { NULL, "userland char *", "string", 0 } }, 2 } },
    { { 9, { "proc", "", "", "create" } },
      { { { NULL, "struct task_struct *", "psinfo_t *", 0 } }, 1 } },
};

static inline bool fake_match(void *context, const struct probe_description *description,
                              size_t source, struct srcpos where, struct arena *arena,
                              probe_list *matches, struct error *err)
{
    (void)context;
    (void)source;
    size_t before = matches->count;
    for (size_t i = 0; i < COUNT_OF(fake_probes); i++) {
        bool fits = true;
        for (size_t part = 0; part < PROBE_PART_COUNT; part++) {
            const char *glob = description->parts[part];
            fits = fits && (!glob[0] || fnmatch(glob, fake_probes[i].probe.parts[part], 0) == 0);
        }
        if (fits)
            VEC_PUSH(arena, matches, &fake_probes[i].probe);
    }
    /* This one provider behaves as all do under zdefs. */
    return matches->count > before || strcmp(description->parts[PROBE_PROVIDER], "absent") == 0 ||
           fail(err, where, 0, "no probe matches %s:%s:%s:%s", description->parts[0],
                description->parts[1], description->parts[2], description->parts[3]);
}

static inline bool fake_signature(void *context, const struct probe *probe,
                                  struct probe_signature *signature, struct error *err)
{
    (void)context;
    (void)err;
    *signature = fake_probes[probe->id - 1].signature;
    return true;
}

static inline bool fake_symbol(void *context, const char *module, const char *name,
                               struct srcpos where, uint64_t *address, struct error *err)
{
    (void)context;
    *address = module ? 8192 : 4096;
    return strcmp(name, "absent") != 0 || fail(err, where, 0, "no symbol %s", name);
}

static inline bool fake_exists(void *context, const char *name)
{
    (void)context;
    return strcmp(name, "absent") != 0;
}

static inline struct compiler_host fake_host(void)
{
    static const char *const arguments[] = {
        "script", "14", "lantern", "-0x20", "\"a b\"", "/tmp/x"
    };
    return (struct compiler_host){
        .match_probes = fake_match,
        .probe_signature = fake_signature,
        .kernel_symbol = fake_symbol,
        .has_provider = fake_exists,
        .has_module = fake_exists,
        .macro_arguments = arguments,
        .macro_argument_count = COUNT_OF(arguments),
        .target_pid = 77,
    };
}
