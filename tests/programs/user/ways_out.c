/* Functions in assembly, for the ways in and out that a compiler makes only when it likes. */
#include <stdio.h>

#define BEGIN(name) ".globl " name "\n.type " name ", @function\n" name ":\n.cfi_startproc\n"
#define END(name) ".cfi_endproc\n.size " name ", . - " name "\n"
#define FUNCTION(name, body) __asm__(".text\n" BEGIN(#name) body "\n" END(#name))

#define CONDITIONS(X) \
    X(o) X(no) X(b) X(ae) X(e) X(ne) X(be) X(a) X(s) X(ns) X(p) X(np) X(l) X(ge) X(le) X(g)

typedef long function(long, long);

FUNCTION(one, "mov $1, %eax; ret");
#define X(condition)                                                                      \
    FUNCTION(if_##condition, "cmp %rsi, %rdi; j" #condition " one; xor %eax, %eax; ret"); \
    function if_##condition;
CONDITIONS(X)
#undef X

/* Each goes to its second argument if that is not 0, and otherwise to a label of its own. */
FUNCTION(by_register, "lea 1f(%rip), %rax; test %rsi, %rsi; cmovne %rsi, %rax; jmp *%rax\n"
                      "1: mov $2, %eax; ret");
FUNCTION(by_memory, "lea 1f(%rip), %rax; test %rsi, %rsi; cmovne %rsi, %rax\n"
                    "mov %rax, -8(%rsp); jmp *-8(%rsp); 1: mov $2, %eax; ret");
__asm__(BEGIN("runs_on") "inc %rdi\n" END("runs_on")
            BEGIN("run_into") "mov %rdi, %rax; ret\n" END("run_into"));
FUNCTION(locked, "lock orl $0, -4(%rsp); mov %rdi, %rax; ret");
FUNCTION(vector, "vpor %xmm1, %xmm0, %xmm0; vmovq %xmm0, %rax; mov %rdi, %rax; ret");
FUNCTION(loops_at_once, "endbr64; 1: jmp 2f; 2: dec %rdi; jnz 1b; mov %rdi, %rax; ret");
FUNCTION(own_caller, "mov (%rsp), %rax; sub %rdi, %rax; ret");
FUNCTION(holds_data, "movzbl 1f(%rip), %eax; ret; 1: .byte 0xc3");
FUNCTION(at_once, "ret");

function one, by_register, by_memory, runs_on, locked, vector, loops_at_once, own_caller;
function holds_data, at_once;

int main(void)
{
#define X(condition) if_##condition,
    static function *const conditional[] = { CONDITIONS(X) };
    static const long values[] = { 0, 1, 3, -1, __LONG_MAX__, -__LONG_MAX__ - 1 };
    for (size_t i = 0; i < sizeof(conditional) / sizeof(conditional[0]); i++) {
        long taken = 0;
        for (size_t pair = 0; pair < 36; pair++)
            taken += conditional[i](values[pair / 6], values[pair % 6]);
        printf("%ld ", taken);
    }
    printf("%ld %ld ", by_register(0, 0), by_register(0, (long)one));
    printf("%ld %ld ", by_memory(0, 0), by_memory(0, (long)one));
    printf("%ld %ld %ld ", runs_on(4, 0), locked(6, 0), vector(7, 0));
    printf("%ld %ld %ld\n", loops_at_once(5, 0), own_caller((long)main, 0), holds_data(0, 0));
    at_once(0, 0);
    return 0;
}
