"""Each flag, through the real program."""

import os
import re
import shutil

import pytest

from harness import DTRACE, MARK, ROOT, dtrace, numbers, output_of, run, tracing, waiting

HELLO = 'BEGIN { printf("hello\\n"); exit(0); }'
LIST_ROW = "{:>5} {:>10} {:>17} {:>33} {}"


def listed(*arguments):
    """The (provider, module, function, name) of each probe, by its id."""
    heading, *rows = dtrace("-l", *arguments).clean().out.splitlines()
    assert heading == LIST_ROW.format("ID", "PROVIDER", "MODULE", "FUNCTION", "NAME")
    probes = {}
    for row in rows:
        identifier, provider, *middle, name = row.split()
        module, function = ["", "", *middle][-2:]
        if len(middle) == 1 and not row.endswith(f"{function} {name}"):
            module, function = function, ""
        assert row == LIST_ROW.format(identifier, provider, module, function, name)
        assert int(identifier) not in probes
        probes[int(identifier)] = (provider, module, function, name)
    return probes


@pytest.mark.unprivileged
def test_version():
    assert re.fullmatch(r"dtrace: unstir \d+\.\d+\.\d+\n", dtrace("-V").clean().out)


@pytest.mark.unprivileged
def test_help_and_manual_describe_the_same_flags():
    manual = (ROOT / "man/dtrace.8").read_text()
    described = set(re.findall(r"^  -(\w) ", dtrace("--help").clean().out, re.MULTILINE))
    assert described == set("snfmPicpqFoblveSVCDUIHLxwZhG")
    assert described <= set(re.findall(r'^\.TP\n\.B\w? "?\\-(\w)', manual, re.MULTILINE))


@pytest.mark.unprivileged
def test_manual_formats_without_warnings():
    run("groff", "-man", "-Tutf8", "-ww", "-z", ROOT / "man/dtrace.8").clean()


def test_examples_of_help_compile():
    examples = re.findall(r"^    dtrace (.*)", dtrace("--help").out, re.MULTILINE)
    assert len(examples) >= 3
    for example in examples:
        run("sh", "-c", f"dtrace -e {example}").clean()


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "Usage:"),
        (["-y"], 2, "-y"),
        (["-n"], 2, "-n"),
        (["-a"], 2, "anonymous"),
        (["-A"], 2, "anonymous"),
        (["-h"], 2, "needs a provider file"),
        (["-G", "-l", "-n", "BEGIN"], 2, "cannot be used with -l"),
        (["-32", "-n", HELLO], 2, "-32"),
        (["-q"], 1, "no probes specified"),
        (["-s", "/no/such/script.d"], 1, "/no/such/script.d"),
        (["-s", "/"], 1, "directory"),
        (["-x", "bufsiez=1m", "-n", HELLO], 1, "bufsize"),
        (["-b", "big", "-n", HELLO], 1, "big"),
        (["-p", "self", "-n", HELLO], 1, "invalid pid"),
    ],
)
def test_bad_command_line(arguments, status, message):
    result = dtrace(*arguments)
    assert (result.status, result.out) == (status, "")
    assert result.err.startswith("dtrace: ")
    assert message in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-c", "no-such-program"], "no-such-program"),
        (["-c", "/etc/passwd"], "Permission denied"),
        (["-p", "2147483647"], "No such process"),
        (["-o", "/no/such/folder/out"], "/no/such/folder/out"),
        (["-n", "syscall::no_such_call:entry"], "does not match any probes"),
    ],
)
def test_failure_comes_before_any_tracing(arguments, message):
    result = dtrace("-qn", HELLO, *arguments)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_matches_are_announced_unless_quiet(script):
    path = script("BEGIN { exit(0); } END { }")
    assert dtrace("-s", path).err == f"dtrace: script '{path}' matched 2 probes\n"
    said = dtrace("-n", "BEGIN { exit(0); }").err
    assert re.fullmatch(r"dtrace: description 'BEGIN ?' matched 1 probe\n", said)
    assert dtrace("-qs", path).err == ""


