"""-x oformat=json. Whole objects are compared, since docs/json.md promises every member."""

import json
import random
import re
import shlex
from unittest.mock import ANY

import pytest

from harness import MARK, ROOT, dtrace
from test_cases import CASES, headers
from test_stacks import EXEC

pytestmark = pytest.mark.sanitized

BEGIN = {"id": 1, "provider": "dtrace", "module": "", "function": "", "name": "BEGIN"}
ORIGIN = {"timestamp": ANY, "cpu": ANY, "epid": 1, "probe": BEGIN}
EXIT = {"action": "exit", "status": 0}
INT64_MAX = 2**63 - 1


def refuse(word):
    raise ValueError(f"{word} is not JSON")


def parse(text):
    """Holds it to the strictest reading: UTF-8, no surrogates, no NaN, and any line ending."""
    assert not re.search(r"[\0-\t\v-\x1f\x7f-\x9f\ud800-\udfff]", text)
    assert text[-1:] in ("", "\n")
    lines = [json.loads(line, parse_constant=refuse) for line in text.splitlines()]
    json.dumps(lines, ensure_ascii=False).encode()
    assert all(line.pop("version") == 1 for line in lines)
    return lines


def original_bytes(text):
    return b"".join(
        bytes([ord(c) - 0xEF00]) if "\uef80" <= c <= "\uefff" else c.encode() for c in text
    )


def lines_of(program, *arguments):
    return parse(dtrace("-xoformat=json", "-wn", program, *arguments).succeeded().out)


def begin(statements, declarations=""):
    return lines_of(f"{declarations} BEGIN {{ {statements}; exit(0); }}")


def record(*actions):
    return {"type": "record", **ORIGIN, "actions": list(actions)}


def column(name, function, divisor=1):
    return {"name": name, "function": function, "divisor": divisor}


def test_record_tells_where_it_came_from():
    program = f"BEGIN {{}} {MARK} {{ trace(timestamp); trace(cpu); trace(epid); trace(id); }}"
    empty, *lines = lines_of(program, "-c", "fire 2 2")
    assert empty == record()
    assert len(lines) == 4
    for line in lines:
        timestamp, cpu, epid, probe_id = (action["value"] for action in line["actions"])
        assert (line["timestamp"], line["cpu"], line["epid"]) == (timestamp, cpu, epid)
        assert line["probe"] == {
            "id": probe_id,
            "provider": "syscall",
            "module": ANY,
            "function": "getpriority",
            "name": "entry",
        }


ACTIONS = {
    "trace(-7)": {"value": -7},
    'printf("%-3s|%x\\n", "a", 255)': {"text": "a  |ff\n", "values": ["a", 255]},
    "print((short)-2)": {"ctype": "short", "value": -2},
    'tracemem("\\001\\377abc", 4)': {"hex": "01ff6162"},
    'tracemem("abcd", 4, 1)': {"hex": "61"},
    'system("echo %d; exit 3", 5)': {"command": "echo 5; exit 3", "status": 3, "text": "5\n"},
    'system("kill -9 $$")': {"command": "kill -9 $$", "status": 137, "text": ""},
    'freopen("")': {"path": ""},
    "ftruncate()": {},
    'setopt("aggsortpos", "1")': {"option": "aggsortpos", "value": "1"},
    'setopt("quiet")': {"option": "quiet", "value": None},
    "clear(@a)": {"aggregation": "a"},
    "trunc(@a)": {"aggregation": "a", "keep": 0},
    "trunc(@a, -2)": {"aggregation": "a", "keep": -2},
    "normalize(@a, 10)": {"aggregation": "a", "divisor": 10},
    "denormalize(@a)": {"aggregation": "a"},
}


@pytest.mark.parametrize("call", ACTIONS)
def test_action(call):
    expected = {"action": call.partition("(")[0], **ACTIONS[call]}
    assert begin(f"@a = count(); {call}")[0] == record(expected, EXIT)


def test_values_follow_their_types():
    declarations = """
        enum colour { RED = -1 };
        struct all {
            int sign : 3; unsigned flag : 1; enum colour colour; char name[6]; char binary[4];
            uint8_t small[2]; short grid[2][1]; void *pointer;
            union { uint64_t word; double real; }; struct { char letter; } inner;
        } all;"""
    statements = """
        all.sign = -2; all.flag = 1; all.colour = RED; all.name = "tea"; all.binary[1] = 1;
        all.small[0] = 65; all.grid[1][0] = -3; all.pointer = (void *)-1; all.inner.letter = 'a';
        all.word = 0x3ff8000000000000; trace(all); all.word = -1; trace(all.word); trace(all.real);
        trace(func((uintptr_t)&`vfs_read + 1))"""
    whole = {
        "sign": -2,
        "flag": 1,
        "colour": -1,
        "name": "tea",
        "binary": "\0\1",
        "small": [65, 0],
        "grid": [[0], [-3]],
        "pointer": "0xffffffffffffffff",
        "word": 0x3FF8 << 48,
        "real": 1.5,
        "inner": {"letter": 97},
    }
    actions = begin(statements, declarations)[0]["actions"][:-1]
    assert [action["value"] for action in actions] == [whole, 2**64 - 1, None, "vmlinux`vfs_read"]


