"""Process ids are those of the namespace that dtrace runs in."""

import pytest

from harness import DTRACE, MARK, numbers, output_of, run

pytestmark = pytest.mark.guest

UNSHARE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.mark.parametrize("depth", [1, 3])
def test_ids_inside_a_namespace(depth):
    program = MARK + '{ printf("%d %d %d %d %d %d %d", $pid, $target, pid, tid, ppid, '
    program += "curpsinfo->pr_pid, progenyof($pid)); }"
    result = run(*UNSHARE * depth, DTRACE, "-qn", program, "-c", "fire 1").clean()
    own, target, *seen = numbers(result.out)
    assert own == 1
    assert 1 < target < 10
    assert seen == [target, target, 1, target, 1]


def test_process_in_an_inner_namespace_has_its_outer_id():
    program = """syscall::getpriority:entry /progenyof($target)/ {
        printf("%d %d", pid == curpsinfo->pr_pid && pid > $target, ppid == $target); }"""
    result = run(*UNSHARE, DTRACE, "-qn", program, "-c", "unshare --pid --fork fire 1").clean()
    assert numbers(result.out) == [1, 1]


def test_same_id_in_another_namespace_is_not_the_target():
    program = "syscall::getpriority:entry /progenyof($target) && pid == 1/ { trace(pid); }"
    assert output_of(program, "-c", "unshare --pid --fork fire 1").strip() == ""