def test_end_of_a_command_is_announced():
    result = dtrace("-n", 'BEGIN { printf("<%d>", $target); }', "-c", "true").clean()
    pid = re.search(r"<(\d+)>", result.out)[1]
    assert f"dtrace: pid {pid} has exited\n" in result.err


@pytest.mark.guest
def test_list_all():
    probes = listed()
    assert [probes[i] for i in (1, 2, 3)] == [
        ("dtrace", "", "", name) for name in ("BEGIN", "END", "ERROR")
    ]
    assert {"dtrace", "syscall", "profile"} <= {probe[0] for probe in probes.values()}


def test_list_by_each_kind_of_description():
    everything = listed()
    module = next(probe[1] for probe in everything.values() if probe[0] == "syscall")

    def where(condition):
        return {key: probe for key, probe in everything.items() if condition(*probe)}

    assert listed("-P", "dtrace") == where(lambda provider, *_: provider == "dtrace")
    assert listed("-m", f"syscall:{module}") == where(lambda provider, *_: provider == "syscall")
    assert listed("-f", "syscall::read") == where(lambda p, m, f, n: (p, f) == ("syscall", "read"))
    assert listed("-n", "END") == listed("-i", "2") == {2: everything[2]}
    globbed = listed("-n", "sysc*::[gs]et?id:entry").values()
    assert {probe[2] for probe in globbed} == {
        *(f"{verb}et{what}id" for verb in "gs" for what in "ugs"),
        *("getpid", "gettid"),
    }


def test_list_shows_argument_types():
    out = dtrace("-lv", "-n", "syscall::write:entry").clean().out
    assert re.search(r"args\[1\]: userland (const )?char \*", out)


def test_verbose_reports_stability():
    assert "Stability" in dtrace("-ev", "-n", HELLO).succeeded().out


@pytest.mark.parametrize(
    ("flag", "description", "names"),
    [
        ("-n", "getpriority:entry", ["entry"]),
        ("-f", "syscall::getpriority", ["entry", "return"]),
        ("-m", "syscall:", ["entry", "return"]),
        ("-P", "syscall", ["entry", "return"]),
    ],
)
def test_description_takes_predicate_and_actions(flag, description, names):
    clause = '/pid == $target && probefunc == "getpriority"/ { printf("%s\\n", probename); }'
    result = dtrace("-q", flag, f"{description} {clause}", "-c", "fire 1").clean()
    assert result.out.split() == names


def test_probe_by_id():
    (identifier,) = listed("-n", "syscall::getpriority:entry")
    clause = f'{identifier} /pid == $target/ {{ printf("%d %s", id, probefunc); }}'
    assert dtrace("-qi", clause, "-c", "fire 1").clean().out.strip() == f"{identifier} getpriority"


def test_sources_run_in_order_and_share_variables(script):
    first = script('BEGIN { word = strjoin(word, "b"); }', "first.d")
    last = script("BEGIN { trace(word); exit(0); }", "last.d")
    middle = 'BEGIN { word = strjoin(word, "c"); }'
    out = output_of('BEGIN { word = "a"; }', "-s", first, "-n", middle, "-s", last)
    assert out.strip() == "abc"


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_script_from_standard_input(path):
    assert dtrace("-qs", path, feed=HELLO.encode()).clean().out.strip() == "hello"


def test_operands_before_and_after_flags():
    program = 'BEGIN { printf("%d %s %d", $1, $$2, $3); exit(0); }'
    assert dtrace("4", "-qn", program, "a b", "--", "-6").clean().out.strip() == "4 a b -6"


@pytest.mark.parametrize("flags", ["-s", "-qs", "-Cs", "-q -x strsize=300 -s", "-s\r"])
def test_script_as_a_program(script, tmp_path, flags):
    shutil.copy(DTRACE, tmp_path / "dtrace")  # the checkout's path may hold blanks
    body = '#pragma D option quiet\nBEGIN { printf("%s %d", $$0, $1); exit(7); }\n'
    path = script(f"#!./dtrace {flags}\n{body}")
    path.chmod(0o755)
    result = run(path, "42", cwd=tmp_path)
    assert (result.status, result.out.strip(), result.err) == (7, f"{path} 42", "")


