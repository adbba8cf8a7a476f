"""Any well-typed script loads, runs to its end, and does the same wherever its clauses run."""

import random
import re

import pytest

from harness import DTRACE, IN_GUEST, WITHOUT_CAPABILITIES, dtrace, run

DECLARATIONS = """
struct pair { char small; int64_t big; uint16_t flag:3; int cells[4]; };
int g_int; uint8_t g_byte; int64_t g_long; string g_text; int g_cells[8]; struct pair g_pair;
int64_t by_int[int]; int by_text[string, int]; string names[int]; struct pair pairs[string];
self int t_int; self uint64_t t_long; self string t_text; self int t_table[int];
self struct pair t_pair;
this int l_int; this short l_short; this string l_text; this struct pair l_pair; this int *l_cells;
inline int doubled = g_int * 2;
inline string tagged[int n] = strjoin("n", lltostr(n));
"""

# Each <name> in a rule is replaced by one of that name's rules. Rules with none end the descent.
GRAMMAR = {
    "place": """g_int; g_byte; g_long; self->t_int; self->t_long; this->l_int; this->l_short;
        g_pair.small; g_pair.flag; self->t_pair.big; this->l_pair.flag;
        by_int[<int>]; by_text[<text>, <int>]; self->t_table[<int>]; g_cells[(<int>) & 7];
        pairs[<text>].big; this->l_pair.cells[(<int>) & 3]; g_cells[this->l_short]""",
    "text_place": "g_text; self->t_text; this->l_text; names[<int>]",
    "int": """0; 1; 7; 300; (-1); 0x7fffffff; 0xffffffffffULL; pid; tid; ppid; uid; cpu; errno;
        arg0; arg1; arg5; timestamp; vtimestamp; walltimestamp; rand(); doubled; curthread->tgid;
        id; <place>; <place>; <place>; (<int> <operator> <int>); (<int> <operator> <int>);
        (<int> / (<int> | 1)); (<int> % (<int> | 2)); (<int> << (<int> & 31));
        (<int> >> (<int> & 31));
        (!<int>); (~<int>); (-<int>); ((<type>)<int>); (<int> ? <int> : <int>); (<place>++);
        (<text> <comparison> <text>); strlen(<text>); index(<text>, <text>);
        rindex(<text>, <text>, <int>); strtoll(<text>); htons(<int>); ntohll(<int>);
        progenyof(<int>); (strstr(<text>, <text>) != NULL); (*(int *)copyin(<int>, 4))""",
    "text": """execname; ""; "a"; "/usr/lib/../bin/"; "12, 34"; probefunc; probename;
        curpsinfo->pr_fname; <text_place>; <text_place>; strjoin(<text>, <text>);
        substr(<text>, <int>); substr(<text>, <int>, <int>); lltostr(<int>); toupper(<text>);
        tolower(<text>); basename(<text>); dirname(<text>); cleanpath(<text>); tagged[<int>];
        (<int> ? <text> : <text>); strchr(<text>, 'a'); strrchr(<text>, <int>);
        strtok(<text>, <text>); json(<text>, <text>); copyinstr(<int>);
        copyinstr(arg1, <int> & 63)""",
    "statement": """g_int++; g_pair = this->l_pair; self->t_pair = g_pair;
        <place> = <int>; <place> = <int>; <place> += <int>; <place> ^= <int>; <place> = 0;
        <text_place> = <text>; <text_place> = <text>; pairs[<text>] = g_pair; trace(<int>);
        trace(<text>); printf("%d %s %x", <int>, <text>, <int>); @count[<text>] = count();
        @sum[(int)<int>, <text>] = sum(<int>); @min = min(<int>); @max[<text>] = max(<int>);
        @avg = avg(<int>); @stddev = stddev(<int>); @powers[<text>] = quantize(<int>);
        @linear = lquantize(<int>, -10, 50, 5); @log = llquantize(<int>, 10, 0, 4, 20);
        <int> ? printf("%s", <text>) : 1; this->l_cells = (int *)alloca(16 + (<int> & 15));
        this->l_cells[<int> & 3] = <int>; bcopy(g_cells, alloca(32), <int> & 31);
        if (<int>) { <block> }; if (<int>) { <block> } else { <block> }""",
    "operator": "+; -; *; &; |; ^; &&; ||; ^^; <; ==; >=",
    "comparison": "==; !=; <; >=",
    "type": "char; uint8_t; short; uint16_t; int; uint32_t; int64_t; uint64_t",
}
RULES = {name: re.split(r";\s+", rules) for name, rules in GRAMMAR.items()}
REFERENCE = re.compile(r"<(\w+)>")
FINAL_RULES = {
    name: [rule for rule in rules if not REFERENCE.search(rule)] for name, rules in RULES.items()
}

