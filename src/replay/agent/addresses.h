/*
 * The reserved range: the one part of a recorded program's address space that is not its own. It
 * lies low, where code can name any of it in 32 bits. Its bounds belong to the format of
 * recordings; what is where inside it does not. Assembly includes this file too.
 */
#pragma once

#define RESERVED_START 0x60000000
#define RESERVED_END 0x7fff0000

/* Shared by every process of a run, and written only by the supervisor. */
#define AGENT_CODE RESERVED_START
#define AGENT_BOOT (AGENT_CODE + 0x000)
#define AGENT_LOOKUP (AGENT_CODE + 0x080)
#define AGENT_ENTER (AGENT_CODE + 0x180)
#define AGENT_BATCH (AGENT_CODE + 0x300)
#define AGENT_TRAP (AGENT_TRAPPED - 7)
#define AGENT_TRAPPED (AGENT_CODE + 0x340) /* follows the call that stops for the supervisor */
#define AGENT_UNLESS_STOPPED (AGENT_UNTRACED - 12) /* checks must_stop, then makes that call */
#define AGENT_UNTRACED (AGENT_CODE + 0x3c0)        /* follows the only call that does not */
#define AGENT_C_CODE (AGENT_CODE + 0x400)
#define AGENT_CONFIG 0x60010000
#define CAREFUL_CODE 0x60080000
#define CAREFUL_STUBS 0x600a0000
#define CAREFUL_DATA 0x600c0000
#define LANDING_BUCKETS 0x60100000
#define CACHE_DATA 0x60200000
#define CACHE_STUBS 0x64000000
#define CACHE_CODE 0x6c000000
#define SHARED_END 0x7a000000

/* Private to an address space. Only one of its threads runs at a time, so they share it. */
#define AGENT_STATE SHARED_END
#define AGENT_CALLS (AGENT_STATE + 0x400)
#define AGENT_STACK_TOP (AGENT_STATE + 0x2000)
#define ACTIVE_REGIONS AGENT_STACK_TOP
#define QUICK_TABLE (AGENT_STATE + 0x10000)
#define AGENT_EVENTS (AGENT_STATE + 0x50000)
#define SCRATCH_START (AGENT_STATE + 0x100000)

#define QUICK_TABLE_ENTRIES 0x10000
#define AGENT_EVENTS_SIZE 0x80000
#define REGION_LIMIT 0x4000
#define BUCKET_BITS 18
#define BUCKET_MULTIPLIER 0x61c88647

/* What the kernel gives for a call that a signal interrupted. Programs never see these. */
#define RESTART_FIRST (-512)
#define RESTART_WITH_BLOCK (-516)

/* Members of struct agent_state and struct landing. */
#define STATE_BUDGET (AGENT_STATE + 0)
#define STATE_MUST_STOP (AGENT_STATE + 4)
#define STATE_EXIT (AGENT_STATE + 64)
#define STATE_RESUME (AGENT_STATE + 72)
#define STATE_SPILLS (AGENT_STATE + 80)
#define STATE_REGISTERS (AGENT_STATE + 208)
#define STATE_PC (STATE_REGISTERS + 128)
#define STATE_FLAGS (STATE_REGISTERS + 136)
#define LANDING_NEXT 8
#define LANDING_CODE 12
#define LANDING_REGION 16
