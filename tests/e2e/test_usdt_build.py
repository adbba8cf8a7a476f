"""dtrace -h and dtrace -G, as real Makefiles use them, and what other tools make of the result."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from building import Project
from harness import DTRACE, run

PROVIDER = """
#define Oid unsigned int
provider shop {
    probe order__placed(Oid id, char *item, short change);
    probe closed();
};
#pragma D attributes Evolving/Evolving/Common provider shop provider
"""

MAIN = r"""
#include <stdio.h>
#include "probes.h"
void close_shop(void);
int main(int argc, char **argv)
{
    (void)argv;
    printf("enabled %d\n", SHOP_ORDER_PLACED_ENABLED() ? 1 : 0);
    fflush(stdout);
    SHOP_ORDER_PLACED(41 + argc, "tea", -argc);
    close_shop();
    return 0;
}
"""

OTHER = """
#include "probes.h"
void close_shop(void);
void close_shop(void) { if (SHOP_CLOSED_ENABLED()) SHOP_CLOSED(); }
"""

STRICT = "-Wall -Wextra -Wconversion -Wcast-qual -Wshadow -pedantic -Werror"
COLLECTED = "-ffunction-sections -fdata-sections -Wl,--gc-sections"
COMPILERS = {
    "c89": "gcc -O0 -std=c89 -Wbad-function-cast",
    "lto": f"gcc -O2 -flto -flto-partition=max {COLLECTED}",
    "c++": "g++ -O2 -xc++ -Wold-style-cast -Wuseless-cast -static",
    "clang": f"clang -O2 -fuse-ld=lld {COLLECTED}",
    "clang-lto": "clang++ -O2 -xc++ -Wold-style-cast -flto -fuse-ld=lld",
    "thin-lto": "clang -O2 -flto=thin -fuse-ld=lld",
}


@pytest.fixture
def shop(tmp_path):
    return Project(tmp_path, {"probes.d": PROVIDER, "main.c": MAIN, "other.c": OTHER})


def build(shop, compiler="gcc -O2"):
    shop.sh("dtrace -h -C -s probes.d && dtrace -G -C -s probes.d")
    shop.sh(f"{compiler} {STRICT} main.c other.c -xnone probes.o -o shop && strip shop")
    return shop.path / "shop"


def sites(shop, program="shop"):
    notes = shop.sh(f"readelf -n {program}")
    return {name: int(at, 16) for name, at in re.findall(r"Name: (\S+)\s+Location: (\w+)", notes)}


@pytest.mark.unprivileged
@pytest.mark.parametrize("compiler", COMPILERS.values(), ids=COMPILERS)
def test_gdb_stops_at_the_probes_of_a_stripped_program(shop, compiler):
    assert run(build(shop, compiler)).clean().out == "enabled 0\n"
    commands = [
        "break -probe-stap shop:order__placed",
        "break -probe-stap shop:closed",
        "run",
        r'printf "<%u %s %d>\n", $_probe_arg0, $_probe_arg1, $_probe_arg2',
        "x/6xb $pc",
        "continue",
        r'printf "<%d arguments>\n", $_probe_argc',
    ]
    options = [word for command in commands for word in ("-ex", command)]
    out = run("gdb", "-nx", "-batch", *options, shop.path / "shop").succeeded().out
    assert "enabled 1\n" in out
    assert re.findall(r"^<(.*)>$", out, re.MULTILINE) == ["42 tea -1", "0 arguments"]
    assert "0x90\t0x0f\t0x1f\t0x44\t0x00\t0x00" in out
    assert "unstir" in shop.sh("readelf -n shop")


def test_bpftrace_sees_the_probes(shop):
    program = build(shop)
    script = f"""usdt:{program}:shop:order__placed /pid == cpid/ {{
        printf("<%u %s %d>\\n", arg0, str(arg1), arg2); }}"""
    out = run("bpftrace", "-e", script, "-c", program).succeeded().out
    assert "enabled 1\n" in out
    assert "<42 tea -1>\n" in out


@pytest.mark.unprivileged
def test_header_is_enough_for_a_library(shop):
    shop.sh("dtrace -h -C -s probes.d && gcc -O2 -shared -fPIC other.c -Wl,-z,defs,-z,text -o l.so")
    assert list(sites(shop, "l.so")) == ["closed"]
    assert "shop_" not in shop.sh("nm -D l.so")


@pytest.mark.unprivileged
def test_site_in_a_function_that_several_units_define(shop):
    shared = '#include "probes.h"\n__attribute__((noinline)) inline void f() { SHOP_CLOSED(); }\n'
    shop.write({"a.cc": shared + "void g() { f(); }", "b.cc": shared + "int main() { f(); }"})
    shop.sh("dtrace -h -C -s probes.d && g++ -O2 a.cc b.cc -o shop")
    notes = shop.sh("readelf -n shop")
    assert (notes.count("Name: closed"), notes.count("  unstir ")) == (1, 1)


# What PostgreSQL, CPython and Ruby do, with the prefix that each ends up with.
RECIPES = {
    "TRACE_SHOP_": r"""
        dtrace -C -h -s probes.d -o probes.h.tmp
        sed -e 's/SHOP_/TRACE_SHOP_/g' -e 's/( *char \*/(const char */g' probes.h.tmp >probes.h
        gcc -O2 -c main.c other.c
        dtrace -C -G -s probes.d main.o other.o -o probes.o""",
    "ShopTrace_": """
        dtrace -C -o probes.h -h -s probes.d
        sed -i 's/SHOP_/ShopTrace_/' probes.h
        gcc -O2 -flto -c main.c other.c
        dtrace -64 -C -o probes.o -G -s probes.d main.o other.o""",
    "SHOP_DTRACE_": r"""
        dtrace -xnolibs -o probes.h.tmp -h -C -I. -s probes.d
        sed -e 's/SHOP_/SHOP_DTRACE_/g' -e 's/PROBES_H_TMP/SHOP_PROBES_H/' \
            -e 's/, char \*/, const char */g' probes.h.tmp >probes.h
        grep -q '^#ifndef _SHOP_PROBES_H$' probes.h
        gcc -O2 -c main.c other.c && cp main.o before.o
        dtrace -G -C -I. -s probes.d -o probes.o main.o other.o
        cmp main.o before.o""",
}


@pytest.mark.unprivileged
@pytest.mark.parametrize("prefix", RECIPES)
def test_makefile_that_edits_the_header(shop, prefix):
    shop.write({"main.c": MAIN.replace("SHOP_", prefix), "other.c": OTHER.replace("SHOP_", prefix)})
    shop.sh(RECIPES[prefix])
    shop.sh("gcc -O2 -flto main.o other.o probes.o -Wl,--fatal-warnings -o shop && ./shop")
    assert sorted(sites(shop)) == ["closed", "order__placed"]
    assert "SHOP_" not in shop.sh("nm probes.o")


@pytest.mark.unprivileged
@pytest.mark.parametrize("text", ["BEGIN", "BEGIN{}", "BEGIN { trace(`no_such_symbol); }"])
def test_configure_check(shop, text):
    shop.write({"conftest.d": text, "main.c": "int main(void) { return 0; }"})
    shop.sh("dtrace -G -s conftest.d -o conftest.o && gcc main.c conftest.o -o shop")
    assert re.search(r"GNU_STACK.* RW ", shop.sh("readelf -lW shop"))


@pytest.mark.unprivileged
def test_outputs_are_named_after_the_provider_file_and_overwritten(shop):
    shop.write({"probes.h": "stale " * 10000})
    shop.sh("mkdir src && mv probes.d src && cp src/probes.d plain")
    shop.sh("dtrace -hCs src/probes.d && dtrace -GCs src/probes.d && dtrace -GCs plain")
    assert "stale" not in (shop.path / "probes.h").read_text()
    assert (shop.path / "probes.o").read_bytes() == (shop.path / "d.out").read_bytes()


def test_needs_no_root_and_no_kernel_types():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(DTRACE, folder)
        project = Project(Path(folder), {"probes.d": PROVIDER + "provider b { probe c(what *); };"})
        for flag in ("-h", "-G"):
            opened = project.sh(
                f"strace -e trace=openat,bpf -u nobody ./dtrace {flag} -C -s probes.d 2>&1"
            )
            assert "probes.d" in opened
            assert not re.search(r'"/sys/|"/proc/k|bpf\(', opened)
        assert all((project.path / f"probes.{kind}").stat().st_uid for kind in "ho")


@pytest.mark.unprivileged
@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("provider a { probe b(int) };", "-h", "bad.d:1:27: syntax error"),
        ("struct s { int x; }; provider a { probe b(struct s); };", "-G", "pass a pointer"),
        ("provider a { probe b__c(); probe b_c(); };", "-h", "both define the macro A_B_C"),
        ("provider a { probe b(); };", "-G missing.o", "cannot read the object missing.o"),
        ("provider a { probe b(); };", "-G bad.o", "bad.o is an input too"),
        ("provider a { probe b(); };", "-h -o bad.d", "bad.d is an input too"),
        ("provider a { probe b(); };", "-h -o /dev/full", "No space left"),
        ("provider a { probe b(); };", "-h -s bad.d", "-h needs -o"),
    ],
)
def test_mistake_harms_no_file(shop, text, arguments, message):
    files = {"bad.d": text, "bad.h": "header", "bad.o": "object"}
    shop.write(files)
    result = run(DTRACE, "-s", "bad.d", *arguments.split(), cwd=shop.path)
    assert result.status == 1
    assert message in result.err
    assert {name: (shop.path / name).read_text() for name in files} == files


@pytest.mark.unprivileged
@pytest.mark.sanitized
def test_what_cannot_travel_costs_a_warning(shop):
    header = "typedef int lanes __attribute__((vector_size(16)));\nstatic const int limit = 3;\n"
    shop.write({"t.h": header, "p.d": '#include "t.h"\nprovider a { probe b(who_t, what_t *); };'})
    err = run(DTRACE, "-hCs", "p.d", cwd=shop.path).succeeded().err
    first, second = re.findall(r"^dtrace: (.*)", err, re.MULTILINE)
    assert first.startswith("t.h:1:1: scripts will not know this type")
    assert "who_t is not declared, so probe 'b' passes it as a long" in second
