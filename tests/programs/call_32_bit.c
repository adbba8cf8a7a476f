/* Calls getpid the 32-bit way, and then getpriority if that gave the right answer. */
#include <sys/resource.h>
#include <unistd.h>

#define GETPID_32 20

int main(void)
{
    long result = GETPID_32;
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    if (result == getpid())
        getpriority(PRIO_PROCESS, 0);
    return 0;
}
