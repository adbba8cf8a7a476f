/* Scenes to debug. Tests find lines by the comments that are one word in capitals. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

#include "../recorded/scenes.h"

long counter, other, spare[8];
char buffer[64];
void *chain = &chain;
__thread int local = 7;
long *shared;
static int ends[2];

long add(long amount);
long count_up(void);
void done(void);

long add(long amount)
{
    counter += amount; /* ADD */
    return counter;    /* ADDED */
}

long count_up(void)
{
    ++*shared;
    return printf("counted %ld\n", ++counter) + fflush(stdout);
}

void done(void)
{
    show("counter", (uint64_t)counter);
}

static void calls(void)
{
    add(1);          /* FIRST */
    other = add(20); /* SECOND */
    add(300);        /* THIRD */
    done();
}

static void loop(void)
{
    for (long i = 0, count = *argument ? strtol(argument, NULL, 10) : 1000; i < count; i++) {
        add(i);
        if (i == 123)
            other = -1; /* RARE */
    }
    done();
}

static void accesses(void)
{
    for (int i = 0; i < 8; i++)
        spare[i] = i + 1; /* FILL */
    other = spare[3];     /* READ */
    spare[3] = 4;         /* SAME */
    void *link = &chain;
    __asm__ volatile("mov (%0), %0" : "+r"(link) : : "memory"); /* CHASE */
    MUST(pipe(ends) == 0 && write(ends[1], "0123456789abcdefghijklmnopqrstuv", 32) == 32);
    MUST(read(ends[0], buffer, sizeof(buffer)) == 32);                         /* PIPE */
    MUST(syscall(SYS_getrandom, buffer, sizeof(buffer), 0) == sizeof(buffer)); /* RANDOM */
    done();
}

static void *worker(void *amount)
{
    char byte;
    local = (int)(long)amount;
    MUST(read(ends[0], &byte, 1) == 1); /* WAIT */
    add((long)amount);
    return NULL;
}

static void threads(void)
{
    MUST(pipe(ends) == 0);
    pthread_t one = start(worker, (void *)100), two = start(worker, (void *)2000);
    usleep(50000);
    errno = EDOM;
    other = 1; /* WAITING */
    MUST(write(ends[1], "ab", 2) == 2);
    join(one);
    join(two);
    done();
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    other += number; /* HANDLER */
}

static void signals(void)
{
    handle(SIGUSR1, on_signal, 0);
    handle(SIGALRM, on_signal, 0);
    MUST(raise(SIGUSR1) == 0); /* RAISE */
    MUST(raise(SIGALRM) == 0);
    done();
    *(volatile int *)8 = 1; /* CRASH */
}

static void library(void)
{
    void *plugin = dlopen(argument, RTLD_NOW);
    MUST(plugin != NULL);
    int (*work)(int) = (int (*)(int))dlsym(plugin, "plugin_work");
    counter = work(2);
    MUST(dlclose(plugin) == 0);
    done();
}

static void vectors(void)
{
    static const double values[] = { 1.5, 2.5, 3.5, 4.5 };
    __asm__ volatile("fld1; fldpi; movupd %0, %%xmm7" : : "m"(values) : "xmm7");
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vmovupd %0, %%ymm9" : : "m"(values) : "xmm9");
    __asm__ volatile("faddp; fstp %%st; pxor %%xmm7, %%xmm7" : : : "xmm7"); /* LOADED */
    done();
}

static void image(void)
{
    add(getppid() > 0); /* IMAGE */
    done();
}

static void family(void)
{
    shared = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
    *shared = 5;
    pid_t child = fork(); /* FORK */
    if (!child) {
        *shared = 6 + (getppid() < 0); /* CHILD */
        execl("/proc/self/exe", "subjects", "image", NULL);
    }
    MUST(status_of(child) == 0);
    other = *shared; /* REAPED */
    done();
}

static void becomes(void)
{
    add(9);
    execl(argument, argument, "ann", "bob", NULL);
}

/* Most kinds of thing that a checkpoint must bring back, in few instructions. */
static void *churn(void *unused)
{
    for (int i = 0; i < 3; i++) {
        *shared += add(i);
        memset(buffer, (int)now_ns(), sizeof(buffer));
        sched_yield();
    }
    return unused;
}

static void medley(void)
{
    shared = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
    handle(SIGUSR1, on_signal, 0);
    churn(NULL);
    pthread_t thread = *argument ? start(churn, NULL) : 0;
    if (*argument && !fork())
        _exit(churn(NULL) != NULL);
    long double ratio = 1; /* BEGIN */
    for (int i = 0; i < 3; i++) {
        char *to = buffer;
        size_t count = 5;
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(i) : "memory");
        ratio = ratio * 3 / 7;
        *shared += add((long)(now_ns() & 7));
        if (*argument)
            MUST(raise(SIGUSR1) == 0);
        sched_yield();
    }
    if (*argument)
        join(thread);
    done();
}

/* Rewrites the same megabytes again and again, so that no two checkpoints share them. */
static void rewrites(void)
{
    size_t size = 8 << 20;
    long *words = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    for (long round = 0; round < 40; round++) {
        for (size_t i = 0; i < size / sizeof(long); i++)
            words[i] = round;
        add(words[round]);
    }
    done();
}

/* Each way of remapping, on memory that was in three parts while checkpoints were taken. */
static void remaps(void)
{
    static const struct {
        size_t pages;
        bool moves;
    } ways[] = { { 6, false }, { 6, true }, { 4, true }, { 3, true } };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        char *old = map(16 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
        MUST(munmap(old + 4 * PAGE, 12 * PAGE) == 0);
        for (size_t page = 0; page < 4; page++)
            old[page * PAGE] = (char)(page + 1);
        MUST(mprotect(old + PAGE, PAGE, PROT_READ) == 0);
        for (volatile long spin = 0; spin < 3000000; spin++)
            continue;
        MUST(mprotect(old + PAGE, PAGE, PROT_READ | PROT_WRITE) == 0); /* MERGE */
        char *new = mremap(old, 4 * PAGE, ways[i].pages * PAGE,
                           ways[i].moves ? MREMAP_MAYMOVE | MREMAP_FIXED : 0, old + 8 * PAGE);
        MUST(new != MAP_FAILED);
        for (size_t page = 0; page < ways[i].pages; page++)
            counter = counter * 5 + new[page * PAGE];
    }
    done();
}

/* A long fill is given huge pages, which splits its mapping. */
static void fills(void)
{
    size_t size = 40 << 20, count = size - 2 * PAGE;
    char *old = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1), *to = old + PAGE;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(7) : "memory");
    char *new = mremap(old, size, 2 * size, MREMAP_MAYMOVE);
    MUST(new != MAP_FAILED);
    counter = new[0] + new[PAGE] + new[size / 2] + new[size - PAGE - 1] + new[2 * size - 1];
    done();
}

MAIN(SCENE(calls), SCENE(loop), SCENE(accesses), SCENE(threads), SCENE(signals), SCENE(library),
     SCENE(vectors), SCENE(image), SCENE(family), SCENE(becomes), SCENE(medley), SCENE(rewrites),
     SCENE(remaps), SCENE(fills))
