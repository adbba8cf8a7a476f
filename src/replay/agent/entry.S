/* The ways into and out of the agent, each at the address that addresses.h gives it. */
#include <asm/unistd.h>

#include "replay/agent/addresses.h"

#define AT(address) .org (address) - AGENT_CODE, 0xcc
#define SPILL(number) STATE_SPILLS + 8 * number
#define PRIVATE_FIXED_ANONYMOUS 0x104022 /* MAP_FIXED_NOREPLACE and MAP_NORESERVE too */

.macro each_register action
    .set slot, STATE_REGISTERS
    .irp name, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        .ifnc \name, rsp
            \action %\name
        .endif
        .set slot, slot + 8
    .endr
.endm
.macro save register
    mov \register, slot
.endm
.macro restore register
    mov slot, \register
.endm

.macro restore_lookup_registers
    add $127, %al
    sahf
    mov SPILL(0), %rax
    mov SPILL(2), %rdx
.endm

    .section .text.entry, "ax"
    .globl agent_boot

/* Maps the private part of the reserved range. Stops with its address, or an error, in rbx. */
AT(AGENT_BOOT)
agent_boot:
    mov $__NR_mmap, %eax
    mov $AGENT_STATE, %edi
    mov $RESERVED_END - AGENT_STATE, %esi
    mov $3, %edx
    mov $PRIVATE_FIXED_ANONYMOUS, %r10d
    mov $-1, %r8
    xor %r9d, %r9d
    mov $1f, %ebx
    jmp untraced
1:  mov %rax, %rbx
    cmp %rax, %rdi
    jne trap
    mov $QUICK_TABLE, %edi
    mov $QUICK_TABLE_ENTRIES, %ecx
    mov $AGENT_LOOKUP, %eax
    rep stosl
    jmp trap

/* The quick table has failed an indirect branch to r11. The program's r11 and rcx are spilled. */
AT(AGENT_LOOKUP)
    mov %rax, SPILL(0)
    mov %rdx, SPILL(2)
    lahf
    seto %al
    imul $BUCKET_MULTIPLIER, %r11d, %ecx
    shr $32 - BUCKET_BITS, %ecx
    mov LANDING_BUCKETS(, %rcx, 4), %ecx
1:  jrcxz 3f
    cmp (%rcx), %r11
    jne 2f
    mov LANDING_REGION(%rcx), %edx
    cmpb $0, ACTIVE_REGIONS(%rdx)
    je 2f
    mov LANDING_CODE(%rcx), %ecx
    movzwl %r11w, %edx
    mov %ecx, QUICK_TABLE(, %rdx, 4)
    restore_lookup_registers
    jmp *%rcx
2:  mov LANDING_NEXT(%rcx), %ecx
    jmp 1b
3:  restore_lookup_registers
    mov %r11, STATE_PC
    mov SPILL(1), %rcx
    mov SPILL(11), %r11
    movl $0, STATE_EXIT
    jmp enter

/* Every register is the program's, and STATE_EXIT says why we are here. */
AT(AGENT_ENTER)
enter:
    mov %rsp, STATE_REGISTERS + 8 * 4
    mov $AGENT_STACK_TOP, %esp
    pushfq
    popq STATE_FLAGS
    each_register save
    cld
    call agent_serve
    test %al, %al
    jz trap
    cmpb $0, STATE_MUST_STOP
    jne trap
    pushq STATE_FLAGS
    popfq
    each_register restore
    mov STATE_REGISTERS + 8 * 4, %rsp
    jmp *STATE_RESUME

AT(AGENT_BATCH)
    mov $AGENT_STACK_TOP, %esp
    call agent_run_batch
    jmp trap

/* Our seccomp filter turns this call into a stop. Unlike int3, that leaves signals alone. */
AT(AGENT_TRAP)
trap:
    mov $__NR_getpid, %eax
    syscall
    ud2

/* int64_t NAME(uint64_t number, const uint64_t args[6]) */
.macro caller name, way
    .globl \name
\name:
    push %rbx
    mov %rdi, %rax
    mov 0(%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 40(%rsi), %r9
    mov 8(%rsi), %rsi
    mov $called, %ebx
    jmp \way
.endm
    caller agent_syscall, untraced
    caller agent_syscall_unless_stopped, unless_stopped
refused:
    mov $RESTART_FIRST, %rax
called:
    pop %rbx
    ret

AT(AGENT_UNLESS_STOPPED)
unless_stopped:
    cmpb $0, STATE_MUST_STOP
    jne refused
AT(AGENT_UNTRACED - 2)
untraced:
    syscall
    jmp *%rbx

AT(AGENT_C_CODE)

    .section .note.GNU-stack, "", @progbits
