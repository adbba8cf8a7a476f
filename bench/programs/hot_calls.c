/* hot_calls COUNT: calls a function that does next to nothing, the worst case for counting calls.
 */
#include <stdlib.h>

__attribute__((noinline)) static long hot(long n)
{
    __asm__ volatile("" : "+r"(n));
    return n + 1;
}

int main(int argc, char **argv)
{
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    for (long n = 0; n < count;)
        n = hot(n);
    return 0;
}
