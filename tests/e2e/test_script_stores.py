"""Watch probes on stores that write less than their operand, or more than once."""

from pathlib import Path

import pytest

from debugging import Debugger, both_cpus, values
from harness import DTRACE
from test_debug_strings import DATA, build
from test_script import rows

pytestmark = pytest.mark.unprivileged

SIGNS = DATA + 512

# By what they need: the instruction, with the size of an element. Each mask picks the second and
# the fourth.
MASKED = {
    "sse2": {"maskmovdqu %xmm9, %xmm0": 1},
    "avx2": {
        "vmaskmovdqu %xmm9, %xmm0": 1,
        "vmaskmovps %xmm0, %xmm9, (%rdi)": 4,
        "vpmaskmovd %ymm0, %ymm9, (%rdi)": 4,
        "vmaskmovpd %ymm0, %ymm9, (%rdi)": 8,
        "vpmaskmovq %ymm0, %ymm9, (%rdi)": 8,
    },
    "avx512bw": {
        "vmovdqu8 %zmm0, (%rdi){%k3}": 1,
        "vmovdqu16 %zmm0, (%rdi){%k3}": 2,
        "vmovdqa32 %zmm0, (%rdi){%k3}": 4,
        "vmovdqa64 %zmm0, (%rdi){%k3}": 8,
        "vmovupd %zmm0, (%rdi){%k3}": 8,
        "vpmovqb %zmm0, (%rdi){%k3}": 1,
        "vpmovdw %zmm0, (%rdi){%k3}": 2,
        "vcvtps2ph $0, %zmm0, (%rdi){%k3}": 2,
        "vextracti32x4 $1, %zmm0, (%rdi){%k3}": 4,
        "vextracti64x4 $1, %zmm0, (%rdi){%k3}": 8,
        "vpcompressd %zmm0, (%rdi){%k3}": 4,
    },
}


def masked_store(need, store, size):
    signs = [f"movb $0x80, {SIGNS + size * each - 1}" for each in (2, 4)]
    load = {
        "sse2": f"movdqu {SIGNS}, %xmm9",
        "avx2": f"vmovdqu {SIGNS}, %ymm9",
        "avx512bw": "mov $10, %eax; kmovq %rax, %k3",
    }
    clear = f"mov ${SIGNS}, %edi; mov $32, %ecx; call clear"
    return [clear, *signs, load[need], f"mov ${DATA}, %edi", store]


@both_cpus
@pytest.mark.parametrize("need", MASKED)
def test_a_masked_store_fires_only_for_what_it_writes(studio, quirky, need):
    if need not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU has no {need}")
    stores = MASKED[need].items()
    lines = [line for each in stores for line in masked_store(need, *each)]
    Debugger(studio, quirky).record(build(studio, lines)).recorded.succeeded()
    written = [(0, 2 * size) if "compress" in store else (size, 3 * size) for store, size in stores]
    # Guarded pages serve the first of these, and a debug register the others.
    for start, size in ((0, 64), (0, 1), (3, 1)):
        program = f"""watch$target::{DATA + start:#x}-{size}:write {{
            printf("%d %d\\n", arg0 - {DATA}, arg3); }}"""
        covering = [(start, 1) for at, length in written if at <= start < at + length]
        expected = written if size > 1 else covering
        assert [tuple(map(int, row)) for row in rows(studio, program)] == expected


@pytest.mark.parametrize(("setting", "done"), [("cld", 25), ("std", 73)], ids=["up", "down"])
def test_the_instant_of_a_write_names_its_iteration(studio, setting, done):
    first = DATA + 396 * (setting == "std")
    fill = [f"mov ${first}, %edi; mov $100, %ecx; mov $-1, %eax", setting, "rep stosl", "cld"]
    debugger = Debugger(studio).record(build(studio, fill))
    probe = f"watch$target::{DATA + 102:#x}-6:write"
    looks = ["p 100 - $rcx", f"p *(int *){DATA + 104}"]
    [[instant]] = rows(studio, f"{probe} {{ trace(instant); }}")
    assert values(debugger.say(*looks, flags=["--goto", instant])) == [str(done), "0"]
    stopped = studio.run(DTRACE, "--replay", studio.recording, "-n", f"{probe} {{ breakpoint(); }}")
    assert f"breakpoint() at {instant}\n" in stopped.err