def test_kernel_structure():
    task, pid, _ = begin("print(curthread); trace(pid)")[0]["actions"]
    assert task["ctype"] == "struct task_struct"
    assert task["value"]["comm"] == "dtrace"
    assert pid["value"] > 0 < task["value"]["tgid"]


@pytest.mark.guest
def test_stack_has_the_frames_of_the_text_format():
    program = EXEC + '{ stack(); printf("%k", stack()); @[stack()] = count(); }'
    fired, summary = lines_of(program, "-c", "true")
    traced, formatted = fired["actions"]
    frames = formatted["values"][0]["frames"]
    names = ["{module}`{function}+{offset:#x}".format(**frame) for frame in frames]
    assert [name.removesuffix("+0x0") for name in names] == formatted["text"].split() != []
    assert all(int(frame["address"], 16) >> 63 for frame in frames)
    assert (
        traced["value"] == summary["rows"][0]["keys"][0] == {"frames": frames, "cut_short": False}
    )


def test_user_stack_and_symbol():
    program = MARK + "{ ustack(50); ustack(); ufunc(uregs[R_PC]); }"
    (line,) = lines_of(program, "-xustackframes=1", "-c", "fire 1")
    whole, short, symbol = (action["value"] for action in line["actions"])
    assert short == {"frames": whole["frames"][:1], "cut_short": True}
    assert not whole["cut_short"]
    innermost, *_, outermost = ("{module}`{function}".format(**frame) for frame in whole["frames"])
    assert (innermost, outermost) == (symbol, "fire`_start")
    assert all(int(frame["address"], 16) < 1 << 47 for frame in whole["frames"])


def test_any_bytes_stay_valid_and_can_be_recovered(script):
    generator = random.Random(5)
    pieces = [bytes([byte]) for byte in range(1, 256)]
    awkward = ["\u2028", "\x85", "\uef80", "\uefff", "\ufffe", "é", "🍵", '"', "\\", "\ud800"]
    samples = [text.encode(errors="surrogatepass") for text in awkward]
    samples += [b"\xc0\x80", b"\xf4\x90\x80\x80", b"\xe2\x80", b"".join(pieces)]
    pieces += samples[:-1] * 20
    samples += [b"".join(generator.choices(pieces, k=12)) for _ in range(100)]
    clauses = "".join(
        'BEGIN {{ s = "{}"; printf("%s", s); @[s] = count(); }}\n'.format(
            "".join(f"\\{byte:03o}" for byte in sample)
        )
        for sample in samples
    )
    *records, _, summary = lines_of("END {}", "-s", script(clauses), "-c", "true")
    for sample, line in zip(samples, records, strict=True):
        (action,) = line["actions"]
        assert original_bytes(action["text"]) == original_bytes(action["values"][0]) == sample
    assert {original_bytes(row["keys"][0]) for row in summary["rows"]} == set(samples)
    assert records[awkward.index("🍵")]["actions"][0]["text"] == "🍵"


def test_scalar_functions():
    results = {"count": 2, "sum": 6, "avg": 3, "min": -2, "max": 8, "stddev": 5}
    updates = [
        f"@{name}_of = {name}({'' if name == 'count' else value})"
        for name in results
        for value in (-2, 8)
    ]
    assert begin("; ".join(updates))[1:] == [
        {
            "type": "aggregation",
            "aggregations": [column(f"{name}_of", name)],
            "rows": [{"keys": [], "values": [result]}],
        }
        for name, result in results.items()
    ]


@pytest.mark.parametrize(
    "call",
    [
        "quantize(v)",
        "lquantize(v, -6, 12, 3)",
        "lquantize(v, -5, 9, 4)",
        "llquantize(v, 4, 1, 2, 8)",
    ],
)
def test_buckets_tile_the_integers_and_hold_their_values(call):
    program = f"""
        {MARK} {{ v = arg0 - 100; @each[v] = {call}; @all = {call}; }}
        END {{ v = {INT64_MAX}; @each[v] = {call}; v = -v - 1; @each[v] = {call}; }}"""
    each, whole = lines_of(program, "-c", "fire 201")
    assert whole["aggregations"] == [column("all", call.partition("(")[0])]
    buckets = whole["rows"][0]["values"][0]
    assert sum(bucket["count"] for bucket in buckets) == 201
    assert [b["max"] + 1 for b in buckets[:-1]] == [b["min"] for b in buckets[1:]]
    assert len(each["rows"]) == 203
    for row in each["rows"]:
        (value,), ((bucket,),) = row["keys"], row["values"]
        assert bucket["min"] is None or bucket["min"] <= value
        assert bucket["max"] is None or value <= bucket["max"]


