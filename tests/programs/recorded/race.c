/*
 * A real race, with no sleeps: a worker publishes its result before it has filled it in. The main
 * thread looks once, and does something else if there is no result yet. To fail, it must look
 * between two adjacent stores of the worker's.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct result {
    const char *text;
};

static struct result storage;
static struct result *volatile published;

static void *work(void *unused)
{
    published = &storage;
    published->text = "done";
    return unused;
}

int main(void)
{
    pthread_t worker;
    if (pthread_create(&worker, NULL, work, NULL) != 0)
        return 2;
    const struct result *result = published;
    if (result && !*(const char *const volatile *)&result->text) {
        puts("the result is published, but empty");
        return 1;
    }
    return pthread_join(worker, NULL);
}
