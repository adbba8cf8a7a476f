/* The address space, mapped files, and code that is made at run time. */
#include <fcntl.h>
#include <setjmp.h>
#include <sys/shm.h>

#include "scenes.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define RESERVED ((void *)0x60000000)

static void anonymous(void)
{
    uint64_t *words = map(4 * PAGE, READ_WRITE, MAP_PRIVATE, -1), mark = now_ns();
    words[0] = words[PAGE / 8] = mark;
    words = mremap(words, 4 * PAGE, 4000 * PAGE, MREMAP_MAYMOVE);
    MUST(words != MAP_FAILED && words[0] == mark && words[3999 * PAGE / 8] == 0);
    MUST(madvise(words, PAGE, MADV_DONTNEED) == 0 && words[0] == 0);
    MUST(madvise(words + PAGE / 8, PAGE, MADV_WIPEONFORK) == 0);
    pid_t child = fork();
    if (!child)
        _exit(words[PAGE / 8] != 0);
    MUST(status_of(child) == 0 && words[PAGE / 8] == mark);
    MUST(madvise(words + PAGE / 8, PAGE, MADV_FREE) == 0);
    show("freed", words[PAGE / 8]);
    char *heap = sbrk(3 * PAGE);
    heap[2 * PAGE] = 1;
    MUST(brk(heap) == 0 && sbrk(3 * PAGE) == heap && heap[2 * PAGE] == 0);
    show("mark", mark);
}

static int make_file(long size)
{
    int fd = open("mapped", O_RDWR | O_CREAT | O_TRUNC, 0600);
    MUST(ftruncate(fd, size) == 0);
    return fd;
}

static void mapped_file(void)
{
    int fd = make_file(100 * PAGE);
    volatile uint64_t *shared = map(100 * PAGE, READ_WRITE, MAP_SHARED, fd);
    volatile uint64_t *view = map(PAGE, PROT_READ, MAP_SHARED, fd);
    volatile uint64_t *own = map(PAGE, READ_WRITE, MAP_PRIVATE, fd);
    uint64_t mark = now_ns(), word = 0;
    MUST(pwrite(fd, &mark, sizeof(mark), 0) == sizeof(mark) && *shared == mark && *own == mark);
    *own = 1;
    shared[1] = shared[99 * PAGE / 8] = mark + 1;
    MUST(view[0] == mark && view[1] == mark + 1);
    MUST(pread(fd, &word, sizeof(word), 99 * PAGE) == sizeof(word) && word == mark + 1);
    MUST(ftruncate(fd, 8) == 0 && ftruncate(fd, PAGE) == 0 && view[1] == 0);
    show("mark", *view);
}

static void private_pages_cut_off(void)
{
    int fd = make_file(2 * PAGE);
    volatile char *own = map(2 * PAGE, READ_WRITE, MAP_PRIVATE, fd);
    own[0] = own[PAGE] = 1;
    MUST(madvise((void *)own, PAGE, MADV_FREE) == -1 && errno == EINVAL);
    pid_t child = fork();
    if (!child)
        _exit(ftruncate(fd, 1) || ftruncate(fd, 2 * PAGE) || own[PAGE]);
    MUST(status_of(child) == 0 && own[0] == 1 && own[PAGE] == 0);
    show("now", now_ns());
}

static void advice_that_fails_halfway(void)
{
    char *bytes = map(3 * PAGE, READ_WRITE, MAP_PRIVATE, -1);
    bytes[0] = bytes[PAGE] = bytes[2 * PAGE] = 1;
    MUST(mlock(bytes + PAGE, PAGE) == 0 && madvise(bytes, 3 * PAGE, MADV_DONTNEED) == -1);
    MUST(!bytes[0] && bytes[PAGE] && bytes[2 * PAGE]);
    show("now", now_ns());
}

static sigjmp_buf escape;

static void leave(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    siglongjmp(escape, number);
}

static void past_end_of_file(void)
{
    volatile char *bytes = map(2 * PAGE, PROT_READ, MAP_SHARED, make_file(10));
    handle(SIGBUS, leave, 0);
    if (!sigsetjmp(escape, 1))
        _exit(1 + bytes[PAGE]);
    show("now", now_ns());
}

/* mov eax, VALUE; ret */
static void write_function(uint8_t *code, uint32_t value)
{
    code[0] = 0xb8;
    memcpy(code + 1, &value, sizeof(value));
    code[5] = 0xc3;
    __asm__ volatile("" : : : "memory");
}

static uint32_t call(const uint8_t *code)
{
    return ((uint32_t(*)(void))code)();
}

