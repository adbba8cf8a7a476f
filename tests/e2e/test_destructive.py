"""Actions that need -w, aimed only at the test's own children and files."""

import os
import signal

import pytest

from harness import MARK, dtrace, eventually, output_of, process_state, tracing, waiting

ON_WRITE = "syscall::write:entry /pid == $target/"


@pytest.mark.parametrize(
    "action",
    [
        'system("true")',
        'freopen("/dev/null")',
        "raise(SIGWINCH)",
        "stop()",
        "copyout(alloca(1), 0, 1)",
        'copyoutstr("a", 0, 1)',
    ],
)
def test_action_needs_w(action):
    result = dtrace("-qn", f"{MARK} {{ {action}; }}", "-c", "true")
    assert result.status == 1
    assert "destructive" in result.err


@pytest.mark.guest
def test_raise_signals_the_process_at_the_probe():
    program = MARK + "{ raise(SIGUSR1); @ = count(); }"
    with waiting("fire 100") as process, tracing(program, "-wp", process.pid) as tracer:
        assert process.finish().status == -signal.SIGUSR1
        assert tracer.finish().clean().out.strip() == "1"


@pytest.mark.guest
def test_stop_holds_the_process_until_it_is_continued():
    program = MARK + "{ stop(); }"
    with waiting("fire 1") as process, tracing(program, "-wp", process.pid) as tracer:
        process.popen.stdin.write(b"go\n")
        assert eventually(lambda: process_state(process.pid) == "T")
        os.kill(process.pid, signal.SIGCONT)
        process.finish().clean()
        tracer.finish().clean()


def test_traced_string_in_a_command_gets_a_warning():
    result = dtrace("-wen", ON_WRITE + '{ system("echo %s", copyinstr(arg1)); }').succeeded()
    assert "%q" in result.err
    dtrace("-wen", ON_WRITE + '{ system("echo %s %d", "fixed", arg0); }').clean()


def test_quoted_string_stays_one_word(tmp_path):
    text = "a'b; touch made $(touch made) `touch made`"
    program = ON_WRITE + '{ system("printf [%%s] %q", copyinstr(arg1)); }'
    result = dtrace("-wqn", program, "-c", f'call write -1 "{text}"', cwd=tmp_path).clean()
    assert result.out.strip() == f"[{text}]"
    assert list(tmp_path.iterdir()) == []


def test_freopen_redirects_and_returns(tmp_path):
    program = """BEGIN {
        printf("one "); freopen("%s/log.%d", $$1, 7); printf("two "); freopen(""); printf("three");
        exit(0); }"""
    assert output_of(program, "-w", tmp_path).strip() == "one three"
    assert (tmp_path / "log.7").read_text() == "two "


def test_ftruncate_empties_the_output(tmp_path):
    program = 'BEGIN { printf("old"); ftruncate(); printf("new"); exit(0); }'
    output_of(program, "-o", tmp_path / "log")
    assert (tmp_path / "log").read_text().strip() == "new"
