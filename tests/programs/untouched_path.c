/* Opens a path that spans two pages, neither of which this process has touched. The mode is 7. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096L
/* Mapping a page maps its neighbours too, but not across this boundary. */
#define BOUNDARY (512 * PAGE)

int main(void)
{
    static const char path[] = "/over/two/pages";
    int fd = memfd_create("path", 0);
    char *area = mmap(NULL, 3 * BOUNDARY, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pwrite(fd, path, sizeof(path), PAGE - 5) < 0 || area == MAP_FAILED)
        return 1;
    char *boundary = area + 2 * BOUNDARY - (long)area % BOUNDARY;
    if (mmap(boundary - PAGE, 2 * PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
        return 1;
    syscall(SYS_openat, AT_FDCWD, boundary - 5, O_RDONLY, 7);
    return 0;
}