# A probe, and what confines it to this test's own processes.
PROBES = [
    ("BEGIN", "1"),
    ("END", "1"),
    ("syscall::getpriority:entry", "pid == $target"),
    ("syscall::getpriority:return, syscall::openat:entry", "pid == $target"),
    ("syscall:::entry", "pid == $target"),
    ("profile-997", "pid == $target"),
    ("tick-1ms", "pid == $target"),
]


USER_PROBES = ["BEGIN", "END", "pid$target::countdown:entry", "app$target:::step-taken"]
USER_PROBES += ["pid$target::ten:entry, pid$target::add:entry"]
# What differs from run to run, or needs the kernel.
UNSTEADY = re.compile(
    r"\b(p?pid|tid|id|cpu|errno|\w*timestamp|arg[15]|curthread->\w+|progenyof(?=\())\b(?!\$)|rand\(\)"
)


def expand(chance, name, depth):
    if name == "block":
        statements = (expand(chance, "statement", depth) for _ in range(chance.randint(1, 4)))
        return " ".join(text if text.endswith("}") else f"{text};" for text in statements)
    rule = chance.choice(RULES[name] if depth > 0 else FINAL_RULES[name])
    return REFERENCE.sub(lambda match: expand(chance, match[1], depth - 1), rule)


def generate(seed, probes=PROBES):
    chance = random.Random(seed)
    lines = [f"#pragma D option strsize={chance.choice([32, 256, 256, 1024])}", DECLARATIONS]
    for _ in range(chance.randint(5, 25)):
        probe, confinement = chance.choice(probes)
        predicate = f"{confinement} && ({expand(chance, 'int', 2)} || pid)"
        lines.append(f"{probe} /{predicate}/ {{ {expand(chance, 'block', chance.randint(2, 6))} }}")
    lines.append('END { printf("\\nreached the end\\n"); }')
    return "\n".join(lines)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.guest] * (seed < 12)) for seed in range(60)]
)
def test_script_loads_and_runs(script, seed):
    result = dtrace("-qs", script(generate(seed)), "-c", "fire 3").succeeded()
    assert "\nreached the end\n" in result.out
    # The scripts do follow wild pointers and indexes, which must cost no more than a fault.
    # Older kernels also refuse thread storage to a timer that interrupts another use of it.
    tolerated = re.compile("on enabled probe" + ("|dynamic variable drop" if IN_GUEST else ""))
    said = [line for line in result.complaints if line.startswith("dtrace:")]
    assert [line for line in said if not tolerated.search(line)] == []


@pytest.mark.parametrize("seed", range(25))
def test_script_does_the_same_inside_the_process(script, tmp_path, seed):
    text = generate(seed, [(probe, "1") for probe in USER_PROBES])
    text = text.replace("curpsinfo->pr_fname", "probefunc")
    steady = UNSTEADY.sub(lambda match: "~" if match[0] == "progenyof" else "arg0", text)
    path = script(steady + 'ERROR { printf("fault %d\\n", arg4); }')

    def output(*words):
        log = tmp_path / "log"
        log.unlink(missing_ok=True)
        run(*words, "-qs", path, "-o", log, "-c", "app calls marks").succeeded()
        return log.read_bytes()

    expected = output(DTRACE, "-xinprocess=off")
    assert b"reached the end" in expected
    assert output(DTRACE) == expected
    assert output(*WITHOUT_CAPABILITIES, DTRACE) == expected
