"""The types of a provider file, as scripts see them in a stripped program."""

import os
import struct

import pytest

from building import Project
from harness import Process, run, tracing

TYPES = """
#include <assert.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>

typedef enum { DIRECTION_IN = 1, DIRECTION_OUT } direction_t;
enum verdict { VERDICT_DROP = -1, B_TRUE = 70, TCP_CLOSE = 71, HUGE = 0x100000000 };
struct file;
typedef struct flow {
    struct in_addr peer;
    direction_t direction;
    unsigned state : 3;
    int credit : 5;
    char name[8];
    const char *string;
    struct flow *twin;
    struct file *opaque;
    union { uint16_t port; uint8_t halves[2]; };
} flow_t;
static_assert(sizeof(flow_t) == 56, "layout");
static inline int twice(int x) { for (;;) return 2 * x; }
"""

PROVIDER = """
#include "types.h"
provider gate {
    probe flow__hit(flow_t *flow, direction_t, const char *label, bool, signed char, double, float);
    probe many(int, int, int, int, int, int, int, int, int, int, int, int, int, int, int, long);
    probe opened(int, struct flow *flow) : (conninfo_t *flow, int);
};
"""

MAIN = """
#include "types.h"
#include "probes.h"
int main(int argc, char **argv)
{
    long secret = 99;
    flow_t twin = { .name = "twin" };
    flow_t flow = { { 0x0100007f }, DIRECTION_OUT, 5, -3, "web", "text", &twin,
                    (struct file *)&secret, { 0x0102 } };
    GATE_FLOW_HIT(&flow, DIRECTION_IN, argv[0], argc << 8, 255 * argc, argc * 1.5, 0.25);
    flow.state = 6;
    GATE_OPENED(7, &flow);
    volatile int n = argc;
    GATE_MANY(n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9, n + 10, n + 11,
              n + 12, n + 13, n + 14, -n);
}
"""

BUILD = "dtrace -hCs probes.d && gcc -O2 -flto main.c -o main && strip main"
HIT = "gate$target:::flow-hit"


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    files = {"types.h": TYPES, "probes.d": PROVIDER, "main.c": MAIN}
    project = Project(tmp_path_factory.mktemp("gate"), files)
    project.sh(BUILD)
    return project


def shown(project, probe, form, values, before=""):
    return project.trace(f'{before} {probe} {{ printf("{form}", {values}); }}').clean().out


@pytest.mark.parametrize(
    ("form", "values", "expected"),
    [
        ("%d %s %d %d", "args[1], args[2], args[3], args[4]", "1 ./main 1 -1"),
        ("%.2f %.2f", "args[5], args[6]", "1.50 0.25"),
        ("%x %d %d", "args[0]->peer.s_addr, args[0]->state, args[0]->credit", "100007f 5 -3"),
        ("%s %s %s", "args[0]->name, args[0]->string, args[0]->twin->name", "web text twin"),
        ("%x %d", "args[0]->port, args[0]->halves[1]", "102 1"),
        ("%d %d %x", "args[0]->direction == DIRECTION_OUT, VERDICT_DROP, HUGE", "1 -1 100000000"),
        ("%d %d", "B_TRUE, TCP_CLOSE", "70 71"),  # a library and the kernel have these too
        ("%d %d", "sizeof(flow_t), offsetof(struct flow, twin)", "56 32"),
        ("%d", "((struct flow *)arg0)->state", "5"),
        ("%d", "((flow_t *)copyin(arg0, sizeof(flow_t)))->state", "5"),
    ],
)
def test_arguments_and_names(gate, form, values, expected):
    assert shown(gate, HIT, form, values) == expected


def test_names_outside_the_clause(gate):
    script = f"""flow_t kept;
        inline string way[direction_t d] = d == DIRECTION_OUT ? "out" : "in";
        {HIT} {{ kept = *args[0]; }}
        END {{ printf("%s %s ", way[kept.direction], kept.name); print(kept.direction); }}"""
    assert gate.trace(script).clean().out == "out web direction_t DIRECTION_OUT\n"


@pytest.mark.sanitized
def test_print(gate):
    out = gate.trace(f"{HIT} {{ print(args[0]); }}").clean().out
    assert "direction_t direction = DIRECTION_OUT\n" in out
    assert 'char [8] name = [ "web" ]\n' in out


def test_more_arguments_than_registers(gate):
    values = ", ".join(f"args[{i}]" for i in range(16))
    assert shown(gate, "gate$target:::many", "%d " * 16, values).split() == [
        *map(str, range(1, 16)),
        "-1",
    ]


def test_opaque_structure_is_the_scripts_to_define_and_never_the_kernels(gate):
    assert "only declares struct file" in gate.trace(f"{HIT} {{ args[0]->opaque->f_flags }}").err
    assert shown(gate, HIT, "%d", "args[0]->opaque->v", "struct file { long v; };") == "99"


