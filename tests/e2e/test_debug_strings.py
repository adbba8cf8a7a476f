"""String instructions in gdb, one iteration at a time, beside a model of what each does."""

import itertools
import re
import subprocess
from dataclasses import dataclass

import pytest

from debugging import Debugger, both_cpus, values
from recording import PROGRAMS, both_ways_of_logging

pytestmark = pytest.mark.unprivileged

OPCODES = {"movs": 0xA4, "cmps": 0xA6, "stos": 0xAA, "lods": 0xAC, "scas": 0xAE}
REP, REPNE, SHORT, CS, FS = 0xF3, 0xF2, 0x67, 0x2E, 0x64
DATA, DATA_SIZE = 0x500000, 1024
SOURCE, TARGET = DATA + 256, DATA + 768
FILL = 0x7877767574737271
HIGH = 0x5A << 32  # what 32-bit addressing must ignore
ZERO_FLAG = 0x40


@dataclass(frozen=True)
class Case:
    name: str
    width: int = 1
    down: bool = False
    prefixes: tuple = (REP,)
    count: int = 3
    odd_one: int = -1  # the iteration at which a comparison comes out the other way

    @property
    def code(self):
        # The operand size goes on the other side of `rep` from any other prefix.
        size = {2: [0x66]}.get(self.width, [])
        legacy = [*size, *self.prefixes] if self.prefixes[0] == REP else [*self.prefixes, *size]
        return [*legacy, *[0x48] * (self.width == 8), OPCODES[self.name] + (self.width > 1)]

    @property
    def stride(self):
        return -self.width if self.down else self.width

    @property
    def compares(self):
        return self.name in ("cmps", "scas")

    @property
    def iterations(self):
        return self.odd_one + 1 if self.odd_one >= 0 else self.count

    def is_equal(self, index):
        return (REPNE not in self.prefixes) != (index == self.odd_one)

    def assembly(self, number):
        """The source is FILL throughout. The target is that or zeros, as each iteration needs."""
        high = HIGH * (SHORT in self.prefixes)
        lines = [f"mov ${DATA}, %edi; mov ${DATA_SIZE}, %ecx; call clear"]
        suffix, part = {1: "b al", 2: "w ax", 4: "l eax", 8: "q rax"}[self.width].split()
        lines.append(f"movabs ${FILL}, %rax")
        for index in range(min(self.iterations, 24)):
            lines.append(f"mov{suffix} %{part}, {SOURCE + index * self.stride}")
            if self.compares and self.is_equal(index):
                lines.append(f"mov{suffix} %{part}, {TARGET + index * self.stride}")
        return [
            *lines,
            f"movabs ${SOURCE + high}, %rsi; movabs ${TARGET + high}, %rdi",
            f"movabs ${self.count + high}, %rcx",
            "xor %eax, %eax" if self.name == "lods" else "",
            f"stc; {'std' if self.down else 'cld'}",
            f"at_{number}: .byte {', '.join(map(str, self.code))}",
            f"after_{number}: cld; mov $110, %eax; syscall",
        ]

    def state(self, done):
        """(is past it, rcx, rsi, rdi, stored elements, flags) after that many steps."""
        moved = min(done, self.iterations)
        flags = None
        if self.compares and moved:
            flags = ZERO_FLAG if self.is_equal(moved - 1) else 0
        return (
            int(done >= max(self.iterations, 1)),
            (self.count - moved) & 0xFFFFFFFF,
            SOURCE + moved * self.stride * (self.name in ("movs", "cmps", "lods")),
            TARGET + moved * self.stride * (self.name != "lods"),
            moved if self.name in ("movs", "stos") else None,
            flags,
        )


def build(studio, lines, data_size=DATA_SIZE):
    source = studio.work / "strings.s"
    text = [
        ".globl _start; _start:",
        *lines,
        "end: mov $231, %eax; xor %edi, %edi; syscall",
        "clear: movb $0, -1(%rdi,%rcx); loop clear; ret",
        f".bss; .skip {data_size}",
    ]
    source.write_text("\n".join(text) + "\n")
    program = studio.work / "strings"
    subprocess.run(
        ["gcc", "-nostdlib", "-static", f"-Wl,-Tbss={DATA:#x}", source, "-o", program], check=True
    )
    return program


