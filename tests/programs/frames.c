/*
 * frames SCENE...: calls getpriority() from stacks of known shapes. It is built as Debian's
 * programs are, optimised and without frame pointers. A scene may take the arguments after it.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <ucontext.h>

#include "scenario.h"

#define PAGE 4096
#define MANY_REGIONS 200
#define ALTERNATE_STACK_SIZE 65536

/* Each keeps a frame and its name, which inlining, cloning or a tail call would take away. */
#ifdef __clang__
#define FRAME static __attribute__((noinline))
#else
#define FRAME static __attribute__((noipa))
#endif
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static char **arguments;
static volatile size_t varying_size = 100;
long frames_variable;

FRAME void tip(void)
{
    KEEP(getpriority(PRIO_PROCESS, 0));
}

/* gcc keeps the CFA of such a function in its frame, and describes that with an expression. */
FRAME void realigned(int a, int b, int c, int d, int e, int f, int on_stack)
{
    _Alignas(64) char aligned[64];
    KEEP(aligned);
    KEEP(alloca(varying_size));
    tip();
    KEEP(a + b + c + d + e + f + on_stack);
}

FRAME void large(void)
{
    char mostly_untouched[10 * PAGE];
    realigned(1, 2, 3, 4, 5, 6, 7);
    KEEP(mostly_untouched);
}

FRAME void shapes(void)
{
    KEEP(alloca(varying_size));
    large();
    KEEP(0);
}

FRAME int compare(const void *a, const void *b)
{
    tip();
    return *(const char *)a - *(const char *)b;
}

FRAME void callback(void)
{
    char letters[] = { 'b', 'a' };
    qsort(letters, sizeof(letters), 1, compare);
    KEEP(letters);
}

FRAME void *in_thread(void *unused)
{
    tip();
    return unused;
}

FRAME void thread(void)
{
    pthread_t id;
    MUST(pthread_create(&id, NULL, in_thread, NULL) == 0 && pthread_join(id, NULL) == 0);
}

FRAME void handler(int number)
{
    if (number == SIGUSR2)
        MUST(raise(SIGUSR1) == 0);
    else
        tip();
    KEEP(0);
}

static void catch_signals(int flags)
{
    struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
    MUST(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR2, &action, NULL) == 0);
}

FRAME void signals(void)
{
    catch_signals(0);
    MUST(raise(SIGUSR2) == 0);
}

FRAME void other_stack(void)
{
    static char memory[ALTERNATE_STACK_SIZE];
    MUST(sigaltstack(&(stack_t){ memory, 0, sizeof(memory) }, NULL) == 0);
    catch_signals(SA_ONSTACK);
    MUST(raise(SIGUSR1) == 0);
}

FRAME void coroutine(void)
{
    static char memory[ALTERNATE_STACK_SIZE];
    static ucontext_t inner, outer;
    MUST(getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){ memory, 0, sizeof(memory) };
    inner.uc_link = &outer;
    makecontext(&inner, tip, 0);
    MUST(swapcontext(&outer, &inner) == 0);
}

FRAME _Noreturn void leave(void)
{
    tip();
    _exit(0);
}

/* Its return address is the first byte after it. */
FRAME void last_call(void)
{
    leave();
}

FRAME void recurse(long depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        tip();
    KEEP(0);
}

FRAME void deep(void)
{
    recurse(strtol(*arguments++, NULL, 10));
    KEEP(0);
}

FRAME void child(void)
{
    pid_t pid = fork();
    tip();
    if (pid == 0)
        _exit(0);
    MUST(waitpid(pid, NULL, 0) == pid);
}

FRAME void execute(void)
{
    MUST(execv(arguments[0], arguments) == 0);
}

/* Prints where the library's `enter` lay. */
FRAME void plugin(void)
{
    void *library = dlopen(*arguments++, RTLD_NOW);
    MUST(library != NULL);
    void (*enter)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, "enter");
    MUST(dprintf(STDERR_FILENO, "enter at %p\n", (void *)enter) > 0);
    enter(tip);
    if (*arguments && strcmp(*arguments, "again") == 0 && arguments++ && getchar() != EOF)
        enter(tip);
    dlclose(library);
}

