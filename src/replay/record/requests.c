/*
 * ioctl. The size in a request's number cannot be trusted to cover what it writes, since structures
 * hold pointers and drivers reuse numbers. So only the requests listed here are let through.
 */
#include <asm/termbits.h>
#include <errno.h>
#include <linux/blkzoned.h>
#include <linux/cdrom.h>
#include <linux/ethtool.h>
#include <linux/fd.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/hdreg.h>
#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/kd.h>
#include <linux/nsfs.h>
#include <linux/random.h>
#include <linux/serial.h>
#include <linux/sockios.h>
#include <linux/vt.h>
#include <sys/ioctl.h>

#include "replay/record/files.h"
#include "replay/record/recorder.h"

#define ARGUMENT 2
#define INT sizeof(int)
#define LONG sizeof(long)
#define IFREQ sizeof(struct ifreq)
#define TIME 16
#define MTIOCGET_REQUEST 0x80306d02
#define F2FS_FEATURES_REQUEST 0x8004f50c /* SQLite may ask this of any file */
#define WIRELESS_NAME_REQUEST 0x8b01
#define WIRELESS_REQUEST_SIZE 32

/* clang-format off */
static const struct request {
    uint32_t number;
    uint32_t written; /* bytes, at the argument */
} requests[] = {
    /* Terminals. */
    { TCGETS, sizeof(struct termios) }, { TCSETS }, { TCSETSW }, { TCSETSF },
    { TCGETS2, sizeof(struct termios2) }, { TCSETS2 }, { TCSETSW2 }, { TCSETSF2 },
    { TCGETA, sizeof(struct termio) }, { TCSETA }, { TCSETAW }, { TCSETAF },
    { TCSBRK }, { TCSBRKP }, { TIOCSBRK }, { TIOCCBRK }, { TCXONC }, { TCFLSH },
    { TIOCEXCL }, { TIOCNXCL }, { TIOCGEXCL, INT }, { TIOCSCTTY }, { TIOCNOTTY },
    { TIOCGPGRP, INT }, { TIOCSPGRP }, { TIOCGSID, INT }, { TIOCOUTQ, INT }, { TIOCSTI },
    { TIOCGWINSZ, sizeof(struct winsize) }, { TIOCSWINSZ },
    { TIOCMGET, INT }, { TIOCMSET }, { TIOCMBIS }, { TIOCMBIC },
    { TIOCGETD, INT }, { TIOCSETD }, { TIOCGSOFTCAR, INT }, { TIOCSSOFTCAR },
    { TIOCGLCKTRMIOS, sizeof(struct termios) }, { TIOCGDEV, INT },
    { TIOCGPTN, INT }, { TIOCSPTLCK }, { TIOCGPTLCK, INT }, { TIOCGPTPEER },
    { TIOCPKT }, { TIOCGPKT, INT }, { TIOCSIG },
    { TIOCGSERIAL, sizeof(struct serial_struct) },
    { KDGKBTYPE, 1 }, { KDGKBMODE, INT }, { KDGETMODE, INT }, { VT_GETSTATE, sizeof(struct vt_stat) },
    /* Any descriptor. */
    { FIONREAD, INT }, { FIONBIO }, { FIOASYNC }, { FIOCLEX }, { FIONCLEX }, { FIOQSIZE, LONG },
    /* Files and disks. */
    { FIGETBSZ, INT }, { FS_IOC_GETFLAGS, INT }, { FS_IOC_SETFLAGS }, { FS_IOC_GETVERSION, INT },
    { FS_IOC_FSGETXATTR, sizeof(struct fsxattr) }, { FS_IOC_FSSETXATTR },
    { FS_IOC_GETFSLABEL, FSLABEL_MAX }, { MTIOCGET_REQUEST, _IOC_SIZE(MTIOCGET_REQUEST) },
    { BLKGETSIZE, LONG }, { BLKGETSIZE64, LONG }, { BLKSSZGET, INT }, { BLKPBSZGET, INT },
    { BLKBSZGET, INT }, { BLKROGET, INT }, { BLKIOMIN, INT }, { BLKIOOPT, INT },
    { BLKALIGNOFF, INT }, { BLKDISCARDZEROES, INT }, { BLKROTATIONAL, sizeof(short) },
    { BLKRAGET, LONG }, { BLKGETDISKSEQ, LONG }, { BLKGETZONESZ, INT }, { BLKFLSBUF }, { FIBMAP, INT },
    { HDIO_GETGEO, sizeof(struct hd_geometry) }, { FDGETPRM, sizeof(struct floppy_struct) },
    { FDFLUSH }, { CDROM_GET_CAPABILITY }, { CDROM_DRIVE_STATUS }, { RNDGETENTCNT, INT },
    { F2FS_FEATURES_REQUEST, INT },
    /* Namespaces. */
    { NS_GET_USERNS }, { NS_GET_PARENT }, { NS_GET_NSTYPE }, { NS_GET_OWNER_UID, INT }, { SIOCGSKNS },
    /* Sockets and interfaces. */
    { SIOCATMARK, INT }, { SIOCOUTQNSD, INT }, { SIOCGPGRP, INT }, { SIOCSPGRP },
    { FIOGETOWN, INT }, { FIOSETOWN }, { SIOCGSTAMP_OLD, TIME }, { SIOCGSTAMPNS_OLD, TIME },
    { SIOCGIFNAME, IFREQ }, { SIOCGIFINDEX, IFREQ }, { SIOCGIFFLAGS, IFREQ }, { SIOCSIFFLAGS },
    { SIOCGIFADDR, IFREQ }, { SIOCGIFDSTADDR, IFREQ }, { SIOCGIFBRDADDR, IFREQ },
    { SIOCGIFNETMASK, IFREQ }, { SIOCGIFMETRIC, IFREQ }, { SIOCGIFMTU, IFREQ },
    { SIOCGIFHWADDR, IFREQ }, { SIOCGIFTXQLEN, IFREQ }, { SIOCGIFMAP, IFREQ },
    { SIOCSIFADDR }, { SIOCSIFDSTADDR }, { SIOCSIFBRDADDR }, { SIOCSIFNETMASK }, { SIOCSIFMTU },
    { SIOCSIFHWADDR }, { SIOCSIFTXQLEN }, { SIOCSIFNAME, IFREQ }, { SIOCADDRT }, { SIOCDELRT },
    { SIOCGARP, sizeof(struct arpreq) }, { WIRELESS_NAME_REQUEST, WIRELESS_REQUEST_SIZE },
};
/* clang-format on */

