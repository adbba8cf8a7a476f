"""Generated integer expressions mean in D what they mean to the C compiler."""

import random

import pytest

from harness import dtrace, run

TYPE_BITS = {
    **dict.fromkeys(["char", "signed char", "unsigned char", "int8_t", "uint8_t"], 8),
    **dict.fromkeys(["short", "unsigned short", "int16_t", "uint16_t"], 16),
    **dict.fromkeys(["int", "unsigned int", "int32_t", "uint32_t"], 32),
    **dict.fromkeys(["long", "unsigned long", "long long", "int64_t", "uint64_t"], 64),
}
TYPES = list(TYPE_BITS)
SCOPES = ["", "self->", "this->"]
TOTAL_OPERATORS = ["+", "-", "*", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=", "&&", "||"]
STATEMENTS = 150

# Each language defines XOR() and the scopes in its own way; all other text is the same for both.
D_PROGRAM = """#define XOR(a, b) ((a) ^^ (b))
{declarations}
BEGIN {{ {assignments} }}
{clauses}
BEGIN {{ exit(0); }}
"""
C_PROGRAM = """#include <stdint.h>
#include <stdio.h>
#define XOR(a, b) (!(a) != !(b))
struct {{ {members} }} scopes[2], *self = scopes, *this = scopes + 1;
{members}
int main(void) {{ {assignments} {statements} }}
"""


class Generator:
    """Parentheses are often left out, so precedence is tested too, but never round a guard."""

    def __init__(self, seed, share_of_constants):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.share_of_constants = share_of_constants
        self.variables = [
            (f"{scope}v{i}", kind) for i, kind in enumerate(TYPES) for scope in SCOPES
        ]

    def bits(self, width):
        edge = 1 << self.pick([7, 8, 15, 16, 31, 32, 63, 64])
        small = self.random.randint(-9, 9)
        return self.pick([small, edge + small // 8, self.random.getrandbits(width)]) % (1 << width)

    def typed_constant(self, kind):
        return f"({kind}){self.bits(TYPE_BITS[kind]):#x}ULL"

    def constant(self):
        if self.random.random() < 0.5:
            return self.typed_constant(self.pick(TYPES))
        value = self.bits(self.pick([8, 32, 63]))
        digits = self.pick([str(value), hex(value), f"0{value:o}"])
        return digits + self.pick(["", "", "U", "L", "UL", "LL", "ull"])

    def leaf(self):
        is_constant = self.random.random() < self.share_of_constants
        return self.constant() if is_constant else self.pick(self.variables)[0]

    def operand_for(self, operator, depth, shift_mask=31):
        """Keeps clear of what C leaves undefined: dividing by 0 or -1, and shifting too far."""
        operand = self.expression(depth)
        if operator in ("/", "%"):
            return f"(({operand}) & ~3 | 2)"
        if operator in ("<<", ">>"):
            return f"(({operand}) & {shift_mask})"
        return operand

    def expression(self, depth):
        if depth == 0:
            return self.leaf()

        def inner():
            return self.expression(self.random.randrange(depth))

        def guarded(operators, left, shift_mask=31):
            operator = self.pick(operators)
            return f"({left} {operator} {self.operand_for(operator, depth - 1, shift_mask)})"

        def binary():
            return f"{inner()} {self.pick(TOTAL_OPERATORS[: self.pick([6, 6, 14])])} {inner()}"

        forms = [
            binary,
            binary,
            lambda: f"({binary()})",
            lambda: f"({binary()})",
            lambda: f"{self.pick('-+~~!')} {inner()}",
            lambda: f"({self.pick(TYPES)})({inner()})",
            lambda: f"({inner()} ? {inner()} : {inner()})",
            lambda: guarded(["/", "%"], inner()),
            lambda: guarded(["<<", ">>"], inner()),
            lambda: guarded(["<<", ">>"], f"({self.pick(['', 'u'])}int64_t)({inner()})", 63),
            lambda: f"XOR({inner()}, {inner()})",
        ]
        return self.pick(forms)()

    def statement(self):
        if self.random.random() < 0.75:
            value = self.expression(self.random.randint(1, 4))
            return f'printf("%lld %d\\n", (long long)({value}), (int)sizeof({value}));'
        name = self.pick(self.variables)[0]
        operator = self.pick(["", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"])
        assignment = f"{name} {operator}= {self.operand_for(operator, 2)}"
        change = self.pick([assignment] * 6 + [f"{name}++", f"++{name}", f"{name}--", f"--{name}"])
        return f'printf("%lld ", (long long)({change})); printf("%lld\\n", (long long){name});'


def declare_in_d(name, kind):
    scope, _, bare = name.rpartition("->")
    return f"{scope} {kind} {bare};"


@pytest.mark.sanitized
@pytest.mark.parametrize("share_of_constants", [0, 0.4, 1], ids=["variables", "mixed", "constants"])
@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.guest), *range(1, 8)])
@pytest.mark.ways("auto", "powerless")
def test_kernel_agrees_with_the_c_compiler(script, tmp_path, seed, share_of_constants):
    generator = Generator(seed, share_of_constants)
    variables = generator.variables
    assignments = "\n".join(
        f"{name} = {generator.typed_constant(kind)};" for name, kind in variables
    )
    statements = [generator.statement() for _ in range(STATEMENTS)]

    members = " ".join(f"{kind} v{i};" for i, kind in enumerate(TYPES))
    in_c = C_PROGRAM.format(
        members=members, assignments=assignments, statements="\n".join(statements)
    )
    run("gcc", "-w", "-fwrapv", "-o", tmp_path / "oracle", script(in_c, "oracle.c")).clean()
    expected = run(tmp_path / "oracle").clean().out.splitlines()

    in_d = D_PROGRAM.format(
        declarations="\n".join(declare_in_d(*variable) for variable in variables),
        assignments=assignments,
        clauses="\n".join(f"BEGIN {{ {statement} }}" for statement in statements),
    )
    printed = dtrace("-qCs", script(in_d)).clean().out.strip().splitlines()
    for statement, ours, theirs in zip(statements, printed, expected, strict=True):
        assert ours == theirs, statement
