"""What dtrace says about mistakes, and how it treats untidy or hostile text."""

import contextlib
import os
import pty
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import DTRACE, dtrace, run

NOBODY = 65534
CLEAN = '#pragma D option quiet\n/* café */\nBEGIN\n{\n\tprintf("naïve ✓\\n");\n\texit(0);\n}\n'


def refusal(*arguments):
    result = dtrace(*arguments)
    assert (result.status, result.out) == (1, "")
    return result.err


@pytest.mark.unprivileged
def test_missing_privilege_is_named_with_its_remedy():
    drop = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        program = shutil.copy(DTRACE, directory)
        result = run(program, "-n", "syscall::read:entry /pid == $pid/ { exit(0); }", **drop)
    assert result.status == 1
    assert "root" in result.err
    assert "sudo" in result.err


def test_error_has_place_source_caret_and_suggestion(script):
    path = script("BEGIN\n{\n\tx = 1 + timestmap;\n}\n")
    message, source, caret = refusal("-s", path).splitlines()
    assert message.startswith(f"dtrace: {path}:3:10: ")
    assert "timestmap" in message
    assert "timestamp" in message
    assert source == "    \tx = 1 + timestmap;"
    assert caret == "    \t        ^"


def test_error_after_the_preprocessor_names_the_original_line(script):
    path = script("#define A 1\n#if 0\n\n\n#endif\nBEGIN { trace(nothing); }\n")
    assert f"{path}:6:" in refusal("-Cs", path)


@pytest.mark.parametrize(
    ("program", "suggestion"),
    [
        ('BEGIN { pritnf("a"); }', "printf"),
        ("BEGIN { @ = quantise(1); }", "quantize"),
        ("BEGIN { trace(curthread->tgdi); }", "tgid"),
        ("BEGIN { total = 1; trace(totla); }", "total"),
        ("syscall::opneat:entry { }", "openat"),
        ("BEGN { }", "BEGIN"),
    ],
)
def test_near_miss_gets_a_suggestion(program, suggestion):
    assert suggestion in refusal("-n", program).splitlines()[0]


@pytest.mark.parametrize("flags", ["-s", "-Cs"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        pytest.param("a.d", CLEAN.replace("\n", "\r\n"), id="crlf"),
        pytest.param("a.d", f"#!/usr/sbin/dtrace -s\n{CLEAN}".replace("\n", "\r"), id="cr"),
        pytest.param("a.d", "\ufeff" + CLEAN, id="byte-order-mark"),
        pytest.param("a.d", "\ufeff#!/usr/sbin/dtrace -s\r\n" + CLEAN, id="mark-then-interpreter"),
        pytest.param("a.d", CLEAN.rstrip(), id="no-final-newline"),
        pytest.param('my scripts/it\'s "new".d', CLEAN, id="path-with-spaces"),
    ],
)
def test_untidy_script_behaves_like_a_clean_one(script, flags, name, text):
    assert dtrace(flags, script(text, name)).clean().out.strip() == "naïve ✓"


@pytest.mark.parametrize(
    ("program", "name"),
    [
        ("BEGIN { trace(\u201ca\u201d); }", "typographic"),
        ("BEGIN { trace(\u2018a\u2019); }", "typographic"),
        ("BEGIN {\u00a0exit(0); }", "non-breaking space"),
    ],
)
def test_characters_pasted_from_a_page_are_named(program, name):
    assert name in refusal("-n", program)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(f"BEGIN {{ x = {'(' * 100000}1{')' * 100000}; }}", "nest", id="parentheses"),
        pytest.param(f"BEGIN {{ x = {'!' * 100000}1; }}", "nest", id="operators"),
        pytest.param(f"BEGIN {{ {'if (pid) {' * 50000}{'}' * 50000} }}", "nest", id="statements"),
        pytest.param(" " * (17 << 20), "limit", id="size"),
        pytest.param("#pragma D option strsize=1t\nBEGIN { }", "strsize", id="strsize"),
    ],
)
def test_script_past_a_limit_is_refused(script, text, message):
    path = script(text)
    assert message in refusal("-s", path).replace(str(path), "").splitlines()[0]


def test_program_given_as_a_script_is_refused():
    assert refusal("-s", "/bin/true").startswith("dtrace: ")


def shown_on_a_terminal(*arguments):
    controller, terminal = pty.openpty()
    with open(controller, "rb", buffering=0) as screen:
        try:
            dtrace(*arguments, stdout=terminal, stderr=terminal).succeeded()
        finally:
            os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that it was closed
            while more := screen.read(4096):
                shown += more
    return shown


@pytest.mark.parametrize(
    "actions",
    [
        'printf("%s", copyinstr(arg1));',
        "trace(copyinstr(arg1));",
        "@[copyinstr(arg1)] = count();",
        '@[copyinstr(arg1)] = count(); printa("%s %@d", @);',
        'kept = strjoin("<", toupper(copyinstr(arg1))); printf("%s", pid ? kept : "");',
        'this->s = (char *)copyin(arg1, 8); printf("%c", this->s[1]); tracemem(this->s, 8);',
    ],
)
def test_traced_control_characters_do_not_reach_a_terminal(actions):
    program = f"syscall::write:entry /pid == $target/ {{ {actions} }}"
    shown = shown_on_a_terminal("-qn", program, "-c", "call write -1 a\x1b[2J\x07\x9bz 9")
    assert b"2J" in shown
    assert not any(control in shown for control in (b"\x1b", b"\x07", "\x9b".encode()))


def test_own_escape_sequences_reach_a_terminal():
    program = 'BEGIN { printf("\\033[1m%s", "\\033[31m"); exit(0); }'
    assert b"\x1b[1m\x1b[31m" in shown_on_a_terminal("-qn", program)