def record(studio, quirky, logging, cases):
    lines = [line for number, case in enumerate(cases) for line in case.assembly(number)]
    debugger = Debugger(studio, quirky).record(build(studio, lines), flags=["--checksum", *logging])
    debugger.recorded.succeeded()
    return debugger


SHOW = f"""python
def show(number):
    registers = gdb.selected_frame().read_register
    memory = gdb.selected_inferior().read_memory({TARGET - 256}, 512).tobytes()
    print("state", int(int(registers("rip")) != int(gdb.parse_and_eval(f"&at_{{number}}"))),
          *(int(registers(name)) & 0xffffffff for name in ("rcx", "rsi", "rdi")),
          512 - memory.count(0), int(registers("eflags")))
end"""


def check_states(out, expected):
    states = [tuple(map(int, line.split())) for line in re.findall(r"^state (.*)", out, re.M)]
    assert len(states) == len(expected)
    for (*registers, stored, flags), (case, done) in zip(states, expected, strict=True):
        *wanted, elements, wanted_flags = case.state(done)
        assert registers == wanted, (case, done)
        assert elements is None or stored == elements * case.width, (case, done)
        assert wanted_flags is None or flags & ZERO_FLAG == wanted_flags, (case, done)


SHAPES = list(itertools.product(OPCODES, (1, 2, 4, 8), (False, True)))
OTHER_PREFIXES = [(CS, REP), (REP, FS), (SHORT, REP), (REP, SHORT), (REPNE,), (CS, REPNE, SHORT)]
STEPPED = [
    *(Case(*shape) for shape in SHAPES),
    *(
        Case(*shape, OTHER_PREFIXES[(index + index // 8 + shift) % 6], count)
        for index, shape in enumerate(SHAPES)
        for shift, count in ((0, 2), (3, 2), (1, 0))
    ),
    *(Case(name, count=0) for name in OPCODES),
    *(
        Case(name, width, width == 2, (prefix,), count, odd_one)
        for name, prefix in itertools.product(("cmps", "scas"), (REP, REPNE))
        for width, count, odd_one in ((1, 100, 2), (2, 3, 2), (4, 2, 0), (8, 2**64 - 1, 1))
    ),
]


@both_cpus
@both_ways_of_logging
def test_a_step_is_one_iteration_either_way(studio, quirky, logging):
    debugger = record(studio, quirky, logging, STEPPED)
    lines, expected = [SHOW], []
    for number, case in enumerate(STEPPED):
        steps = max(case.iterations, 1)
        lines += [f"tbreak *&at_{number}", "continue"]
        for command, counts in (
            ("stepi", range(1, steps + 1)),
            ("reverse-stepi", range(steps)[::-1]),
        ):
            lines += [command, f"python show({number})"] * steps
            expected += [(case, done) for done in counts]
    check_states(debugger.script(lines), expected)
    assert not debugger.quirks(), "no step of a program's instruction is the hardware's"


WATCHED = [
    *(Case(*shape, count=20) for shape in SHAPES),
    *(Case(name, 4, True, (SHORT, REP), 20) for name in OPCODES),
]


@both_cpus
@both_ways_of_logging
def test_a_watchpoint_stops_at_its_iteration_either_way(studio, quirky, logging):
    debugger = record(studio, quirky, logging, WATCHED)
    lines, expected = [SHOW], []
    for number, case in enumerate(WATCHED):
        index = 1 + number % 18
        reads_source = case.name == "lods" or (case.name in ("movs", "cmps") and number % 4 < 2)
        byte = (SOURCE if reads_source else TARGET) + index * case.stride + number % case.width
        kind = "rwatch" if reads_source or case.compares else "watch"
        show = f"python show({number})"
        lines += [f"tbreak *&at_{number}", "continue", f"{kind} *(char *){byte}", "continue", show]
        lines += [f"tbreak *&after_{number}", "continue", "reverse-continue", show, "delete"]
        expected += [(case, index + 1), (case, index)]
    check_states(debugger.script(lines), expected)
    # Hardware finds the stores that prepare each case, and never meets a string instruction.
    assert set(debugger.quirks()) == ({"empty-dr6"} if quirky else set())


@both_cpus
def test_each_watchpoint_in_one_instruction_is_named(studio, quirky):
    debugger = record(studio, quirky, [], [Case("movs", count=20)])
    watches = [f"watch *(short *){TARGET + 9}", f"rwatch *(char *){SOURCE + 4}"]
    watches += [f"awatch *(char *){TARGET + 15}", f"watch *(char (*)[100]){TARGET + 19}"]
    forwards = debugger.answers(
        "tbreak *&at_0", "continue", *watches, *["continue", "p 20 - $rcx"] * 5,
        *["reverse-continue", "p 20 - $rcx"] * 5,
    )[6:]  # fmt: skip
    names = [re.search(r"watchpoint (\d)", each)[1] for each in forwards[::2]]
    assert names == list("3224554223")
    assert values("".join(forwards)) == ["5", "10", "11", "16", "20", "19", "15", "10", "9", "4"]


@both_cpus
@both_ways_of_logging
def test_breakpoints_at_and_after_one_act_as_natively(studio, quirky, logging):
    cases = [Case("stos"), Case("movs", count=0), Case("scas", count=9, odd_one=1), Case("lods")]
    debugger = record(studio, quirky, logging, cases)
    breaks = [
        f"break *&{name}" for name in ("at_0", "after_0", "at_1", "at_2", "after_2", "after_3")
    ]
    show = ['printf "%x %d\\n", $pc, $rcx']
    stops = ["continue", *show] * 9
    native = debugger.natively([studio.work / "strings"], *breaks, "starti", *stops)[8::2]
    backwards = ["reverse-continue", *show] * 8
    replayed = debugger.answers(*breaks, *stops, *backwards)[7::2]
    assert [int(each.split()[1]) for each in replayed[:9]] == [3, 2, 1, 0, 0, 9, 8, 7, 0]
    assert replayed[9:] == replayed[7::-1]
    # A CPU that steps many iterations at once shows fewer of them in a native run.
    assert native == replayed[:9] or set(native[:5]) < set(replayed)


@both_cpus
@both_ways_of_logging
def test_a_long_one_is_not_stepped_through(studio, quirky, logging):
    """Stepping a tenth of these iterations would outlast the patience of the test."""
    size, middle = 64 << 20, DATA + (40 << 20) + 3
    fill = [f"mov ${DATA}, %edi; mov ${size}, %ecx; mov $7, %al", "at: rep stosb", "after: nop"]
    search = [f"mov ${DATA}, %edi; mov $-1, %rcx", "search: repe scasb", "found: nop"]
    debugger = Debugger(studio, quirky)
    debugger.record(build(studio, fill + search, size + 8), flags=["--checksum", *logging])
    out = debugger.say(
        f"watch *(char *){middle}", "continue", "p $rdi", f"p *(char (*)[2]){middle}",
        "continue", "reverse-continue", "p $rdi", f"p *(char (*)[2]){middle - 1}", "delete",
        "tbreak *&after", "continue", "reverse-stepi", "p $rcx",
        "tbreak *&found", "continue", "p $rdi", "break *&search", "reverse-continue", "p $rdi",
        "delete", "break *&at", "reverse-continue", "reverse-continue", "p $rcx",
    )  # fmt: skip
    end = DATA + size
    assert values(out) == list(map(str, (middle + 1, '"\\a"', middle, '"\\a"', 1, end + 1, end, 2)))


@both_cpus
@both_ways_of_logging
@pytest.mark.parametrize(("scene", "name"), [("within_rep", "ALRM"), ("fault_within_rep", "SEGV")])
def test_a_signal_comes_at_its_iteration(studio, quirky, logging, scene, name):
    """The frame that the kernel built in the recorded run says which that was."""
    debugger = Debugger(studio, quirky)
    debugger.record(PROGRAMS / "interrupts", scene, flags=["--checksum", *logging])
    is_within = "(*(short *)$pc == (short)0xaaf3 && $rcx && $rcx != 8192 && $rcx != 4 << 20)"
    out = debugger.script(
        [
            *(f"handle SIG{name} stop print", "continue", f"while !{is_within}", "continue", "end"),
            *("p $rcx", "stepi", "p ((long *)$rdx)[19]", "reverse-stepi", "p $rcx"),
            *("reverse-stepi", "p $rcx - 1", "continue", "p $rcx"),
        ]
    )
    assert len(values(out)) == 5
    assert len(set(values(out))) == 1
