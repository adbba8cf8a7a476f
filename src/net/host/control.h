/*
 * The control socket. Each network namespace has its own, so a command finds its engine without
 * being told. A request is one message of words, each ending in NUL. The answer is a byte that says
 * whether it succeeded, with two files in memory, for the output and the messages: so a client that
 * reads slowly never holds up the engine.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define RUN_DIRECTORY "/run/unstir"
#define LONGEST_REQUEST 65536

/* Gives a listening socket, or -1. Fails if another engine is running in this namespace. */
int control_listen(struct error *err);
void control_remove(void);
/* Gives a connection from root, or -1. */
int control_accept(int listener);
void control_answer(int connection, bool succeeded, int output, int messages);

/* Gives a connection to this namespace's engine, or -1. `engine` may be NULL. */
int control_connect(pid_t *engine, struct error *err);

struct answer {
    bool succeeded;
    char *output, *messages; /* in the arena */
};

struct arena;
bool control_ask(struct arena *arena, int connection, size_t count, const char *const *words,
                 struct answer *answer, struct error *err);

/* Moves this process to a network namespace that `ip netns` knows by that name. */
bool enter_namespace(const char *name, struct error *err);
