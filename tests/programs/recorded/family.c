/* Threads and processes. */
#include <fcntl.h>
#include <linux/sched.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/shm.h>

#include "scenes.h"

#define SELF "/proc/self/exe"
#define ROUNDS 200000

static volatile uint64_t counter;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uint64_t trail;

static void *add_unlocked(void *total)
{
    double sum = 0; /* stays in a vector register */
    for (int i = 0; i < 5 * ROUNDS; i++) {
        *(volatile uint64_t *)total = *(volatile uint64_t *)total * 3 + (uint64_t)&i;
        sum += 0.5;
    }
    MUST(sum == 2.5 * ROUNDS);
    return NULL;
}

static void racing_threads(void)
{
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start(add_unlocked, (void *)&counter);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join(threads[i]);
    show("counter", counter);
}

static void *answer(void *unused)
{
    while (counter != 1)
        continue;
    counter = 2;
    return unused;
}

static void spinning_threads(void)
{
    uint64_t spins = 0;
    pthread_t thread = start(answer, NULL);
    for (counter = 1; counter != 2;)
        spins++;
    join(thread);
    show("spins", spins);
}

static void *take_turns(void *parity)
{
    for (int i = 0; i < 50; i++) {
        pthread_mutex_lock(&lock);
        while (counter % 2 != (uint64_t)parity)
            pthread_cond_wait(&changed, &lock);
        counter++;
        trail = trail * 31 + now_ns();
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void futexes(void)
{
    pthread_t thread = start(take_turns, (void *)1);
    take_turns(NULL);
    join(thread);
    MUST(counter == 100);
    show("trail", trail);
}

static void *contend(void *unused)
{
    for (int i = 0; i < 20; i++) {
        MUST(pthread_mutex_lock(&lock) == 0);
        usleep(100);
        trail = trail * 31 + (uint64_t)gettid();
        MUST(pthread_mutex_unlock(&lock) == 0);
    }
    return unused;
}

static void priority_inheritance(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&lock, &attributes);
    pthread_t one = start(contend, NULL), other = start(contend, NULL);
    contend(NULL);
    join(one);
    join(other);
    show("trail", trail);
}

static void abandon_mutex(bool by_exec)
{
    pthread_mutex_t *shared = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(shared, &attributes);
    pid_t child = fork();
    if (!child)
        _exit(pthread_mutex_lock(shared) || (by_exec && execl(SELF, "family", "greet", NULL)));
    MUST(status_of(child) == 0 && pthread_mutex_lock(shared) == EOWNERDEAD);
    show("child", (uint64_t)child);
}

static void robust_mutex(void)
{
    abandon_mutex(false);
}

static void robust_mutex_across_exec(void)
{
    abandon_mutex(true);
}

/* Each child forks the next, until their ancestor has had a turn. */
static void chain_of_forks(void)
{
    volatile uint64_t *words = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
    if (!fork()) {
        while (!words[1] && ++words[0] < 300 && !fork())
            continue;
        _exit(0);
    }
    while (!words[0])
        continue;
    words[1] = 1;
    show("forks", words[0]);
}

static void greet(void)
{
    show("pid", (uint64_t)getpid());
}

static _Noreturn void become_greeter(void)
{
    execl(SELF, "family", "greet", NULL);
    _exit(1);
}

static void forks(void)
{
    pid_t child = fork();
    if (!child) {
        counter = 1;
        become_greeter();
    }
    MUST(status_of(child) == 0 && counter == 0);
    MUST(execl("/no/such/program", "none", NULL) == -1);
    become_greeter();
}

static void vforks(void)
{
    char name[] = "family", scene[] = "greet", *argv[] = { name, scene, NULL };
    pid_t child;
    MUST(posix_spawn(&child, "/no/such/program", NULL, NULL, argv, NULL) == ENOENT);
    MUST(posix_spawn(&child, SELF, NULL, NULL, argv, NULL) == 0 && status_of(child) == 0);
    child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (!child) {
        counter = 7; /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(3);
    }
    MUST(counter == 7 && WEXITSTATUS(status_of(child)) == 3);
}

static void clone_three(void)
{
    int pidfd = -1, parent_tid = 0, child_tid = 0;
    struct clone_args arguments = {
        .flags = CLONE_PIDFD | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID,
        .pidfd = (uint64_t)&pidfd,
        .parent_tid = (uint64_t)&parent_tid,
        .child_tid = (uint64_t)&child_tid,
        .exit_signal = SIGCHLD,
    };
    long child = syscall(SYS_clone3, &arguments, sizeof(arguments));
    if (!child)
        _exit(child_tid != syscall(SYS_gettid));
    siginfo_t info;
    MUST(parent_tid == child && waitid(P_PIDFD, (id_t)pidfd, &info, WEXITED) == 0);
    MUST(info.si_status == 0);
    show("child", (uint64_t)info.si_pid);
}

static void *spin(void *word)
{
    for (;;)
        ++*(volatile uint64_t *)word;
    return NULL;
}

static void *exec_soon(void *unused)
{
    (void)unused;
    usleep(1000);
    become_greeter();
}

static void exec_from_thread(void)
{
    start(spin, (void *)&counter);
    start(exec_soon, NULL);
    pause();
}

static void exit_among_threads(void)
{
    start(spin, (void *)&counter);
    start(spin, (void *)&counter);
    usleep(2000);
    show("counter", counter);
}

static void *outlive(void *leader)
{
    join((pthread_t)leader);
    greet();
    exit(0);
}

static void leader_exits_first(void)
{
    start(outlive, (void *)pthread_self());
    syscall(SYS_exit, 0);
}

static void race_with_child(uint64_t *shared)
{
    pid_t child = fork();
    add_unlocked(shared);
    if (!child)
        _exit(0);
    MUST(status_of(child) == 0);
    show("total", *shared);
}

static void shared_memory(void)
{
    race_with_child(map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1));
    int fd = memfd_create("shared", 0), segment = shmget(IPC_PRIVATE, PAGE, 0600);
    uint64_t *attached = shmat(segment, NULL, 0);
    MUST(shmctl(segment, IPC_RMID, NULL) == 0 && ftruncate(fd, PAGE) == 0);
    race_with_child(attached);
    MUST(shmdt(attached) == 0);
    race_with_child(map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd));
}