static void rewrite(uint8_t *writable, uint8_t *runnable, bool flips)
{
    for (int i = 0; i < 20; i++) {
        uint32_t value = (uint32_t)now_ns();
        MUST(!flips || mprotect(writable, PAGE, READ_WRITE) == 0);
        write_function(writable, value);
        MUST(!flips || mprotect(writable, PAGE, PROT_READ | PROT_EXEC) == 0);
        MUST(call(runnable) == value);
    }
    show("value", call(runnable));
}

static void changing_code(void)
{
    uint8_t *code = map(PAGE, READ_WRITE | PROT_EXEC, MAP_PRIVATE, -1);
    rewrite(code, code, false);
    rewrite(code, code, true);
    int fd = memfd_create("code", 0);
    MUST(ftruncate(fd, PAGE) == 0);
    rewrite(map(PAGE, READ_WRITE, MAP_SHARED, fd), map(PAGE, PROT_EXEC, MAP_SHARED, fd), false);
}

static void code_that_changes_itself(void)
{
    /* inc byte [rip + 1]; mov eax, 0; ret */
    static const uint8_t counter[] = { 0xfe, 0x05, 1, 0, 0, 0, 0xb8, 0, 0, 0, 0, 0xc3 };
    uint8_t *code = map(PAGE, READ_WRITE | PROT_EXEC, MAP_PRIVATE, -1);
    memcpy(code, counter, sizeof(counter));
    for (uint32_t i = 1; i < 20; i++)
        MUST(call(code) == i);
    show("now", now_ns());
}

static void *patch_soon(void *code)
{
    usleep(1000);
    ((volatile uint8_t *)code)[3] = 0;
    return NULL;
}

static void code_patched_by_thread(void)
{
    /* 1: inc eax; jmp 1b; ret */
    static const uint8_t loop[] = { 0xff, 0xc0, 0xeb, 0xfc, 0xc3 };
    uint8_t *code = map(PAGE, READ_WRITE | PROT_EXEC, MAP_PRIVATE, -1);
    memcpy(code, loop, sizeof(loop));
    pthread_t thread = start(patch_soon, code);
    show("spins", call(code));
    join(thread);
}

static __attribute__((noinline, aligned(16))) uint32_t constant(void)
{
    uint32_t value;
    __asm__ volatile("mov $1, %0; nop; nop" : "=a"(value));
    return value;
}

static void patched_text(void)
{
    uint8_t *volatile code = (uint8_t *)constant;
    void *page = (void *)((uint64_t)code & -(uint64_t)PAGE);
    MUST(call(code) == 1 && mprotect(page, PAGE, READ_WRITE | PROT_EXEC) == 0);
    write_function(code, 2);
    MUST(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0 && call(code) == 2);
    show("now", now_ns());
}

/* Prints the file's first word each time that input comes. */
static void watch(int protection)
{
    volatile uint64_t *word = map(PAGE, protection, MAP_SHARED, open(argument, O_RDWR));
    for (int i = 0; i < 3; i++) {
        show("word", *word);
        await_input();
    }
}

static void watch_read_only(void)
{
    watch(PROT_READ);
}

static void watch_writable(void)
{
    watch(READ_WRITE);
}

static void poll_read_only(void)
{
    volatile uint64_t *word = map(PAGE, PROT_READ, MAP_SHARED, open(argument, O_RDONLY));
    uint64_t spins = 0;
    for (show("word", *word); !*word;)
        spins++;
    show("spins", spins);
}

static void watch_segment(void)
{
    int segment = shmget(IPC_PRIVATE, PAGE, 0600);
    volatile uint64_t *word = shmat(segment, NULL, 0);
    MUST(shmctl(segment, IPC_RMID, NULL) == 0);
    show("segment", (uint64_t)segment);
    await_input();
    show("word", *word);
}

static void visit_segment(void)
{
    *(char *)shmat((int)strtol(argument, NULL, 16), NULL, 0) = 'x';
}

static void write_and_exit(void)
{
    *(char *)map(PAGE, READ_WRITE, MAP_SHARED, open(argument, O_RDWR)) = 'x';
}

static void map_reserved_range(void)
{
    show("at", (uint64_t)mmap(RESERVED, PAGE, 0, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

MAIN(SCENE(anonymous), SCENE(mapped_file), SCENE(past_end_of_file), SCENE(changing_code),
     SCENE(code_that_changes_itself), SCENE(code_patched_by_thread), SCENE(patched_text),
     SCENE(private_pages_cut_off), SCENE(advice_that_fails_halfway), HELPED_SCENE(watch_read_only),
     HELPED_SCENE(watch_writable), HELPED_SCENE(poll_read_only), HELPED_SCENE(write_and_exit),
     HELPED_SCENE(watch_segment), HELPED_SCENE(visit_segment), HELPED_SCENE(map_reserved_range))