/* Writes its name only afterwards, as some virtual machines do. */
FRAME void jit(void)
{
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(page != MAP_FAILED);
    memcpy(page, code, sizeof(code));
    MUST(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(void (*)(void)))page)(tip);

    char path[64];
    MUST(snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid()) > 0);
    FILE *map = fopen(path, "w");
    MUST(map &&
         fprintf(map, "%lx 8 stale\n%lx 8 made at run time\r\n", (long)page, (long)page) > 0);
    MUST(fclose(map) == 0);
}

/* They lie below the libraries and above the program, and no two can be joined. */
FRAME void regions(void)
{
    for (int i = 0; i < MANY_REGIONS; i++) {
        void *memory = mmap(NULL, 16UL * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MUST(memory != MAP_FAILED && mprotect(memory, PAGE, PROT_READ | PROT_EXEC) == 0);
    }
}

void frames_undescribed(void (*function)(void));
__asm__(".text\n"
        ".type frames_undescribed, @function\n"
        "frames_undescribed:\n"
        "    push %rbp\n"
        "    mov $1, %ebp\n"
        "    call *%rdi\n"
        "    pop %rbp\n"
        "    pop %rax\n"
        "    jmp *%rax\n"
        ".size frames_undescribed, . - frames_undescribed\n");

/* It has no table either, but the way to its `ret` shows its frame. */
void frames_assembly(void (*function)(void));
__asm__(".text\n"
        ".type frames_assembly, @function\n"
        "frames_assembly:\n"
        "    push %r12\n"
        "    push %rbp\n"
        "    push %rbx\n"
        "    sub $256, %rsp\n"
        "    lea -16(%rsp), %rsp\n"
        "    mov $1, %ebp\n"
        "    jmp 2f\n"
        "1:  add $272, %rsp\n"
        "    pop %rbx\n"
        "    pop %rbp\n"
        "    pop %r12\n"
        "    ret\n"
        "2:  call *%rdi\n"
        "    jmp 1b\n"
        ".size frames_assembly, . - frames_assembly\n");

/* Its own frame can be left only through the rbp that the assembly saved. */
FRAME void assembly(void)
{
    KEEP(alloca(varying_size));
    frames_assembly(tip);
    KEEP(0);
}

FRAME void broken(void)
{
    frames_undescribed(tip);
    KEEP(0);
}

/* For a debugger to step through: a lazy PLT entry, the vDSO, and a signal's delivery. */
FRAME void tour(void)
{
    struct timespec now;
    clock_getres(CLOCK_MONOTONIC, &now);
    shapes();
    MUST(raise(SIGUSR1) == 0);
}

FRAME void steps(void)
{
    catch_signals(0);
    shapes();
    MUST(raise(0) == 0);
    tour();
    KEEP(0);
}

FRAME void clock_forever(void)
{
    for (struct timespec now;;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void variable(void)
{
    KEEP(syscall(SYS_getpriority, PRIO_PROCESS, 0, &frames_variable));
}

/* Says so, and goes on after a byte of input. */
FRAME void pause_here(void)
{
    MUST(dprintf(STDOUT_FILENO, "paused\n") > 0);
    KEEP(getchar());
}

FRAME void *outlive(void *first)
{
    MUST(pthread_join(*(pthread_t *)first, NULL) == 0);
    pause_here();
    tip();
    return NULL;
}

/* The first thread exits, and another pauses. */
FRAME void headless(void)
{
    static pthread_t first, second;
    first = pthread_self();
    MUST(pthread_create(&second, NULL, outlive, &first) == 0);
    pthread_exit(NULL);
}

#define SCENE(name) \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = { SCENE(shapes),      SCENE(callback),      SCENE(thread),   SCENE(signals),
                   SCENE(other_stack), SCENE(last_call),     SCENE(deep),     SCENE(child),
                   SCENE(execute),     SCENE(plugin),        SCENE(jit),      SCENE(regions),
                   SCENE(broken),      SCENE(clock_forever), SCENE(variable), SCENE(steps),
                   SCENE(pause_here),  SCENE(coroutine),     SCENE(headless), SCENE(assembly) };
    for (arguments = argv + 1; arguments < argv + argc;) {
        size_t i = 0;
        while (strcmp(scenes[i].name, *arguments) != 0)
            MUST(++i < sizeof(scenes) / sizeof(scenes[0]));
        arguments++;
        scenes[i].play();
    }
    return 0;
}
