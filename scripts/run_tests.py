"""Runs the groups of tests that `./run tests` has built, and adds up their results."""

import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
REPORTS = BUILD / "reports"
GUEST_KERNELS = ("6.1", "6.12")
PYTEST = [sys.executable, "-B", "-m", "pytest"]

Tally = Counter[str]


def announce(title: str) -> None:
    print(f"\n== {title}", flush=True)


def fresh_report(name: str) -> Path:
    REPORTS.mkdir(exist_ok=True)
    report = REPORTS / f"{name}.xml"
    report.unlink(missing_ok=True)
    return report


def read_tally(report: Path, status: int) -> Tally:
    """Counts a JUnit report. A runner that fails without blaming a test counts as a failure."""
    tally: Tally = Counter()
    if report.exists():
        for case in ElementTree.parse(report).iter("testcase"):
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                tally["failed"] += 1
            else:
                tally["skipped" if "skipped" in tags else "passed"] += 1
    if status != 0 and not tally["failed"]:
        tally["failed"] = 1
    return tally


def node_id(case: ElementTree.Element) -> str:
    """The report joins folders, the module and any classes with dots."""
    parts = case.get("classname", "").split(".")
    classes: list[str] = []
    while len(parts) > 1 and not (ROOT / f"{'/'.join(parts)}.py").exists():
        classes.insert(0, parts.pop())
    return "::".join([f"{'/'.join(parts)}.py", *classes, case.get("name", "")])


def failed_tests(report: Path) -> list[str]:
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    return [node_id(case) for case in cases if case.find("failure") is not None]


def run_unit(folders: list[str]) -> Tally:
    announce("unit tests, under ASan and UBSan")
    report = fresh_report("unit")
    command = ["ctest", "--test-dir", str(BUILD), "--output-on-failure", "--no-tests=error"]
    command += ["--parallel", str(os.cpu_count()), "--output-junit", str(report)]
    if folders:
        command += ["--tests-regex", f"^{re.escape(folders[0])}/"]
    return read_tally(report, subprocess.call(command))


def run_host(arguments: list[str]) -> Tally:
    announce(f"end-to-end tests on Linux {os.uname().release}")
    report = fresh_report("host")
    command = [*PYTEST, f"--junitxml={report}", *arguments]
    tally = read_tally(report, subprocess.call(command, cwd=ROOT))
    if failed := failed_tests(report):
        # Some virtual machines keep a few events from every tracer. The guests get no second try.
        announce("a second try for the failed tests that are marked any_thread, if any")
        report = fresh_report("host-again")
        command = [*PYTEST, f"--junitxml={report}", "-m", "any_thread", *failed]
        recovered = read_tally(report, subprocess.call(command, cwd=ROOT))["passed"]
        tally.update(passed=recovered, failed=-recovered)
    return tally


def run_sanitized(arguments: list[str]) -> Tally:
    announce("the D cases and generated scripts again, with dtrace under ASan and UBSan")
    report = fresh_report("sanitized")
    command = [*PYTEST, f"--junitxml={report}", "-m", "sanitized", *arguments]
    environment = {**os.environ, "DTRACE": str(BUILD / "tests/dtrace")}
    return read_tally(report, subprocess.call(command, cwd=ROOT, env=environment))


def run_in_guest(kernel: str, arguments: list[str], output: IO[bytes] | None) -> Tally:
    report = fresh_report(f"guest-{kernel}")
    command = [str(ROOT / "scripts/guest"), "--kernel", kernel, "--share", str(REPORTS), "--"]
    command += [*PYTEST, f"--junitxml={report}", *arguments]
    return read_tally(report, subprocess.call(command, cwd=ROOT, stdout=output, stderr=output))


def run_guest(arguments: list[str]) -> Tally:
    """The guests run side by side, so the output of all but the first waits its turn."""
    kernels = os.environ.get("KERNELS", "").split() or GUEST_KERNELS
    tally: Tally = Counter()
    subprocess.check_call([ROOT / "scripts/nfs_server", "fetch"])
    with ExitStack() as stack:
        outputs = [None, *(stack.enter_context(TemporaryFile()) for _ in kernels[1:])]
        pool = stack.enter_context(ThreadPoolExecutor(len(kernels)))
        runs = pool.map(run_in_guest, kernels, repeat(arguments), outputs)
        for kernel, output in zip(kernels, outputs, strict=True):
            announce(f"end-to-end tests on Debian's Linux {kernel}, under QEMU")
            tally += next(runs)
            if output:
                output.seek(0)
                print(output.read().decode(errors="replace"), end="", flush=True)
    return tally


def main(arguments: list[str]) -> int:
    groups = {"unit": run_unit, "host": run_host, "sanitized": run_sanitized, "guest": run_guest}
    tally: Tally = Counter()
    for name in arguments[:1] or groups:
        tally += groups[name](arguments[1:])

    print()
    if tally["skipped"] and os.geteuid() != 0:
        print("The skipped tests trace this kernel, which needs root: sudo ./run tests host")
    skipped = f", {tally['skipped']} skipped" if tally["skipped"] else ""
    print(f"{tally['passed']} passed, {tally['failed']} failed{skipped}")
    return 1 if tally["failed"] or not tally["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
