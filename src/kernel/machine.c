#include "kernel/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

/* The kernel gives its first pid namespace this inode number, by definition. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

static bool read_short_file(const char *path, char *text, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

uint32_t possible_cpu_count(void)
{
    char ranges[1024];
    if (!read_short_file("/sys/devices/system/cpu/possible", ranges, sizeof(ranges)))
        return (uint32_t)get_nprocs_conf();
    unsigned long highest = 0;
    for (char *at = ranges; *at; at += *at != '\0')
        highest = strtoul(at, &at, 10);
    return (uint32_t)highest + 1;
}

bool in_pid_namespace(void)
{
    /* Where /proc cannot tell, translating is slower but always right. */
    struct stat status;
    return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino != FIRST_PID_NAMESPACE;
}

int64_t monotonic_offset_ns(void)
{
    char text[256];
    const char *name = "monotonic";
    read_short_file("/proc/self/timens_offsets", text, sizeof(text));
    char *at = strstr(text, name);
    if (!at)
        return 0;
    int64_t seconds = strtoll(at + strlen(name), &at, 10);
    return seconds * (int64_t)NS_PER_S + strtoll(at, NULL, 10);
}

bool module_is_present(const char *name)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "/sys/module/%s", name);
    return strcmp(name, "vmlinux") == 0 || strcmp(name, "genunix") == 0 ||
           (!strchr(name, '/') && access(path, F_OK) == 0);
}

bool pin_thread(int cpu, cpu_set_t *former, struct error *err)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    if (sched_getaffinity(0, sizeof(*former), former) != 0 ||
        sched_setaffinity(0, sizeof(only), &only) != 0)
        return fail(err, NOWHERE, errno, "cannot run on CPU %d, which the cpu option names", cpu);
    return true;
}

void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
