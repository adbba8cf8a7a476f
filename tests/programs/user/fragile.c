/*
 * fragile SCENE: a program that would notice a careless guest. Each scene checks its own results,
 * and prints how often it called work().
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app_probes.h"
#include "base/util.h"

#define BUSY_THREADS 16
#define PAGE 4096
#define ARITHMETIC_AND_DIRECTION 0xcd5

#define CHECK(condition) ((condition) ? (void)0 : give_up(#condition))

struct machine {
    uint64_t registers[15], flags, red_zone[15], vectors[32];
};

long work(long n, const char *text);
long load_late(const long *place);
void pass_through(const struct machine *before, struct machine *after);

static atomic_long calls;
static atomic_bool is_over;
static long *locked_page;

/* The load is the second instruction, so a thread that faults there is inside any patch. */
__asm__(".text\n.globl load_late\n.type load_late, @function\nload_late:\n.cfi_startproc\n"
        "nop; mov (%rdi), %rax; inc %rax; ret\n.cfi_endproc\n.size load_late, . - load_late\n");

/* `midway` is a function only by name: control runs into it with everything in use. */
__asm__(".macro each_register action\n.set at, 0\n"
        ".irp name, rax, rbx, rcx, rdx, rsi, rbp, r8, r9, r10, r11, r12, r13, r14, r15, rdi\n"
        "\\action \\name\n.set at, at + 8\n.endr\n.endm\n"
        ".macro fetch name\nmov at(%rdi), %\\name\n.endm\n"
        ".macro keep name\nmov %\\name, at(%rdi)\n.endm\n"
        ".globl pass_through\n.type pass_through, @function\npass_through:\n"
        ".irp name, rbx, rbp, r12, r13, r14, r15, rsi\npush %\\name\n.endr\n"
        "pushq 120(%rdi); popfq\n"
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14\n"
        "mov 128+8*\\n(%rdi), %rax; mov %rax, -128+8*\\n(%rsp)\n.endr\n"
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\nmovups 248+16*\\n(%rdi), %xmm\\n\n.endr\n"
        "each_register fetch\n.size pass_through, . - pass_through\n"
        ".globl midway\n.type midway, @function\nmidway:\n"
        "xchg %rdi, (%rsp)\neach_register keep\n"
        "mov (%rsp), %rax; mov %rax, 112(%rdi); pushfq; popq 120(%rdi); cld\n"
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14\n"
        "mov -128+8*\\n(%rsp), %rax; mov %rax, 128+8*\\n(%rdi)\n.endr\n"
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\nmovups %xmm\\n, 248+16*\\n(%rdi)\n.endr\n"
        ".irp name, rsi, r15, r14, r13, r12, rbp, rbx\npop %\\name\n.endr\n"
        "ret\n.size midway, . - midway\n");

static _Noreturn void give_up(const char *condition)
{
    (void)fprintf(stderr, "fragile: harmed: %s\n", condition);
    _exit(1);
}

__attribute__((noinline)) long work(long n, const char *text)
{
    __asm__ volatile("" : "+r"(n), "+r"(text));
    APP_STEP_TAKEN((int)n, text);
    return 3 * n + text[0];
}

static void work_once(long n)
{
    errno = EDOM;
    CHECK(work(n, "checked") == 3 * n + 'c');
    CHECK(errno == EDOM);
    calls++;
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return *state ^ *state >> 29;
}

static void say(const char *line)
{
    CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static void wait_for_line(void)
{
    say("waiting\n");
    for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;) {
    }
}

static void registers(void)
{
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        struct machine before, after;
        for (size_t at = 0; at < sizeof(before); at += sizeof(uint64_t))
            memcpy((char *)&before + at, &(uint64_t){ next_random(&seed) }, sizeof(uint64_t));
        before.flags &= ARITHMETIC_AND_DIRECTION;
        errno = EDOM;
        pass_through(&before, &after);
        after.flags &= ARITHMETIC_AND_DIRECTION;
        CHECK(memcmp(&before, &after, sizeof(before)) == 0 && errno == EDOM);
        work_once(round);
    }
}

static void work_in_handler(int signal)
{
    static atomic_int count;
    int saved = errno;
    work_once(signal);
    is_over = ++count >= 300;
    errno = saved;
}

