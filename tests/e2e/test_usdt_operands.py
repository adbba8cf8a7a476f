"""Every form of operand that a SystemTap note may hold, read from a running program."""

import re

import pytest

from building import Project

# A site as any other tool may make one, with the operands left to the compiler.
SITE = r"""
#define SITE(name, operands, ...) __asm__ volatile("980: nop\n" \
    ".pushsection .note.stapsdt,\"?\",@note\n.balign 4\n.4byte 8, 982f - 981f, 3\n" \
    ".asciz \"stapsdt\"\n981: .8byte 980b, 0, 0\n" \
    ".asciz \"forms\", \"" name "\", \"" operands "\"\n982: .balign 4\n.popsection\n" \
    :: __VA_ARGS__ : "memory")
"""

MAIN = r"""
#include "site.h"
struct { long first; int second; } pair = { -11, -12 };
long table[] = { 20, 21, 22, 23 };
static __attribute__((used)) short twin = -31;
__thread int own[3] = { 40, 41, 42 };
char text[] = "abc";
void other(void);

__attribute__((noinline)) void fire(long i, int *p)
{
    volatile int local = -51;
    twin += (short)i;
    SITE("constants", "-4@%0 8@%1 1@%2", "n"(-5), "n"(1L << 40), "n"(200));
    SITE("registers", "-8@%0 -4@%1 2@%2 -1@%3 1@%h4", "r"(-i), "r"((int)-i), "r"((short)-i),
         "r"((char)-i), "Q"(0x1234 + i));
    SITE("memory", "-4@%0 -4@%1 -4@%2 -4@%3", "m"(local), "m"(*p), "m"(p[1]), "m"(p[i + 1]));
    SITE("symbols", "-8@%0 -4@%1 -8@%2 -2@%3", "m"(pair.first), "m"(pair.second), "m"(table[i]),
         "m"(twin));
    SITE("thread", "-4@%0 -4@%1", "m"(own[1]), "m"(own[i]));
#ifdef __PIE__
    SITE("address", "8@%0", "r"(text + 1));
#else
    SITE("address", "8@%0", "i"(text + 1));
#endif
    SITE("floats", "8f@%0 4f@%1 8f@%2", "r"(i * 1.25), "r"((float)i), "x"(i * 0.5));
}

int main(int argc, char **argv)
{
    fire(argc + 1, (int[]){ 60, 61, 62, 63 });
    other();
}
"""

OTHER = """
#include "site.h"
static __attribute__((used)) short twin = -70;
static __attribute__((noinline)) void hidden(void) { SITE("twin", "-2@%0", "m"(twin)); }
void other(void) { hidden(); }
"""

EXPECTED = {
    "constants": "-5 1099511627776 200",
    "registers": "-2 -2 65534 -2 18",
    "memory": "-51 60 61 63",
    "symbols": "-11 -12 22 -29",
    "thread": "41 42",
    "twin": "-70",
}

FIXED = "-fno-pie -no-pie"
# What the notes must hold for the test to mean anything.
COMPILERS = {
    "gcc -O2": r"@8\+pair\(%rip\)",
    f"gcc -O2 {FIXED}": r"@table\(,%r\w+,8\)",
    f"clang -O2 {FIXED}": r"@\$text\+1",
    f"gcc -O2 -masm=intel {FIXED}": r"@OFFSET FLAT:text\+1",
    "clang -O2 -masm=intel": r"@\[rip \+ offset pair\+8\]",
}


@pytest.fixture
def forms(tmp_path):
    return Project(tmp_path, {"site.h": SITE, "main.c": MAIN, "other.c": OTHER})


def clause(name, count):
    values = ", ".join(f"arg{i}" for i in range(count))
    return f'forms$target:::{name} {{ printf("{name}{" %d" * count}\\n", {values}); }}'


@pytest.mark.parametrize("compiler", COMPILERS)
def test_every_form(forms, compiler):
    notes = forms.sh(f"{compiler} main.c other.c -o main && readelf -n main")
    assert re.search(COMPILERS[compiler], notes)
    script = "".join(clause(name, len(values.split())) for name, values in EXPECTED.items())
    script += r"""forms$target:::address { printf("address %s\n", copyinstr(arg0)); }
        forms$target:::floats { printf("floats %.1f %.1f\n", args[0], args[1]); }"""
    lines = forms.trace(script).clean().out.splitlines()
    assert dict(line.split(" ", 1) for line in lines) == {
        **EXPECTED,
        "address": "bc",
        "floats": "2.5 2.0",
    }


@pytest.mark.sanitized
def test_symbols_of_a_debug_file_and_of_none(forms):
    forms.sh("gcc -O2 main.c other.c -o main && objcopy --only-keep-debug main main.debug")
    forms.sh("strip main && objcopy --add-gnu-debuglink=main.debug main")
    assert forms.trace(clause("twin", 1)).clean().out == "twin -70\n"
    forms.sh("rm main.debug")
    assert "its symbol was stripped away" in forms.trace(clause("twin", 1)).err
    for probe, index, reason in [("twin", 0, "stripped away"), ("floats", 2, "floating-point")]:
        result = forms.trace(f"forms$target:::{probe} {{ trace(args[{index}]); }}")
        assert result.status == 1
        assert reason in result.err


@pytest.mark.parametrize(
    ("site", "warning"),
    [
        ("980b + 1, 0, 0", "names a site that is not a nop"),
        ("pair, 0, 0", "names a site outside the code"),
        ("980b, 0, 980b", "names a semaphore that is misaligned or not writable"),
        ("980b, 0, 0\\n.byte 27", "has a name that is empty or not plain text"),
    ],
)
def test_damaged_note_costs_a_warning(forms, site, warning):
    damaged = SITE.replace("980b, 0, 0", site).replace("nop", "nop; xor %%eax, %%eax")
    forms.write({"other.c": OTHER.replace('#include "site.h"', damaged)})
    forms.sh("gcc -O2 main.c other.c -o main")
    result = forms.trace(clause("constants", 1)).succeeded()
    assert result.out == "constants -5\n"
    (complaint,) = result.complaints
    assert warning in complaint


def test_notes_of_a_file_whose_sections_were_moved(forms):
    base = (
        '.ifndef base\\n.pushsection .stapsdt.base,\\"a\\"\\nbase: .byte 0\\n.popsection\\n.endif'
    )
    moved = SITE.replace("980b, 0, 0", f"980b + 0x5000, base + 0x5000, 0\\n{base}")
    forms.write({"other.c": OTHER.replace('#include "site.h"', moved)})
    forms.sh("gcc -O2 main.c other.c -o main")
    assert forms.trace(clause("twin", 1)).clean().out == "twin -70\n"


def test_object_of_dtrace_brings_types_to_another_tools_sites(forms):
    forms.write({"forms.d": "enum e { COLD = -70 }; provider forms { probe twin(enum e); };"})
    forms.sh("dtrace -Gs forms.d && gcc -O2 main.c other.c forms.o -o main")
    assert forms.trace("forms$target:::twin { print(args[0]); }").clean().out == "enum e COLD\n"