def test_translated_arguments(gate):
    translator = """translator conninfo_t <struct flow *f> {
        ci_local = lltostr(((struct flow *)copyin((uintptr_t)f, sizeof(struct flow)))->state); };"""
    assert shown(gate, "gate$target:::opened", "%s", "args[0]->ci_local", translator) == "6"


def test_listing(gate):
    assert "args[0]: flow_t *\n\t\targs[1]: direction_t\n" in gate.trace(HIT, "-lv").clean().out


@pytest.mark.parametrize(
    ("offset", "word", "warning"),
    [(20, 2, "has version 2, which needs a later dtrace"), (28, 1 << 30, "types is damaged")],
)
def test_unreadable_note_leaves_plain_integers(gate, offset, word, warning):
    gate.sh("objcopy --dump-section .note.unstir.types=note main copy")
    note = bytearray((gate.path / "note").read_bytes())
    struct.pack_into("<I", note, offset, word)
    (gate.path / "note").write_bytes(note)
    gate.sh("objcopy --update-section .note.unstir.types=note main copy")
    result = gate.trace(f'{HIT} {{ printf("%d", args[4]); }}', program="./copy").succeeded()
    assert result.out == "-1"
    (complaint,) = result.complaints
    assert warning in complaint


LAYOUTS = """
#include <stdint.h>
#include <sys/epoll.h>
#define LAST unsigned char last
struct a { char c; uint32_t w; LAST; } __attribute__((packed));
struct __attribute__((__packed__)) b { char c : 7; long w : 40; int : 0; LAST; };
struct c { char c; int __attribute__((aligned(16))) w; _Alignas(long) char d, e; LAST; };
typedef struct { char c; long w __attribute__((packed)); LAST; } __attribute__((aligned(32))) d_t;
struct d { char c; d_t inner; struct epoll_event event; LAST; };
#pragma pack(push, 2)
struct e { char c; long w; int bits : 30, more : 9; LAST; };
#pragma pack(pop)
enum __attribute__((packed)) small { SMALL = 300 };
typedef uint64_t loose_t __attribute__((aligned(4)));
struct f { char c; enum small s; loose_t w; _Atomic int n; LAST; };
"""


@pytest.mark.sanitized
def test_layouts_are_the_compilers(tmp_path):
    values = ", ".join(f"sizeof(struct {s}), offsetof(struct {s}, last)" for s in "abcdef")
    printed = f'printf("{"%lu " * 12}\\n", {values});'
    files = {
        "layouts.h": LAYOUTS,
        "probes.d": '#include "layouts.h"\nprovider gate { probe go(); };',
        "main.c": '#include <stddef.h>\n#include <stdio.h>\n#include "layouts.h"\n'
        f'#include "probes.h"\nint main(void) {{ GATE_GO(); {printed} }}',
    }
    project = Project(tmp_path, files)
    project.sh(BUILD)
    first, second = project.trace(f"gate$target:::go {{ {printed} }}").clean().out.splitlines()
    assert first == second


@pytest.mark.parametrize(
    "compiler", ["gcc -fuse-ld=bfd", "gcc -fuse-ld=gold", "clang -fuse-ld=lld"]
)
def test_enabled_macro(tmp_path, compiler):
    files = {
        "probes.d": "provider gate { probe on(int); probe off(); };",
        "main.c": '#include "probes.h"\n'
        "int main(void) { GATE_OFF(); GATE_ON(10 * GATE_ON_ENABLED() + GATE_OFF_ENABLED()); }",
    }
    project = Project(tmp_path, files)
    project.sh(f"dtrace -hs probes.d && dtrace -Gs probes.d && {compiler} main.c probes.o -o main")
    assert shown(project, "gate$target:::on", "%d", "args[0]") == "10"


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_process_that_starts_later_has_its_types_and_its_semaphore(tmp_path, linker):
    files = {
        "probes.d": "struct s { int on; }; provider later { probe go(struct s *); };",
        "main.c": '#include "probes.h"\n#include <stdio.h>\n'
        'int main(void) { puts(""); fflush(0); getchar(); int on = LATER_GO_ENABLED();'
        " LATER_GO(&on); }",
    }
    project = Project(tmp_path, files)
    project.sh(f"dtrace -hs probes.d && gcc -fuse-ld={linker} main.c -o main")
    script = f'later*:::go /ppid == {os.getpid()}/ {{ printf("%d", args[0]->on); }}'
    with Process(tmp_path / "main") as first:
        first.read_line()
        with tracing(script) as tracer:
            run(tmp_path / "main").clean()
            assert tracer.stop().clean().out == "1\n"
