/*
 * call_loop usdt|push|lea|many: times a USDT site, a function that starts with that instruction, or
 * 300 functions once each. Noise only ever adds time, so it reports the quickest of many batches.
 */
#include <math.h>
#include <string.h>

#include "app_probes.h"
#include "base/util.h"
#include "workload.h"

#define BATCHES 100
#define CALLS_IN_BATCH 500L

#define FUNCTION(name, body)                                                            \
    ".globl " name "\n.type " name ", @function\n" name ":\n.cfi_startproc\n" body "\n" \
    ".cfi_endproc\n.size " name ", . - " name "\n"

__asm__(".text\n" FUNCTION("starts_with_push",
                           "push %rbx; .cfi_def_cfa_offset 16; lea 1(%rdi), %rax\n"
                           "pop %rbx; .cfi_def_cfa_offset 8; ret")
            FUNCTION("starts_with_lea", "lea 1(%rdi), %rax; ret"));
__asm__(".macro one_of_many\n" FUNCTION(
    "many_\\@",
    "ret") ".pushsection .data\n.quad many_\\@\n"
           ".popsection\n.endm\n.pushsection .data\n.balign 8\nall_of_many:\n.popsection\n"
           ".rept 300\none_of_many\n.endr\n");

void starts_with_push(long n);
void starts_with_lea(long n);
extern void (*const all_of_many[300])(void);

__attribute__((noinline)) static void passes_site(long n)
{
    APP_GUARDED(n);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    if (strcmp(argv[1], "many") == 0) {
        for (size_t i = 0; i < COUNT_OF(all_of_many); i++)
            all_of_many[i]();
        return 0;
    }
    void (*call)(long) = strcmp(argv[1], "usdt") == 0   ? passes_site
                         : strcmp(argv[1], "push") == 0 ? starts_with_push
                                                        : starts_with_lea;
    pin_to_last_cpu();

    double best_ns = INFINITY;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ns = now_ns();
        for (long n = 0; n < CALLS_IN_BATCH; n++)
            call(n);
        double elapsed_ns = now_ns() - start_ns;
        best_ns = MIN(best_ns, elapsed_ns);
    }
    report(BATCHES * CALLS_IN_BATCH, best_ns / CALLS_IN_BATCH);
    return 0;
}
