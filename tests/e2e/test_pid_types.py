"""Typed args[] of pid probes, from the DWARF that real compilers write."""

import pytest

from building import Project

C = """
#include <stdbool.h>
#define KEPT __attribute__((noinline))
#define USE(value) __asm__ volatile("" :: "g"(value) : "memory")
enum colour { RED = -2, BLUE = 200 };
typedef struct node { int key; unsigned low : 3; int high : 7; enum colour colour;
                      const char *name; struct node *next; short grid[2][3]; } node_t;
struct pair { long a; int b; };
struct three { char bytes[3]; };
struct mixed { double d; long l; };
struct big { long words[4]; };
struct hidden;

KEPT int visit(const node_t *node, bool flag, signed char small, struct hidden *hidden)
{ USE(node); USE(flag); USE(small); USE(hidden); return -node->key; }
KEPT long spread(double d, int a, struct mixed m, struct three t, struct big big, struct pair p,
                 struct pair q, long r, long double e, short s)
{ return d + a + m.l + m.d + t.bytes[2] + big.words[3] + p.a + p.b + q.a + q.b + r + e + s; }
KEPT struct big make_big(int seed) { return (struct big){ { seed, 0, 0, seed + 1 } }; }
KEPT struct pair make_pair(int seed) { return (struct pair){ seed, -seed }; }
static KEPT long trimmed(long unused, long kept) { USE(kept); return kept * 3; }
typedef union { int *number; char *text; } either_t __attribute__((transparent_union));
KEPT void either(either_t first, int second) { USE(first.text); USE(second); }
struct hidden *get_hidden(void);

int main(int argc, char **argv)
{
    node_t last = { .name = "last" };
    node_t first = { 7, 5, -9, RED, "first", &last, { { 0 }, { 1, 2, 3 } } };
    USE(visit(&first, argc, -argc, get_hidden()));
    USE(spread(argc, argc + 1, (struct mixed){ 1, 3 }, (struct three){ { 4, 5, 6 } },
               (struct big){ { 0, 0, 0, 7 } }, (struct pair){ 8, -9 }, (struct pair){ 10, 11 },
               12, 13, -14));
    either(&first.key, argc + 49);
    USE(make_big(argc + 19).words[3]);
    USE(make_pair(argc + 29).b);
    USE(trimmed((long)argv, argc + 39) + trimmed(0, argc + 39));
}
"""

HIDDEN = """
struct hidden { int secret; } the_hidden = { 77 };
struct hidden *get_hidden(void) { return &the_hidden; }
"""

C_EXPECTED = {
    "visit:entry": {
        "args[0]->key, args[0]->low, args[0]->high, args[0]->grid[1][2]": "7 5 -9 3",
        "args[0]->colour == RED, BLUE, sizeof(node_t), strlen(args[0]->next->name)": "1 200 48 4",
        "args[1], args[2], args[3]->secret": "1 -1 77",
    },
    "visit:return": {"args[1]": "-7"},
    "spread:entry": {
        "args[1], args[3].bytes[2], args[4].words[3], args[5].a, args[5].b": "2 6 7 8 -9",
        "args[6].a, args[6].b, args[7], args[9]": "10 11 12 -14",
    },
    "make_big:entry": {"args[0]": "20"},
    "make_big:return": {"args[1]->words[3]": "21"},
    "make_pair:return": {"args[1].a, args[1].b": "30 -30"},
    "trimmed*:entry": {"args[1]": "40"},
    "either*:entry": {"args[1]": "50"},
}

CPP = """
#include <string>
#define KEPT __attribute__((noinline))
namespace shop {
struct named { const char *name = "base"; int count = 1; };
struct item : named {
    int count = 2;
    static int total;
    KEPT item(int n) : count(n) {}
    KEPT virtual int add(const int &more) { return count += more; }
};
struct owner { long value; KEPT ~owner() { asm volatile(""); } };
struct holder { owner inner; };
struct plain { long value; plain(long v) : value(v) {} plain(const plain &) = default; };
struct empty {};
enum class mode : unsigned char { fast = 250 };
KEPT long take(empty, holder h, plain p, std::string s, mode m)
{ return h.inner.value + p.value + s.size() + long(m); }
KEPT owner give(long value) { return { value }; }
template <typename... T> KEPT long sum(T... values) { return (values + ...); }
}
int main(int argc, char **)
{
    shop::item item(argc + 4);
    item.add(argc + 9);
    asm volatile("" :: "r"(&item) : "memory");
    return !(shop::take({}, { { 3 } }, 4, "hello", shop::mode::fast) + shop::give(argc + 5).value +
             shop::sum(argc, 2L * argc));
}
"""

