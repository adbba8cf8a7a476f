/* Maps and programs. Each is held by a descriptor alone, so all vanish however the tracer ends. */
#pragma once

#include <linux/bpf.h>

#include "base/error.h"
#include "kernel/event.h"

struct map_request {
    enum bpf_map_type type;
    uint32_t key_size, value_size, entries, flags;
    int btf_fd; /* used only if the type ids are not 0 */
    uint32_t key_type_id, value_type_id;
    const char *purpose;
};

struct program_request {
    const struct event *event;
    const struct bpf_insn *code;
    size_t length;
    const int *map_fds; /* the code names maps by their index here */
    int btf_fd;         /* used only if there are functions */
    const struct bpf_func_info *functions;
    size_t function_count;
    bool may_sleep;
    bool is_trial; /* a refusal needs no explanation, which would take a second load */
    FILE *log;     /* gets the verifier's log if the program is refused; may be NULL */
};

/* These give a descriptor, or -1. An error names the privilege or feature that is missing. */
int load_btf(const void *bytes, uint32_t size, struct error *err);
int create_map(const struct map_request *request, struct error *err);
int load_program(const struct program_request *request, struct error *err);

bool set_continuation(int map_fd, uint32_t slot, int program_fd, struct error *err);

/* Runs a program of EVENT_REQUEST or EVENT_TIMER in the calling thread. `result` may be NULL. */
bool run_program(int program_fd, uint32_t *result, struct error *err);

/* How often the kernel skipped the program because it was already running on that CPU. */
uint64_t program_misses(int program_fd);
