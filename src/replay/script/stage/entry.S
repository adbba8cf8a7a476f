/* The start of the stage's image: the ways into it, each at the address that addresses.h gives. */
#include "replay/script/stage/addresses.h"
#include "runtime/native_helpers.h"

#define AT(address) .org (address) - STAGE_CODE, 0xcc

    .section .stage, "ax"
    .globl stage_image, stage_call, stage_copy, stage_trap
stage_image:
    .quad stage_call, stage_fire, stage_fire_rows, stage_observe, helpers

AT(STAGE_HOOK)
    .set at, STAGE_HOOK_FIRING
    .irp name, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
    .ifnc \name, rax
    mov %\name, at
    .endif
    .set at, at + 8
    .endr
    pushfq
    mov (%rsp), %rcx
    mov %rcx, HOOK_FLAGS
    mov %eax, %edi
    call stage_hook

    /* popfq is slow, and only the arithmetic flags have changed. This sum overflows if OF was set. */
    pop %rax
    xchg %al, %ah
    and $8, %al
    add $0x78, %al
    sahf
    .set at, STAGE_HOOK_FIRING + 48
    .irp name, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
    mov at, %\name
    .set at, at + 8
    .endr
    ret

/* bool stage_copy(void *to, uint64_t from, uint64_t size) */
AT(STAGE_COPY)
stage_copy:
    xor %ecx, %ecx
1:  lea 8(%rcx), %r8
    cmp %rdx, %r8
    ja 2f
    mov (%rsi, %rcx), %rax
    mov %rax, (%rdi, %rcx)
    mov %r8, %rcx
    jmp 1b
2:  cmp %rdx, %rcx
    jae 3f
    movzbl (%rsi, %rcx), %eax
    mov %al, (%rdi, %rcx)
    inc %rcx
    jmp 2b
3:  mov $1, %eax
    ret
AT(STAGE_COPY_FAILED)
    xor %eax, %eax
    ret

AT(STAGE_ASKED - 1)
stage_trap:
    int3
    ret

stage_call:
    push %rbp
    mov %rsp, %rbp
    mov $STAGE_STACK_TOP, %esp
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    call *%rax
    leave
    ret

    .balign 8
helpers:
#define X(name, number) .org helpers + 8 * number; .quad native_##name;
    NATIVE_HELPERS(X)
    .org helpers + 8 * NATIVE_HELPER_LIMIT

    .section .note.GNU-stack, "", @progbits
