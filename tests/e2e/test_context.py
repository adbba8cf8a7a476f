"""The library's variables about processes, files and the machine agree with /proc and /sys."""

import os
import re
import socket
import time
from pathlib import Path

import pytest

from harness import DTRACE, MARK, Process, dtrace, numbers, output_of, run, tracing

pytestmark = pytest.mark.guest


def at_mark(fields, script, tmp_path, wrapper=""):
    """The fields as they are where a shell script, run under the wrapper, calls `fire 1`."""
    (tmp_path / "script").write_text(script)
    prints = "".join(f'trace({field}); printf("\\n");' for field in fields)
    program = (
        f'syscall::getpriority:entry /progenyof($target) && execname == "fire"/ {{ {prints} }}'
    )
    result = dtrace("-qn", program, "-c", f"{wrapper} sh -e script", cwd=tmp_path).clean()
    return result.out.rstrip("\n").splitlines()


def test_process_and_thread(tmp_path):
    process = {
        "psargs": "fire 1",
        "uid": "11",
        "euid": "0",
        "gid": "22",
        "egid": "0",
        "nlwp": "1",
        "argc": "2",
        "zoneid": "0",
    }
    fields = {f"curpsinfo->pr_{name}": value for name, value in process.items()} | {
        "curpsinfo->pr_sid == pid && curpsinfo->pr_pgid == pid && curpsinfo->pr_ppid == ppid": "1",
        "curpsinfo->pr_ttydev == PRNODEV && curpsinfo->pr_dmodel == PR_MODEL_LP64": "1",
        "copyinstr(*(uintptr_t *)copyin(curpsinfo->pr_argv + 8, 8))": "1",
        "copyinstr(*(uintptr_t *)copyin(curpsinfo->pr_envp, 8))": "ONLY=this",
        "timestamp / 1000000000 - curpsinfo->pr_start.tv_sec < 1000": "1",
        "curlwpsinfo->pr_state == SONPROC && curlwpsinfo->pr_sname == 'O'": "1",
        "(int)curlwpsinfo->pr_nice": str(os.nice(0) + 5),
        "curlwpsinfo->pr_pri": str(os.nice(0) + 125),
        "curlwpsinfo->pr_clname": "BATCH",
        "curlwpsinfo->pr_syscall": "140",
        "curlwpsinfo->pr_onpro == cpu && curlwpsinfo->pr_bindpro == cpu": "1",
        "zonename": "global" if Path("/proc/2/comm").read_text() == "kthreadd\n" else None,
    }
    if not fields["zonename"]:
        del fields["zonename"], fields["curpsinfo->pr_zoneid"]
    script = f"""setsid --wait nice -n 5 chrt --batch 0 taskset -c {max(os.sched_getaffinity(0))} \\
        setpriv --ruid 11 --rgid 22 --keep-groups \\
        bash -pc 'exec -c env ONLY=this env -C "$0" ./fire 1' "$(dirname "$(command -v fire)")" """
    fields["curpsinfo->pr_psargs"] = "./fire 1"
    assert dict(zip(fields, at_mark(fields, script, tmp_path), strict=True)) == fields


def test_paths_cross_mounts(tmp_path):
    script = """
        mkdir outer; mount -t tmpfs none outer
        mkdir -p outer/a/b outer/bound; mount --bind outer/a outer/bound
        cd outer/bound/b; exec 5>>file 6<..; echo four >&5
        exec fire 1"""
    members = ("name", "dirname", "pathname", "offset", "fs", "mount", "oflags & O_APPEND")
    fields = [f"fds[5].fi_{member}" for member in members] + ["fds[6].fi_name", "cwd", "root"]
    bound = f"{tmp_path}/outer/bound"
    assert at_mark(fields, script, tmp_path, "unshare --mount") == [
        *("file", f"{bound}/b", f"{bound}/b/file", "5", "tmpfs", bound, str(os.O_APPEND)),
        *("bound", f"{bound}/b", "/"),
    ]


