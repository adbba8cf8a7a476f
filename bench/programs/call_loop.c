/*
 * call_loop usdt|push|lea|many: times a USDT site, a function that starts with that instruction, or
 * 300 functions once each. Noise only ever adds time, so it reports the quickest of many batches.
 *
 * call_loop push THREADS: each thread has a CPU of its own. The quickest batch could be one that
 * ran alone, so this reports the median batch of the slowest thread.
 */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "app_probes.h"
#include "base/util.h"
#include "workload.h"

#define BATCHES 100
#define CALLS_IN_BATCH 500L
#define THREAD_BATCHES 2000
#define MOST_THREADS 16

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

struct caller {
    pthread_t thread;
    int number;
    double batches_ns[THREAD_BATCHES];
};

static pthread_barrier_t starting_line;

static double time_batch(void (*call)(long))
{
    double start_ns = now_ns();
    for (long n = 0; n < CALLS_IN_BATCH; n++)
        call(n);
    return now_ns() - start_ns;
}

static void *call_in_batches(void *context)
{
    struct caller *caller = context;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    pin_to_nth_cpu(&allowed, CPU_COUNT(&allowed) - 1 - caller->number % CPU_COUNT(&allowed));
    pthread_barrier_wait(&starting_line);
    for (int batch = 0; batch < THREAD_BATCHES; batch++)
        caller->batches_ns[batch] = time_batch(starts_with_push);
    return NULL;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static int call_together(long count)
{
    static struct caller callers[MOST_THREADS];
    if (count < 1 || count > MOST_THREADS)
        return 2;
    pthread_barrier_init(&starting_line, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        callers[i].number = i;
        pthread_create(&callers[i].thread, NULL, call_in_batches, &callers[i]);
    }
    double worst_ns = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(callers[i].thread, NULL);
        qsort(callers[i].batches_ns, THREAD_BATCHES, sizeof(double), by_value);
        worst_ns = MAX(worst_ns, callers[i].batches_ns[THREAD_BATCHES / 2]);
    }
    report(count * THREAD_BATCHES * CALLS_IN_BATCH, worst_ns / CALLS_IN_BATCH);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return call_together(strtol(argv[2], NULL, 10));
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
        double elapsed_ns = time_batch(call);
        best_ns = MIN(best_ns, elapsed_ns);
    }
    report(BATCHES * CALLS_IN_BATCH, best_ns / CALLS_IN_BATCH);
    return 0;
}