static void add_interface_list(struct thread *thread)
{
    struct call *call = &thread->call;
    uint64_t address = call->args[ARGUMENT];
    size_t at = offsetof(struct ifconf, ifc_buf);
    size_t parent = call_buffer(call, BUFFER_UPDATED, (struct pointer){ NO_PARENT, ARGUMENT },
                                address, sizeof(struct ifconf));
    call_buffer(call, BUFFER_UPDATED, (struct pointer){ parent, at },
                peek(thread, address + at, LONG), peek(thread, address, INT));
}

/* The questions about a link that programs ask when they list interfaces. */
static void add_link_settings(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    size_t at = offsetof(struct ifreq, ifr_data), size;
    uint64_t address = peek(thread, call->args[ARGUMENT] + at, LONG);
    uint32_t command = (uint32_t)peek(thread, address, INT);
    if (command == ETHTOOL_GSET) {
        size = sizeof(struct ethtool_cmd);
    } else if (command == ETHTOOL_GDRVINFO) {
        size = sizeof(struct ethtool_drvinfo);
    } else if (command == ETHTOOL_GLINK) {
        size = sizeof(struct ethtool_value);
    } else {
        recorder_stop(recorder, thread, "SIOCETHTOOL with command 0x%x is not supported", command);
        return;
    }
    call->may_wait = false;
    call_buffer(call, BUFFER_UPDATED, (struct pointer){ NO_PARENT }, address, size);
}

static void prepare_clone(struct recorder *recorder, struct thread *thread)
{
    char path[FD_PATH_SIZE];
    struct stat status;
    files_push(recorder, true);
    thread->call.may_wait = false;
    if (stat(fd_path(thread, (int)thread->call.args[0], path), &status) != 0)
        return;
    thread->call.changed_file = files_before_use(recorder, thread, &status);
    /* As on a file system that cannot share blocks: the output must pass where we see it. */
    if (output_stream(recorder, thread, (int)thread->call.args[0], &status))
        call_answer(&thread->call, -EOPNOTSUPP);
}

void before_ioctl(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    uint32_t number = (uint32_t)call->args[1];
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        if (requests[i].number == number) {
            call_argument_buffer(call, BUFFER_UPDATED, ARGUMENT, requests[i].written);
            return;
        }
    }
    if (number == SIOCGIFCONF) {
        add_interface_list(thread);
    } else if (number == SIOCETHTOOL) {
        add_link_settings(recorder, thread);
    } else if (number == FS_IOC_FIEMAP) {
        uint64_t count =
            peek(thread, call->args[ARGUMENT] + offsetof(struct fiemap, fm_extent_count), INT);
        call_argument_buffer(call, BUFFER_UPDATED, ARGUMENT,
                             sizeof(struct fiemap) + count * sizeof(struct fiemap_extent));
    } else if (number == FICLONE || number == FICLONERANGE) {
        prepare_clone(recorder, thread);
    } else {
        char path[FD_PATH_SIZE], target[256] = "";
        if (readlink(fd_path(thread, (int)call->args[0], path), target, sizeof(target) - 1) < 0)
            call_answer(call, -EBADF);
        else
            recorder_stop(recorder, thread, "ioctl 0x%x on %s is not supported", number, target);
    }
}
