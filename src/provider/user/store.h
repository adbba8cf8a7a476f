/* What the files behind provider/user/probes.h share. */
#pragma once

#include "provider/user/probes.h"

#define MOST_USER_PROBES 250000 /* as in DTrace */
#define PROBE_CHUNK 512

struct user_probes {
    struct arena arena;
    struct user_files files;
    child_list targets;
    enum process_reach reach;

    /* By id. Chunks never move, so the consumer reads them without a lock. */
    struct user_probe **chunks[MOST_USER_PROBES / PROBE_CHUNK + 1];
    uint32_t count;
    struct table by_key;

    interest_list interests;
    struct table snapshots; /* so that all descriptions see a process as it was at one time */
    struct table tried;     /* the processes and files that later matching is done with */
    struct table gates_by_key;
    gate_sites new_gates;
    struct table packet_sites; /* by the id of their map */
};

/* One interest, being tried on one file of a process. */
struct attempt {
    struct user_probes *user;
    struct interest *interest;
    const struct user_process *process;
    const struct loaded_file *loaded;
    struct arena *arena;
    probe_list *matches;
    struct error *err;
};

/* `identity` tells it from other probes of the kind in that file and process. */
struct user_probe *find_probe(struct user_probes *user, const struct user_probe *model,
                              const void *identity, uint64_t detail);
/* Adds it to the matches, made from the model if it is new. Its strings are copied. */
struct user_probe *match_probe(const struct attempt *attempt, const struct user_probe *model,
                               const void *identity, uint64_t detail);
void want_gate(struct user_probes *user, struct gate_site gate);

bool part_is(const struct attempt *attempt, enum probe_part part, const char *name);
/* A function as probes name it: demangled, without parameters. */
const char *shown_function_name(struct user_probes *user, struct user_file *file,
                                const struct elf_symbol *symbol);

/* pid.c */
extern const struct provider pid_provider;
bool match_functions(const struct attempt *attempt);
const char *suggest_function(struct user_probes *user, const struct probe_description *description,
                             const struct user_process *process);

/* usdt.c */
extern const struct provider usdt_provider;
bool match_notes(const struct attempt *attempt);
bool match_packet_sites(const struct attempt *attempt);

#define PACKET_MODULE "bpf"
#define PACKET_FUNCTION "fastpath"