def test_compile_only_runs_nothing(tmp_path):
    result = dtrace("-e", "-n", HELLO, "-c", f"touch {tmp_path}/ran").clean()
    assert result.out == ""
    assert not (tmp_path / "ran").exists()
    assert dtrace("-e", "-n", "BEGIN { trace(nothing); }").status == 1


def test_show_code():
    result = dtrace("-eS", "-n", "BEGIN { trace(pid + 4660); }").succeeded()
    assert re.search(r"\b(4660|0x1234)\b", result.out + result.err)


def test_output_file_is_appended_to(tmp_path):
    for _ in range(2):
        assert output_of(HELLO, "-o", tmp_path / "log") == ""
    assert (tmp_path / "log").read_text().split() == ["hello", "hello"]


def test_unmatched_description_is_allowed_by_Z():
    assert output_of(HELLO, "-Z", "-n", "no:such:probe:here { trace(1); }").strip() == "hello"


def test_flags_beat_pragmas(script):
    path = script(
        '#pragma D option strsize=4\nBEGIN { trace(strjoin("abc", "defghijkl")); exit(0); }'
    )
    assert dtrace("-qs", path).clean().out.strip() == "abc"
    assert dtrace("-qs", path, "-x", "strsize=64").clean().out.strip() == "abcdefghijkl"


def test_flags_for_old_scripts_are_accepted():
    assert output_of(HELLO, "-64", "-Xa").strip() == "hello"


def test_preprocessor_flags(script, tmp_path):
    script("#define FROM_HEADER 30\n", "include/numbers.h")
    path = script(
        "#include <numbers.h>\n#ifdef GONE\n#error still defined\n#endif\n"
        "BEGIN { trace(FROM_HEADER + FROM_FLAG + BARE); exit(0); }\n"
    )
    flags = ["-I", tmp_path / "include", "-DFROM_FLAG=11", "-D", "BARE", "-DGONE"]
    assert dtrace("-qC", *flags, "-UGONE", "-s", path).clean().out.strip() == "42"
    assert "numbers.h" in dtrace("-qCH", *flags, "-UGONE", "-s", path).succeeded().err
    refused = dtrace("-qC", *flags, "-s", path)
    assert refused.status == 1
    assert "still defined" in refused.err


def test_libraries_load_in_order_of_dependence(script, tmp_path):
    script("#pragma D depends_on library z.d\ninline int twice = 2 * once;\n", "lib/a.d")
    script("inline int once = 21;\n", "lib/z.d")
    assert output_of("BEGIN { trace(twice); exit(0); }", "-L", tmp_path / "lib").strip() == "42"


def test_first_command_is_target_and_all_are_awaited():
    program = """
        syscall::getpriority:entry /ppid == $pid/ { @[pid == $target] = count(); }
        END { printa("%d %@d ", @); }"""
    out = output_of(program, "-c", "fire 2", "-c", "sh -c 'sleep 0.2; exec fire 5'")
    assert numbers(out) == [1, 2, 0, 5]


def test_command_inherits_only_the_standard_streams():
    assert output_of(MARK + "{ @ = count(); }", "-c", " ls /proc/self/fd").split() == list("0123")


@pytest.mark.guest
def test_running_process_is_followed_to_its_end():
    program = MARK + "{ @ = count(); }"
    with waiting("fire 25") as process, tracing(program, f"-p {process.pid}") as tracer:
        process.finish().clean()
        assert numbers(tracer.finish().clean().out) == [25]


def test_running_process_outlives_the_trace():
    with waiting("echo alive") as process:
        assert numbers(output_of("BEGIN { trace($target); exit(0); }", "-p", process.pid)) == [
            process.pid
        ]
        assert process.finish().clean().out == "alive\n"


def test_macro_variables_describe_dtrace():
    names = "$ppid, $sid, $uid, $euid, $gid, $egid, $pgid == $pid, $pid == pid, $target"
    out = output_of(f'BEGIN {{ printf("{"%d " * 9}", {names}); exit(0); }}')
    assert numbers(out) == [os.getpid(), os.getsid(0), 0, 0, os.getgid(), os.getegid(), 1, 1, 0]
