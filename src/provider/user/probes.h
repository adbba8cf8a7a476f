/*
 * Probes inside processes: those of the pid provider, and USDT.
 *
 * Unlike the kernel's, they come and go with what processes map. So each description that could
 * name one is remembered as an *interest*, and is tried again on code that turns up later.
 *
 * A USDT description whose provider ends in `*` gives one probe for all processes that map the
 * file. The kernel puts that in each of them, in forked children and in those that start later.
 */
#pragma once

#include "inject/sites.h"
#include "kernel/packet_sites.h"
#include "provider/provider.h"
#include "provider/user/processes.h"

/* In the order of attaching, since the last probe to be attached at an address fires first. */
enum user_probe_kind {
    USER_RETURN,
    USER_OFFSET,
    USER_STATIC,
    USER_ENTRY,
    USER_PACKET_SITE, /* in the process's tc program */
    USER_KIND_COUNT,
};

#define EVERY_PROCESS 0

struct user_probe {
    struct provided_probe provided;
    enum user_probe_kind kind;
    pid_t pid;
    struct user_file *file;

    const struct elf_symbol *symbol; /* of the pid provider */
    uint64_t offset;                 /* from its address */
    bool allows_return_hook;         /* nothing in the process objects to a uretprobe */

    VEC(const struct usdt_site *) notes; /* one for each site in the function */
    struct packet_sites *packet_sites;
    uint32_t packet_site;
};

struct interest {
    const struct probe_description *description;
    pid_t pid;
    int pidfd; /* tells the process from a later one with its number */
    bool is_for_functions;
    bool is_unmet;         /* it matched nothing at the start */
    bool has_packet_owner; /* it has met a program that can have a packet path */
};

struct user_probes;

struct user_probes *user_probes_open(struct warner warner, child_list targets,
                                     enum process_reach reach);
/* Its processes take the place of those that run. */
void user_probes_set_recording(struct user_probes *user, const struct census *recording);
/* Accepts NULL. */
void user_probes_close(struct user_probes *user);

/* Whether the provider's name is one that only a process could have, as in "pid7" or "java7". */
bool names_process(const char *provider);

/* If nothing matches, *hint may be set to words that say what to do about it. */
bool user_probes_match(struct user_probes *user, const struct probe_description *description,
                       struct arena *arena, probe_list *matches, const char **hint,
                       struct error *err);

/* Safe beside a thread that is matching. NULL if there is none. */
const struct probe *user_probe_by_id(const struct user_probes *user, uint32_t id);

/* NULL for a probe of the kernel. */
static inline const struct user_probe *as_user_probe(const struct probe *probe)
{
    return probe->id >= FIRST_USER_ID ? (const struct user_probe *)probe : NULL;
}

/* The same USDT probe for every process, if a description has matched that. */
const struct user_probe *general_twin(struct user_probes *user, const struct user_probe *probe);

typedef VEC(struct interest) interest_list;
const interest_list *user_interests(const struct user_probes *user);
/* NULL if the description can never match in a process. */
const struct interest *interest_in(const struct user_probes *user,
                                   const struct probe_description *description);

struct late_match {
    const struct probe *probe;
    const struct probe_description *description;
};

typedef VEC(struct late_match) late_matches;

/*
 * Tries the interests on what a process has mapped since it was last looked at: on one mapping if
 * that is given and will do. Probes that are already known may be among the matches.
 */
void user_probes_rematch(struct user_probes *user, pid_t pid, const struct mapping *mapping,
                         struct arena *arena, late_matches *matches);

/* What the process has mapped now. A file that is there twice is listed twice. */
bool user_probes_read_process(struct user_probes *user, pid_t pid, struct arena *arena,
                              struct user_process *process, struct error *err);

/* An instruction that a process runs just after it has gained probes. */
struct gate_site {
    struct user_file *file;
    pid_t pid;
    uint64_t address, semaphore;
    bool is_loader;
};

typedef VEC(struct gate_site) gate_sites;

/* Those that have been found since the last call. */
gate_sites user_probes_take_gates(struct user_probes *user);

/* Whether a description may come to match a probe in a packet path. */
bool may_match_packet_site(const struct user_probes *user,
                           const struct probe_description *description);
