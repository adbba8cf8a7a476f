/*
 * Variables cannot be shared between the kernel and a process, or between two processes. So clauses
 * that use the same changing variable form a *group*, as do those of one probe, and a group runs in
 * one kind of place. A variable that only BEGIN and END change is copied instead, and binds nobody.
 */
#pragma once

#include "trace/run.h"

struct group {
    struct group *parent;
    const char *obstacle; /* why it cannot run inside a process */
    bool is_shared;       /* it has more than self-> variables */
    pid_t pid;            /* the first process that it is about, or 0 */
    bool has_more_pids;
};

struct clause_needs {
    struct group *group;  /* NULL if it uses nothing that changes */
    const char *obstacle; /* its own */
    const char *to_namespaces;
};

struct variable_use {
    bool is_set_at_begin, is_used_at_end, is_used_between, is_changing;
    const char *obstacle;
    struct group *group;
};

struct groups {
    struct clause_needs *clauses;   /* by index */
    struct variable_use *variables; /* likewise */
};

struct groups groups_find(const struct run *run);

/* These accept NULL. */
struct group *group_root(struct group *group);
/* Gives the root of both. */
struct group *group_join(struct group *one, struct group *other);
void group_block(struct group *group, const char *obstacle);
void group_visit(struct group *group, pid_t pid);

extern const char shared_with_another_process[];
