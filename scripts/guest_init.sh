#!/busybox sh
# shellcheck shell=dash
# The first process of scripts/guest's machine. Debian's busybox runs its own applets without PATH.
set -e

attach() { mount -t 9p -o "trans=virtio,version=9p2000.L,msize=262144$3" "$1" "$2"; }

make_mount() {
    mkdir -p "/system$2"
    mount -t "$1" "$1" "/system$2"
}

# The host's files, with changes kept in memory, and what a booted Debian has mounted.
assemble_system() {
    mkdir /host /changes /system
    attach host /host ,ro,cache=loose
    mount -t tmpfs changes /changes
    mkdir /changes/files /changes/work
    mount -t overlay -o lowerdir=/host,upperdir=/changes/files,workdir=/changes/work system /system

    make_mount proc /proc
    make_mount sysfs /sys
    make_mount cgroup2 /sys/fs/cgroup
    make_mount tracefs /sys/kernel/tracing
    make_mount tmpfs /run
    make_mount devtmpfs /dev
    make_mount devpts /dev/pts
    make_mount tmpfs /dev/shm
    ln -s /proc/self/fd /system/dev/fd
    ln -s fd/0 /system/dev/stdin
    ln -s fd/1 /system/dev/stdout
    ln -s fd/2 /system/dev/stderr

    mkdir -p /system/run/job /system/usr/lib/modules
    attach job /system/run/job
    mount --bind "/host$(cat /system/run/job/modules)" /system/usr/lib/modules
    share=$(cat /system/run/job/share)
    [ -z "$share" ] || attach share "/system$share"
    cp /busybox /init /system/run/
}

run_job() {
    ip link set lo up
    /sbin/modprobe tun # there is no udev to offer /dev/net/tun before that
    status=0
    HOME=/root LANG=C.UTF-8 /bin/bash /run/job/command </dev/null >"$(echo /dev/vport*p1)" 2>&1 ||
        status=$?
    echo "$status" >/run/job/status
    sync
    poweroff -f
}

[ $$ = 1 ] || exit 2
if [ "${1-}" = job ]; then
    run_job
else
    /busybox mkdir /proc
    /busybox mount -t proc proc /proc
    while read -r module; do insmod "/modules/$module"; done </modules/order
    assemble_system
    exec switch_root /system /run/busybox sh /run/init job
fi