def test_paths_start_at_the_root_of_dtrace(tmp_path):
    (tmp_path / "jail").mkdir()
    (tmp_path / "script").write_text('mount --rbind / jail; exec chroot jail env -C /etc "$@"')
    jail = ["unshare", "--mount", "sh", "-e", "script"]
    program = MARK + '{ printf("%s %s", root, cwd); }'
    outside = dtrace("-qn", program, "-c", " ".join([*jail, "fire 1"]), cwd=tmp_path).clean()
    assert outside.out.split() == [f"{tmp_path}/jail", f"{tmp_path}/jail/etc"]
    inside = run(*jail, DTRACE, "-qn", program, "-c", "fire 1", cwd=tmp_path).clean()
    assert inside.out.split() == ["/", "/etc"]


def test_files_in_no_directory_are_named_as_in_proc():
    reader, writer = os.pipe()
    with socket.socket(socket.AF_UNIX) as unix:
        own = [reader, writer, os.eventfd(0), os.memfd_create("notes")]
        fds = [*own, unix.fileno()]
        links = [os.readlink(f"/proc/self/fd/{fd}") for fd in fds]
        prints = "".join(
            f'printf("%s %s %s\\n", fds[{fd}].fi_pathname, fds[{fd}].fi_name, fds[{fd}].fi_mount);'
            for fd in fds
        )
        with (
            Process("sh", "-c", "read line; exec fire 1", pass_fds=fds) as holder,
            tracing(MARK + f"{{ {prints} }}", "-p", holder.pid) as tracer,
        ):
            holder.finish()
            seen = tracer.finish().clean().out
    for fd in own:
        os.close(fd)
    names = [link.removeprefix("/").removesuffix(" (deleted)") for link in links]
    assert seen.strip().splitlines() == [f"{name} {name} <none>" for name in names]


def test_container_is_named_by_its_host_name(tmp_path):
    script = "hostname box; fire 1"
    fields = ["zonename", "curpsinfo->pr_zoneid > 0", "stringof(`utsname.nodename)"]
    seen = at_mark(fields, script, tmp_path, "unshare --uts --pid --fork")
    assert seen[:2] == ["box", "1"]
    assert seen[2] == socket.gethostname()


def test_own_cgroup():
    (path,) = re.findall("^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    # A cgroup namespace hides the start of the path from /proc.
    assert output_of("BEGIN { trace(cgroup); exit(0); }").strip().endswith(path.rstrip("/") or "/")


@pytest.mark.guest_only
def test_nested_cgroup(tmp_path):
    group = "/sys/fs/cgroup/outer.slice/inner"
    script = f"mkdir -p {group}; echo $$ >{group}/cgroup.procs; fire 1"
    assert at_mark(["cgroup"], script, tmp_path) == ["/outer.slice/inner"]


def test_cpu():
    number = max(os.sched_getaffinity(0))
    directory = Path(f"/sys/devices/system/cpu/cpu{number}")
    package = int((directory / "topology/physical_package_id").read_text())
    node = max((int(link.name[4:]) for link in directory.glob("node*")), default=0)
    program = """BEGIN { printf("%d %d %d %d %d %d", curcpu->cpu_id, chip, lgrp, pset,
        curcpu->cpu_info.pi_state == P_ONLINE, `ncpus_online); exit(0); }"""
    seen = numbers(output_of(program, f"-xcpu={number}"))
    assert seen == [number, package, node, -1, 1, os.sysconf("SC_NPROCESSORS_ONLN")]


def test_load_averages():
    program = (
        'BEGIN { printf("%d %d %d", `hp_avenrun[0], `hp_avenrun[1], `hp_avenrun[2]); exit(0) }'
    )
    with Process(DTRACE, "-qn", program) as tracer:
        samples = [os.getloadavg()]
        while tracer.popen.poll() is None:
            samples.append(os.getloadavg())
            time.sleep(0.01)
        samples.append(os.getloadavg())
        seen = [load / 65536 for load in numbers(tracer.finish().clean().out)]
    assert any(seen == pytest.approx(sample, abs=0.011) for sample in set(samples))


def test_last_process_id():
    program = 'proc:::create /pid == $target/ { printf("%d ", `mpid - args[0]->pr_pid); }'
    alone = ["unshare", "--pid", "--fork", "--mount-proc", DTRACE]
    assert numbers(run(*alone, "-qn", program, "-c", "lives fork 3").clean().out) == [0, 0, 0]