CPP_EXPECTED = {
    "*4itemC*:entry": {"args[1]": "5"},
    "*4item3add*:entry": {"args[0]->count, *args[1], strlen(args[0]->name)": "5 10 4"},
    "*4take*:entry": {
        "args[1]->inner.value, args[2].value, args[3]->_M_string_length, args[4]": "3 4 5 250"
    },
    "*4give*:entry": {"args[0]": "6"},
    "*4give*:return": {"args[1]->value": "6"},
    "*3sum*:entry": {"args[0], args[1]": "1 2"},
}

RUST = """
pub struct Order { pub small: u8, pub id: u64, pub weights: [u16; 8] }
#[inline(never)] #[no_mangle]
pub fn place(order: &Order, _price: f64, name: &str, delta: i32, gift: Option<&u8>) -> i64 {
    let delta = delta + *gift.unwrap_or(&9) as i32;
    unsafe { std::arch::asm!("/* {} {} {} {:e} */", in(reg) order, in(reg) name.as_ptr(),
                             in(reg) name.len(), in(reg) delta) };
    order.id as i64 - name.len() as i64 + delta as i64
}
fn main() {
    let n = std::env::args().count();
    let order = Order { small: 1, id: n as u64 + 1, weights: [9; 8] };
    let sum = place(&order, 0.5, &"teapot"[n..], -(n as i32), Some(&(n as u8)));
    std::process::exit((sum != -3) as i32);
}
"""

RUST_EXPECTED = {
    "place:entry": {
        "args[0]->small, args[0]->id, args[0]->weights[7]": "1 2 9",
        "args[2].length, args[2].data_ptr[0], args[3]": "5 101 -1",
        "args[4].discriminant != 0, *args[4].Some.__0": "1 1",
    },
    "place:return": {"args[1]": "-3"},
}


def check(project, expected):
    script, wanted = "", set()
    for probe, rows in expected.items():
        for values, text in rows.items():
            form = " ".join(["%d"] * len(text.split()))
            script += f'pid$target:a.out:{probe} {{ printf("{probe} {form}\\n", {values}); }}\n'
            wanted.add(f"{probe} {text}")
    assert set(project.trace(script).clean().out.splitlines()) == wanted


@pytest.fixture
def c(tmp_path):
    return Project(tmp_path, {"main.c": C, "hidden.c": HIDDEN})


@pytest.mark.parametrize(
    "compiler",
    ["gcc -O0 -gdwarf-2", "gcc -O2 -g -gz", "gcc -O1 -g -fdebug-types-section", "clang -O2 -g"],
)
def test_c(c, compiler):
    c.sh(f"{compiler} main.c hidden.c -o main")
    check(c, C_EXPECTED)


@pytest.mark.sanitized
def test_debug_file_that_shares_its_types_with_another(c):
    c.sh("""gcc -O1 -g main.c hidden.c -o main && cp main twin && dwz -m common -M common main twin
        objcopy --only-keep-debug main main.debug && objcopy -g --add-gnu-debuglink=main.debug main
        """)
    check(c, C_EXPECTED)
    c.sh("rm common && mkfifo common")
    assert "is missing" in c.trace("pid$target:a.out:visit:entry { args[0] }").err


@pytest.mark.parametrize("compiler", ["g++ -O1", "clang++ -O1 -fstandalone-debug"])
def test_cpp(tmp_path, compiler):
    project = Project(tmp_path, {"main.cc": CPP})
    project.sh(f"{compiler} -std=c++17 -g main.cc -o main")
    check(project, CPP_EXPECTED)


@pytest.mark.parametrize("level", [0, 2])
def test_rust(tmp_path, level):
    project = Project(tmp_path, {"main.rs": RUST})
    project.sh(f"rustc -g -C opt-level={level} -C prefer-dynamic main.rs")
    check(project, RUST_EXPECTED)


@pytest.mark.parametrize(
    ("flags", "clause", "message"),
    [
        ("-g", "spread:entry { args[0] }", "'d' of spread() cannot be read: it is in a floating"),
        ("-g", "spread:entry { args[2] }", "'m' of spread() cannot be read: it is in a floating"),
        ("-g -O2", "trimmed*:entry { args[0] }", "'unused' of trimmed() cannot be read"),
        ("", "visit:entry { args[0] }", "has no DWARF; build it with -g"),
        ("-g -gsplit-dwarf", "visit:entry { args[0] }", "split DWARF"),
    ],
)
def test_what_cannot_be_read_is_an_error(c, flags, clause, message):
    c.sh(f"gcc {flags} main.c hidden.c -o main")
    result = c.trace(f"pid$target:a.out:{clause}")
    assert result.status == 1
    assert message in result.err


def test_libdw_is_loaded_only_for_types(c):
    c.sh("gcc -g main.c hidden.c -o main")
    for value, is_loaded in [("arg1", False), ("args[1]", True)]:
        script = f"pid$target:a.out:visit:entry {{ x = {value}; }}"
        log = c.sh(f"LD_DEBUG=files dtrace -qn '{script}' -c ./main 2>&1")
        assert ("libdw.so" in log) == is_loaded
