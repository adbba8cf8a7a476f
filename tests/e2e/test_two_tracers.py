"""A command gets its probes whatever another tracer has put into the dynamic loader."""

import shutil

import pytest

from harness import Process, numbers, output_of, run, tracing

COUNT_MAIN = "pid$target:a.out:main:entry { @ = count(); }"


def test_uprobe_on_the_hook_where_the_command_is_held(tmp_path):
    """The loader is a copy, so the other tracer sees no other process."""
    loader = shutil.copy("/lib64/ld-linux-x86-64.so.2", tmp_path)
    program = tmp_path / "program"
    link = ["gcc", "-xc", "-", "-o", program, f"-Wl,--dynamic-linker={loader}"]
    run(*link, feed=b"int main(void) { return 0; }").clean()
    script = f"""uprobe:{loader}:_dl_debug_state {{ @calls = count(); }}
        interval:ms:20 /!@said/ {{ @said = 1; printf("ready\\n"); }}"""
    with Process("bpftrace", "-qB", "line", "-e", script) as other:
        assert other.read_line() == "ready"
        assert numbers(output_of(COUNT_MAIN, "-c", program)) == [1]
        assert "@calls: 2\n" in other.stop().out


@pytest.mark.guest_only
def test_dtrace_that_waits_for_every_new_program():
    with tracing("absent*:::probe {}", "-Z"):
        assert numbers(output_of(COUNT_MAIN, "-c", "true")) == [1]
