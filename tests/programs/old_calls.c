/* Does the work of replaced system calls as programs do today, each a different number of times. */
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void *do_nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct stat status;
    char path[] = "/dev"; /* on a page that is in memory, so any kernel can read it at entry */
    fstatat(AT_FDCWD, path, &status, 0);
    for (int i = 0; i < 2; i++)
        fstatat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW);
    for (int i = 0; i < 3; i++)
        fstatat(77, "", &status, AT_EMPTY_PATH);
    for (int i = 0; i < 4; i++)
        if (fork() == 0)
            _exit(0);
    for (int i = 0; i < 5; i++)
        posix_spawn(NULL, "/bin/true", NULL, NULL, argv, environ);
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
        pthread_join(thread, NULL);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