static void signals(void)
{
    CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = work_in_handler }, NULL) == 0);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 300 }, { 0, 300 } }, NULL);
    for (long n = 0; !is_over; n++)
        work_once(n);
    (void)signal(SIGALRM, SIG_IGN);
}

/* Leaves that much of the stack, above the guard page. */
static void *work_near_the_end(void *room)
{
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    work_once(0); /* binds the library's functions, which takes more */
    volatile char *used = alloca((size_t)((char *)&size - (char *)bottom) - *(size_t *)room);
    used[0] = 1;
    work_once(used[0]);
    return NULL;
}

static void small_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN);
    CHECK(pthread_create(&thread, &attributes, work_near_the_end, &(size_t){ 2048 }) == 0);
    pthread_join(thread, NULL);
}

static void *work_until_over(void *unused)
{
    for (long n = 0; !is_over; n++) {
        work_once(n);
        char *block = malloc((size_t)(n % 200) + 1);
        __asm__ volatile("" : : "r"(block) : "memory");
        free(block);
        /* Or the tracer would wait long for a CPU. */
        if (n % 256 == 0)
            sched_yield();
    }
    return unused;
}

static void busy(void)
{
    pthread_t threads[BUSY_THREADS];
    for (size_t i = 0; i < BUSY_THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work_until_over, NULL) == 0);
    wait_for_line();
    is_over = true;
    for (size_t i = 0; i < BUSY_THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *work_briefly(void *unused)
{
    work_once(1);
    return unused;
}

static void brief_threads(void)
{
    for (int i = 0; i < 2000; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, work_briefly, NULL) == 0);
        pthread_join(thread, NULL);
    }
}

static void unlock_on_request(int signal)
{
    (void)signal;
    wait_for_line();
    mprotect(locked_page, PAGE, PROT_READ);
}

static void interrupted(void)
{
    CHECK(sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = unlock_on_request }, NULL) == 0);
    for (int round = 0; round < 2; round++) {
        locked_page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(load_late(locked_page) == 1);
        work_once(round);
    }
}

/* Unlike most, this call fails with EINTR whenever its thread has been stopped. */
static void polls(void)
{
    struct epoll_event event = { EPOLLIN };
    int poll_fd = epoll_create1(0);
    CHECK(epoll_ctl(poll_fd, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
    say("waiting\n");
    CHECK(epoll_wait(poll_fd, &event, 1, -1) == 1);
}

static void reap(pid_t child)
{
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Only the parent's calls count. */
static void children(void)
{
    pid_t child = fork();
    if (!child)
        _exit(work(1, "") != 3);
    reap(child);
    child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (!child)
        _exit(work(1, "") != 3); /* NOLINT(clang-analyzer-unix.Vfork) */
    reap(child);
    CHECK(posix_spawnp(&child, "true", NULL, NULL, (char *[]){ (char[]){ "true" }, NULL },
                       environ) == 0);
    reap(child);
    CHECK(execl("/nonexistent", "nonexistent", (char *)NULL) == -1 && errno == ENOENT);
    work_once(1);
}

static volatile sig_atomic_t forks, is_child;

static void fork_in_handler(int signal)
{
    (void)signal;
    int saved = errno;
    pid_t child = fork();
    is_child = !child;
    if (child)
        reap(child);
    forks++;
    errno = saved;
}

/* Each child goes back to whatever the signal interrupted. */
static void forks_anywhere(void)
{
    CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = fork_in_handler }, NULL) == 0);
    for (int round = 0; round < 20; round++) {
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 0, 500 } }, NULL);
        while (forks == round)
            work_once(round);
        if (is_child)
            _exit(0);
    }
}

static sigjmp_buf way_out;

static void jump_out(int signal)
{
    siglongjmp(way_out, signal);
}

static void *work_now_and_then(void *unused)
{
    for (;; usleep(10000))
        work(1, "");
    return unused;
}

static void jumps_out(void)
{
    static int jumps;
    pthread_t thread;
    wait_for_line();
    CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = jump_out }, NULL) == 0);
    (void)sigsetjmp(way_out, true);
    if (jumps++ < 20) {
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 0, 200 } }, NULL);
        for (;;)
            work(0, "checked");
    }
    CHECK(pthread_create(&thread, NULL, work_now_and_then, NULL) == 0);
    wait_for_line();
}

static void *idle(void *unused)
{
    while (pause()) {
    }
    return unused;
}

