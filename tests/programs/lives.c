/* lives SCENARIO COUNT: makes and ends processes and threads. See scenario.h. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

#include "scenario.h"

static void make_process(long flags)
{
    long child = syscall(SYS_clone, flags | SIGCHLD, 0L, 0L, 0L, 0L);
    if (!child)
        _exit(3);
    reap(child);
}

static void fork_once(long round)
{
    (void)round;
    make_process(0);
}

static void vfork_once(long round)
{
    (void)round;
    make_process(CLONE_VFORK);
}

static void *meet(void *barrier)
{
    pthread_barrier_wait(barrier);
    return NULL;
}

static void *meet_and_stay(void *barrier)
{
    meet(barrier);
    pause();
    return NULL;
}

static void thread_once(long round)
{
    (void)round;
    pthread_t thread;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    MUST(pthread_create(&thread, NULL, meet, &barrier) == 0);
    meet(&barrier);
    pthread_join(thread, NULL);
}

/* A process of four threads, which all end at once: by exit, SIGTERM and SIGKILL in turn. */
static void crowd_once(long round)
{
    static const int signals[] = { 0, SIGTERM, SIGKILL };
    pid_t child = fork();
    if (child) {
        reap(child);
        return;
    }
    pthread_t thread;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 4);
    for (int i = 0; i < 3; i++)
        MUST(pthread_create(&thread, NULL, meet_and_stay, &barrier) == 0);
    meet(&barrier);
    kill(getpid(), signals[round % 3]);
    _exit(3);
}

static const char *on_untouched_page(const char *text)
{
    int fd = memfd_create("path", MFD_CLOEXEC);
    MUST(write(fd, text, strlen(text) + 1) > 0);
    return mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
}

/* Fails three times, and then succeeds. */
static void exec_once(long round)
{
    (void)round;
    char *words[] = { (char[]){ "true" }, (char[]){ "word" }, NULL };
    pid_t child = fork();
    if (child) {
        reap(child);
        return;
    }
    execv(on_untouched_page("/no/such"), words);
    syscall(SYS_execveat, (long)AT_FDCWD, "/etc/passwd", words, NULL, 0L);
    syscall(SYS_execve, 8L, words, NULL);
    execv(on_untouched_page("/bin/true"), words);
    _exit(1);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        { "fork", fork_once },   { "vfork", vfork_once }, { "thread", thread_once },
        { "crowd", crowd_once }, { "exec", exec_once },   { NULL },
    };
    return play(scenarios, argc, argv);
}
