/* The helpers of runtime/native.h, in a form that assembly can read too. */
#pragma once

/* X(name, number). Those that routines call have the kernel's numbers. */
#define NATIVE_HELPERS(X)    \
    X(find, 1)               \
    X(put, 2)                \
    X(remove, 3)             \
    X(clock, 5)              \
    X(random, 7)             \
    X(cpu, 8)                \
    X(command_name, 16)      \
    X(read_user, 112)        \
    X(read, 113)             \
    X(read_user_string, 114) \
    X(read_string, 115)      \
    X(ring, 130)             \
    X(repeat, 181)           \
    X(identity, 240)         \
    X(thread_storage, 241)   \
    X(operand, 242)          \
    X(claim_slot, 243)       \
    X(descends_from, 244)    \
    X(user_stack, 245)       \
    X(user_owner, 246)       \
    X(raise, 247)

#define NATIVE_HELPER_LIMIT 256
