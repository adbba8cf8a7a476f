"""The unstir program."""

import os
import re

import pytest

from harness import BUILD, IN_GUEST, dtrace, run

UNSTIR = BUILD / "bin/unstir"


def verdicts(report):
    rows = re.findall(r"^  (yes|no|partly|untried) +(.+?)  ", report, re.MULTILINE)
    return {name: verdict for verdict, name in rows}


@pytest.mark.guest
def test_doctor_agrees_with_dtrace():
    found = verdicts(run(UNSTIR, "doctor").clean().out)
    assert {found[name] for name in ("BPF programs", "BPF helpers", "syscall", "sdt")} == {"yes"}
    if IN_GUEST:
        assert {found[name] for name in ("fentry", "kprobes", "fbt", "module BTF")} == {"yes"}
    trials = {
        "rawfbt": "rawfbt::vfs_read:entry /0/ {} BEGIN { exit(0); }",
        "variable names": "BEGIN { trace(&`init_task); exit(0); }",
        "process memory": 'BEGIN /!pid/ { copyoutstr("", 0, 1); } BEGIN { exit(0); }',
    }
    for name, program in trials.items():
        assert (dtrace("-wqn", program).status == 0) == (found[name] == "yes"), name


@pytest.mark.unprivileged
def test_doctor_without_privilege_says_what_it_can():
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    result = run(*drop, UNSTIR, "doctor")
    found = verdicts(result.out)
    assert result.status == 1
    assert (found["BPF programs"], found["BTF"], found["CPU clock"]) == ("no", "yes", "untried")
    assert "CAP_BPF" in result.out


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["--help"], 0, "doctor"),
        (["--version"], 0, "unstir 0."),
        ([], 2, "Usage"),
        (["nurse"], 2, "no command 'nurse'"),
        (["doctor", "now"], 2, "takes no arguments"),
    ],
)
def test_usage(arguments, status, text):
    result = run(UNSTIR, *arguments)
    assert result.status == status
    assert text in (result.err if status else result.out)
