/* The stage's part of the reserved range. Assembly includes this file too. */
#pragma once

/* Shared by us and all hosts. trace/recorded/recorded.d knows the first address. */
#define STAGE_SCENE 0x7c000000
#define STAGE_COUNTERS 0x7c010000
#define STAGE_IDLE_COUNTERS 0x7c090000 /* what other processes than $target count in */
#define STAGE_SHARED_END 0x7c110000

/* Each has its own. A host's code could write to these, so we run only our own copy. */
#define STAGE_STACK STAGE_SHARED_END
#define STAGE_STACK_TOP 0x7c1ff000
#define STAGE_HOOK_FIRING STAGE_STACK_TOP
#define STAGE_RESIDENT 0x7c200000
#define STAGE_PRIVATE 0x7c201000
#define STAGE_CODE 0x7c202000 /* the image, the programs, and the lists of rows */
#define STAGE_END 0x7f000000

/* Called with rax, rip and rsp in the hook's firing, and the address of a list of rows in eax. */
#define STAGE_HOOK (STAGE_CODE + 0x40)
/* A fault from here up to STAGE_COPY_FAILED is the script's, and goes on there. */
#define STAGE_COPY (STAGE_CODE + 0x180)
#define STAGE_COPY_FAILED (STAGE_CODE + 0x1d0)
#define STAGE_ASKED (STAGE_CODE + 0x1e1) /* follows the int3 by which a host asks for us */

/* Words of struct pt_regs, in the hook's firing. */
#define HOOK_RAX (STAGE_HOOK_FIRING + 8 * 10)
#define HOOK_RCX (STAGE_HOOK_FIRING + 8 * 11)
#define HOOK_RIP (STAGE_HOOK_FIRING + 8 * 16)
#define HOOK_FLAGS (STAGE_HOOK_FIRING + 8 * 18)
#define HOOK_RSP (STAGE_HOOK_FIRING + 8 * 19)