static pid_t start_spinner(volatile uint64_t *shared)
{
    pid_t child = fork();
    if (!child)
        spin((void *)shared);
    while (!*shared)
        usleep(100);
    return child;
}

static void stopped_and_killed_child(void)
{
    volatile uint64_t *shared = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
    pid_t child = start_spinner(shared);
    int status;
    MUST(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
    uint64_t seen = *shared;
    usleep(5000);
    MUST(WIFSTOPPED(status) && *shared == seen && kill(child, SIGCONT) == 0);
    while (*shared == seen)
        usleep(100);
    MUST(kill(child, SIGKILL) == 0 && status_of(child) == SIGKILL);
    show("count", *shared);
}

static void child_killed_from_outside(void)
{
    volatile uint64_t *shared = map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, -1);
    pid_t child = start_spinner(shared);
    show("child", (uint64_t)child);
    MUST(status_of(child) == SIGKILL);
    show("count", *shared);
}

static void orphan(void)
{
    if (fork())
        return;
    usleep(5000);
    greet();
}

static void set_lock(int fd, bool is_flock, bool holds)
{
    struct flock whole = { .l_type = holds ? F_WRLCK : F_UNLCK };
    MUST((is_flock ? flock(fd, holds ? LOCK_EX : LOCK_UN) : fcntl(fd, F_SETLKW, &whole)) == 0);
}

static void file_locks(void)
{
    for (int is_flock = 0; is_flock < 2; is_flock++) {
        int fd = open("lock", O_RDWR | O_CREAT, 0600);
        set_lock(fd, is_flock, true);
        pid_t child = fork();
        if (!child) {
            struct flock query = { .l_type = F_WRLCK };
            fd = open("lock", O_RDWR);
            MUST(fcntl(fd, F_GETLK, &query) == 0);
            show("holder", (uint64_t)query.l_pid);
            set_lock(fd, is_flock, true);
            _exit(0);
        }
        usleep(10000);
        MUST(waitpid(child, NULL, WNOHANG) == 0);
        set_lock(fd, is_flock, false);
        MUST(status_of(child) == 0);
    }
}

MAIN(SCENE(racing_threads), SCENE(spinning_threads), SCENE(futexes), SCENE(priority_inheritance),
     SCENE(robust_mutex), HELPED_SCENE(chain_of_forks), SCENE(robust_mutex_across_exec),
     SCENE(forks), SCENE(vforks), SCENE(clone_three), SCENE(exec_from_thread),
     SCENE(exit_among_threads), SCENE(leader_exits_first), SCENE(shared_memory),
     SCENE(stopped_and_killed_child), SCENE(orphan), SCENE(file_locks), HELPED_SCENE(greet),
     HELPED_SCENE(child_killed_from_outside))
