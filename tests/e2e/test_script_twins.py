"""Tests of live tracing, run again with each `-c COMMAND` replaced by a recording of it."""

import re
import shlex
import tempfile
from pathlib import Path

import pytest

import harness
import scenarios
import test_cases
import test_pid
import test_pid_types
import test_proc
import test_syscalls
import test_usdt
import test_usdt_operands
import test_usdt_types
from recording import UNSTIR

pytestmark = pytest.mark.unprivileged

# The others attach to running processes, or are about the kernel's ways of probing.
TWINS = {
    test_pid: """arguments_and_result probe_knows_its_provider_and_id recursion_and_tail_call_nest
        return_gives_the_offset_of_its_instruction every_instruction_fires_in_order
        address_names_an_instruction_of_a_stripped_program unsized_function_ends_with_its_section
        stripped_functions_have_the_names_that_stacks_give_them
        each_way_out_fires_once_for_each_call
        entry_comes_before_return_on_one_instruction longjmp_leaves_without_a_return
        cold_part_belongs_to_its_function exceptions_pass_through_return_probes
        cxx_names_match_mangled_or_not rust_names go_stacks_move_under_return_probes
        ifunc_fires_in_the_function_that_was_chosen short_names_of_a_library
        wildcard_takes_one_name_of_each_function all_threads_fire forked_child_is_another_process
        all_of_libc_does_no_harm wildcard_reaches_a_library_that_comes_later probes_follow_exec""",
    test_pid_types: """c debug_file_that_shares_its_types_with_another
        what_cannot_be_read_is_an_error""",
    test_proc: """life_of_a_process thread_is_no_process threads_that_end_together_are_one_exit
        each_exec_is_followed_by_its_outcome signals faults""",
    test_syscalls: """first_event_of_a_command_is_its_execve named_call_and_wildcard_each_fire_once
        all_six_arguments_and_the_result replaced_call_fires_each_clause_once_and_in_order
        old_names_tell_their_successors_apart""",
    test_usdt: """names_and_arguments sites_in_one_function_are_one_probe
        semaphore_is_set_only_for_its_probe provider_whose_name_ends_in_a_digit_and_is_loaded_late
        wildcard_fires_in_forked_children wildcard_and_pid_share_one_firing
        many_clauses_on_one_probe_run_in_order bad_pointer_fires_error python
        python_calls_fire_while_line_is_enabled""",
    test_usdt_operands: "every_form symbols_of_a_debug_file_and_of_none",
    test_usdt_types: """arguments_and_names print more_arguments_than_registers translated_arguments
        listing enabled_macro""",
}

# These change the process, read the kernel, or expect dtrace to be the command's parent.
LIVE_CASES = {"copyout", "context", "fds-pathname", "open-files", "progeny"}
CASES = [
    path
    for path in sorted(test_cases.CASES.rglob("*.d"))
    if "-c" in " ".join(test_cases.headers(path, "run")).split() and path.stem not in LIVE_CASES
]

app, c = test_usdt.app, test_pid_types.c
forms, gate = test_usdt_operands.forms, test_usdt_types.gate


def twin(test):
    """A copy with only the parameters of the test: it needs no guest, and has one way to run."""
    copy = type(test)(test.__code__, test.__globals__, test.__name__, None, test.__closure__)
    copy.pytestmark = [
        mark for mark in getattr(test, "pytestmark", []) if mark.name in ("parametrize", "skipif")
    ]
    return copy


for module, names in TWINS.items():
    for name in names.split():
        globals()[f"{module.__name__}_{name}"] = twin(getattr(module, f"test_{name}"))


@pytest.fixture(autouse=True)
def over_a_recording(monkeypatch, tmp_path_factory):
    folder, live = tmp_path_factory.mktemp("twins"), harness.Process

    class Twin(live):
        recorded = harness.Result(0, "", "")

        def __init__(self, *argv, **options):
            words = list(map(str, argv))
            at = next((i for i, word in enumerate(words) if word in ("-c", "-Zc")), None)
            if harness.DTRACE in argv and at:
                recording = tempfile.mkdtemp(dir=folder)
                probes = re.findall(r"(\w+)(?:\$target|\*):[^:]*:[^:]*:([\w*-]*)", " ".join(words))
                flags = [f"--usdt={provider}:{name or '*'}" for provider, name in probes]
                line = [UNSTIR, "record", "-o", recording, *flags, *shlex.split(words[at + 1])]
                with live(*line, **options) as recorder:
                    recorded = recorder.finish()
                words[at : at + 2] = ["--replay", recording]
                words = words[argv.index(harness.DTRACE) :]
                if not {"-l", "-ln", "-lvn"} & set(words):
                    self.recorded = recorded
            super().__init__(*words, **options)

        def finish(self, stdin=None):
            """Live, a short command's output also comes before the script's."""
            result = super().finish(stdin)
            own = re.sub(r"unstir record: --usdt .*\n", "", self.recorded.err)
            return harness.Result(result.status, self.recorded.out + result.out, own + result.err)

    monkeypatch.setattr(harness, "Process", Twin)
    frame = f"int inside; {harness.MARK} {{ inside = arg0; }}"
    monkeypatch.setattr(scenarios, "FRAME", frame)
    yield
    assert any(Path(folder).iterdir()), "the test has traced no command"


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(path):
    test_cases.test_case(path)
