#include "provider/absent.h"

#include <fnmatch.h>

#include "base/util.h"

static const struct absent_provider {
    const char *pattern, *reason;
} absent_providers[] = {
    { "cpc", "dtrace does not program the CPU's performance counters; profile-N samples by time" },
    { "mib", "Linux updates its SNMP counters in line, where no probe can be put; "
             "use the ip, tcp and udp providers, or nstat" },
    { "fsinfo", "it follows illumos's vnode operations; use fbt::vfs_*:entry or the io provider" },
    { "plockstat*", "it needs probes that only illumos's libc has; trace syscall::futex: instead" },
    { "nfsv[34]", "it follows illumos's NFS server; use sdt:nfsd::, or io:nfs:: on a client" },
    { "iscsi", "it follows illumos's iSCSI target; use sdt:target::, or sdt:iscsi:: on a client" },
};

const char *provider_absence(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(absent_providers); i++)
        if (fnmatch(absent_providers[i].pattern, name, 0) == 0)
            return absent_providers[i].reason;
    return NULL;
}