def test_printa_joins_sorts_and_keeps_its_place():
    lines = begin("""
        @a["x", 1] = sum(90); @a["y", 2] = sum(40); @b["y", 2] = count(); normalize(@a, 10);
        printa("%s %d %@d %@d\\n", @a, @b); trunc(@b); printa(@b)""")
    assert [line["type"] for line in lines] == ["record", "aggregation"] * 2 + ["record"]
    assert lines[1] == {
        "type": "aggregation",
        **ORIGIN,
        "aggregations": [column("a", "sum", 10), column("b", "count")],
        "rows": [
            {"keys": ["y", 2], "values": [4, 1], "text": "y 2 4 1\n"},
            {"keys": ["x", 1], "values": [9, 0], "text": "x 1 9 0\n"},
        ],
    }
    assert lines[3]["rows"] == []
    assert len({line["timestamp"] for line in lines}) == 1


def test_faults_and_failed_actions(script):
    path = script("""int a[2], i; BEGIN /(*(int *)72)/ {}
        BEGIN { i = 5; trace(a[i]); }
        BEGIN { freopen("/no/such/file"); exit(0); }""")
    result = dtrace("-xoformat=json", "-ws", path).succeeded()
    lines = parse(result.out)
    assert all(line.pop("message") in result.err for line in lines[:3])
    error = {"type": "error", **ORIGIN, "file": str(path), "column": ANY, "count": 1}
    fault = {**error, "kind": "fault"}
    assert lines[:3] == [
        {**fault, "line": 1, "fault": "bad_address", "address": "0x48", "statement": 0},
        {**fault, "line": 2, "epid": 2, "fault": "bad_index", "value": 5, "statement": 2},
        {**error, "line": 3, "epid": 3, "kind": "action", "action": "freopen"},
    ]


def test_a_flood_of_faults_adds_up():
    lines = lines_of(MARK + "{ trace(1 / arg1); }", "-c", "fire 500")
    assert {line["fault"] for line in lines} == {"divide_by_zero"}
    assert sum(line["count"] for line in lines) == 500 > len(lines)


def test_records_and_drops_add_up():
    lines = lines_of("BEGIN { trace(1); }" * 200, "-b1k", "-c", "true")
    drops = [line for line in lines if line["type"] == "drop"]
    assert drops[0] == {"type": "drop", "kind": "record", "cpu": ANY, "count": ANY, "message": ANY}
    assert len(lines) - len(drops) + sum(drop["count"] for drop in drops) == 200


def test_every_file_gets_whole_lines(tmp_path):
    other = tmp_path / "other"
    lines = begin(f'trace(1); freopen("{other}"); trace(2); ftruncate(); trace(3); freopen("")')
    assert lines == [
        record({"action": "trace", "value": 1}),
        record({"action": "freopen", "path": ""}, EXIT),
    ]
    kept = record({"action": "ftruncate"}, {"action": "trace", "value": 3})
    assert parse(other.read_text()) == [kept]


def test_system_waits_only_for_its_shell_and_is_bounded():
    # The job ends when it finds that nobody reads its output any more.
    job = "while sleep 0.1; do echo; done 2>/dev/null & seq 30000"
    first, error, _ = begin(f'system("{job}"); system("cat /dev/zero")')
    assert first["actions"][0]["text"].split() == [str(n) for n in range(1, 30001)]
    assert "more than 64 MiB" in error["message"]


def test_command_does_not_print_into_the_json(tmp_path):
    arguments = ["-xoformat=json", "-n", "BEGIN {}", "-c", "echo hello"]
    result = dtrace(*arguments).succeeded()
    assert (parse(result.out), result.complaints) == ([record()], ["hello"])
    assert dtrace(*arguments, "-o", tmp_path / "out").clean().out == "hello\n"


@pytest.mark.parametrize("folder", ["aggregations", "output", "speculation", "strings", "types"])
def test_cases_say_the_same_in_json(folder):
    compared = 0
    for path in sorted((CASES / folder).glob("*.d")):
        if path.name.startswith("err-") or headers(path, "needs"):
            continue
        flags = shlex.split(" ".join(headers(path, "run")))
        lines = parse(dtrace("-xoformat=json", *flags, "-s", path.name, cwd=path.parent).out)
        parts = [part for line in lines for part in line.get("actions", line.get("rows", []))]
        shown = [part for part in parts if part.keys() & {"text", "value", "values", "hex"}]
        expected = path.with_suffix(".out").read_text()
        # Only formats leave text, and the text format escapes what JSON does not need to.
        if all("text" in part for part in shown) and not re.search(r"\\|FUNCTION:NAME", expected):
            assert "".join(part["text"] for part in shown).rstrip() == expected.rstrip(), path
            compared += 1
    assert compared


def test_list_of_probes():
    assert lines_of("BEGIN", "-l") == [{"type": "probe", "probe": BEGIN}]
    (line,) = lines_of("proc:::create", "-lv")
    assert (line["probe"]["name"], line["arguments"]) == ("create", ["psinfo_t *"])


def test_example_of_the_manual():
    page = (ROOT / "docs/json.md").read_text()
    command, shown = re.search(r"```sh\ndtrace (.*?)```\n+```json\n(.*?)```", page, re.S).groups()
    printed = dtrace(*shlex.split(command)).clean().out
    varying = re.compile(r'"timestamp":\d+,"cpu":\d+')
    assert varying.sub("", printed) == varying.sub("", shown)
