/* The start of the resident's image, and the way into it from a trampoline. */
#include "inject/resident/frame.h"

    .section .start, "ax"
    .globl resident_image
    .hidden resident_image
resident_image:
    .long hook - resident_image
    .long resume - resident_image
    .long resident_fire_program - resident_image
helpers:
#define X(name, number) .org helpers + 4 * number; .long native_##name - resident_image;
    NATIVE_HELPERS(X)
    .org helpers + 4 * NATIVE_HELPER_LIMIT

    .balign 64
hook:
    endbr64
    lea -FIRING_SIZE(%rsp), %rsp
    .set at, 0
    .irp name, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
    mov %\name, at(%rsp)
    .set at, at + 8
    .endr
    pushfq
    pop %rax
    mov %rax, FIRING_FLAGS(%rsp)
    mov %rsp, %rdi
    call resident_fire
    cmpl $0, FIRING_SIGNAL(%rsp)
    jne raise
raised:
    /* popfq is slow, and only the arithmetic flags have changed. This sum overflows if OF was set. */
    movzwl FIRING_FLAGS(%rsp), %eax
    xchg %al, %ah
    and $8, %al
    add $0x78, %al
    sahf
    .set at, 48
    .irp name, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
    mov at(%rsp), %\name
    .set at, at + 8
    .endr
    lea FIRING_SIZE(%rsp), %rsp
    ret

raise:
    mov %rsp, %rdi
    call resident_raise
    jmp raised

resume:
    lea 8(%rsp), %rsp
    ret $RED_ZONE

    .section .note.GNU-stack, "", @progbits