static void *start_over(void *unused)
{
    execl("/proc/self/exe", "fragile", "execs", (char *)NULL);
    CHECK(false);
    return unused;
}

/* For ever, and from a thread that is not the first. */
static void execs(void)
{
    pthread_t thread;
    for (int i = 0; i < 20; i++)
        CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
    work_once(1);
    CHECK(pthread_create(&thread, NULL, start_over, NULL) == 0);
    idle(NULL);
}

static void late_work(void)
{
    wait_for_line();
    work_once(1);
}

static void without_counter(void)
{
    CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    work_once(1);
}

static void strict(void)
{
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    work_once(1);
    say("calls 1\n");
    syscall(SYS_exit, 0);
}

static void bare_exec(void)
{
    const char *words[] = { "fragile", "late_work", NULL };
    long number = SYS_execve;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"("/proc/self/exe"), "S"(words), "d"(environ)
                     : "rcx", "r11", "memory");
}

static void sleep_if_held(int signal)
{
    (void)signal;
    char status[PAGE] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    CHECK(read(fd, status, sizeof(status) - 1) > 0 && close(fd) == 0);
    if (!strstr(status, "TracerPid:\t0\n")) {
        wait_for_line();
        _exit(0);
    }
}

/* The tracer has been told of an exec, and then a handler keeps the thread from it. */
static void stalls_at_exec(void)
{
    CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = sleep_if_held }, NULL) == 0);
    for (long delay_us = 0;; delay_us++) {
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 0, 1 + delay_us % 200 } }, NULL);
        execl("/nonexistent", "nonexistent", (char *)NULL);
    }
}

static void confined(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){ COUNT_OF(rules), rules }) == 0);
    late_work();
}

static void shifts_time(void)
{
    CHECK(unshare(CLONE_NEWTIME) == 0);
    execl("/proc/self/exe", "fragile", "late_work", (char *)NULL);
}

static void scribble_on(uint64_t *words, size_t count, uint64_t *seed)
{
    enum {
        PAGE_WORDS = PAGE / sizeof(uint64_t)
    };
    /* What the tracer reads first is at the start of a page that has been written to. */
    for (size_t page = 0; page < count; page += PAGE_WORDS) {
        unsigned char is_resident = 0;
        mincore(words + page, PAGE, &is_resident);
        for (int i = 0; is_resident && i < 8; i++) {
            uint64_t *word = words + page + next_random(seed) % (i % 2 ? PAGE_WORDS : 32);
            uint64_t value = next_random(seed);
            *word = value >> next_random(seed) % 64;
        }
    }
}

/* It prints no count, and never runs a probe again: what it does to itself is its own affair. */
static void scribbles(void)
{
    uint64_t seed = strtoul(getenv("SEED"), NULL, 10); /* NOLINT(*NonNullParamChecker) */
    for (long n = 0; n < 3000; n++)
        work_once(n);
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512] = "", *end;
    while (!strstr(line, " rw-s "))
        CHECK(fgets(line, sizeof(line), maps));
    uint64_t start = strtoul(line, &end, 16), size = strtoul(end + 1, NULL, 16) - start;
    for (int round = 0; round < 20; round++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        scribble_on((uint64_t *)start, size / sizeof(uint64_t), &seed);
        usleep(2000);
    }
    say("scribbled\n");
    _exit(0);
}

static const struct {
    const char *name;
    void (*run)(void);
} scenes[] = {
    { "registers", registers },
    { "signals", signals },
    { "small_stack", small_stack },
    { "busy", busy },
    { "interrupted", interrupted },
    { "brief_threads", brief_threads },
    { "children", children },
    { "confined", confined },
    { "scribbles", scribbles },
    { "polls", polls },
    { "forks_anywhere", forks_anywhere },
    { "execs", execs },
    { "late_work", late_work },
    { "bare_exec", bare_exec },
    { "without_counter", without_counter },
    { "strict", strict },
    { "jumps_out", jumps_out },
    { "shifts_time", shifts_time },
    { "stalls_at_exec", stalls_at_exec },
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < COUNT_OF(scenes); i++) {
        if (strcmp(scenes[i].name, argv[1]) == 0) {
            scenes[i].run();
            printf("calls %ld\n", (long)calls);
            return 0;
        }
    }
    return 2;
}
