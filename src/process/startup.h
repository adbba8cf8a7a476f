/* Takes a child through the start of its program with ptrace. A status is as waitpid() gives it. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* These give false with errno. */
bool startup_seize(pid_t pid);
/* A child that already stands at the address runs until it comes there again. */
bool startup_run_to(pid_t pid, uint64_t address, int *status);
bool startup_read_word(pid_t pid, uint64_t address, uint64_t *word);

/* The child must have been sent the SIGCONT that ends its stop. It never sees that signal. */
int startup_run_to_exec(pid_t pid);

void startup_let_go(pid_t pid);
