/* hop COUNT: calls getpriority(i) for i from 0 to COUNT - 1, moving to the next CPU each time. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pin.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    long count = strtol(argv[1], NULL, 10);
    for (long i = 0; i < count; i++) {
        pin_to_nth_cpu(&allowed, i);
        syscall(SYS_getpriority, i, 0L);
    }
    return 0;
}
