"""The string subroutines agree with plain Python on random input, at small and large strsize."""

import json
import posixpath
import random
import re
import socket

import pytest

from harness import dtrace

ROUNDS = 6
DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"


def substr(text, start, count=None):
    start += len(text) if start < 0 else 0
    end = len(text) if count is None else len(text) + count if count < 0 else start + count
    return text[max(start, 0) : max(end, 0)]


def index(text, pattern, first):
    return text.find(pattern, min(max(first, 0), len(text)))


def rindex(text, pattern, last):
    return -1 if last < 0 and pattern else text.rfind(pattern, 0, max(last, 0) + len(pattern))


def suffix(text, position):
    return text[position:] if position >= 0 else ""


def basename(path):
    return path.rstrip("/").rpartition("/")[2] or path[:1] or "."


def dirname(path):
    return path.rstrip("/").rpartition("/")[0].rstrip("/") or ("/" if path[:1] == "/" else ".")


def cleanpath(path):
    return path and posixpath.normpath(re.sub("/+", "/", path))


def in_base(number, base):
    return (in_base(number // base, base) if number >= base else "") + DIGITS[number % base]


def lltostr(number, base):
    if base == 10:
        return str(number)
    prefix = "0x" if base == 16 else "0" if base == 8 and number else ""
    return prefix + in_base(number % 2**64, base)


def strtoll(text, base):
    match = re.match(rf" *([-+]?)([{DIGITS[:base]}]*)", text.lower())
    assert match
    return int(match[1] + (match[2] or "0"), base)


class Generator:
    """Each group yields D expressions with their values. Operands are variables, so none folds."""

    def __init__(self, seed, strsize):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.longest = strsize - 1
        self.setup = []

    def text(self, pieces, most=None):
        count = self.random.randint(0, most or self.pick([4, 12, self.longest + 2]))
        return "".join(self.random.choices(pieces, k=count))[: self.longest]

    def variable(self, text):
        name = self.pick(["s{}", "self->s{}", "this->s{}", "table[{}]"]).format(len(self.setup))
        self.setup.append(f"{name} = {json.dumps(text)};")
        return name

    def position(self, text):
        return self.random.randint(-len(text) - 2, len(text) + 2)

    def searches(self):
        text, pattern, letter = self.text("aab"), self.text("ab", 3), self.pick("abc")
        s, t = self.variable(text), self.variable(pattern)
        at, count = self.position(text), self.position(text)
        yield f"substr({s}, {at})", substr(text, at)
        yield f"substr({s}, {at}, {count})", substr(text, at, count)
        yield f"index({s}, {t})", text.find(pattern)
        yield f"rindex({s}, {t})", text.rfind(pattern)
        yield f"index({s}, {t}, {at})", index(text, pattern, at)
        yield f"rindex({s}, {t}, {at})", rindex(text, pattern, at)
        yield f"strstr({s}, {t})", suffix(text, text.find(pattern))
        yield f"strchr({s}, '{letter}')", suffix(text, text.find(letter))
        yield f"strrchr({s}, '{letter}')", suffix(text, text.rfind(letter))

    def comparisons(self):
        first = self.text("@AZ[`az{0")
        second = (first[: self.position(first)] + self.text("Aa0", 2))[: self.longest]
        a, b = self.variable(first), self.variable(second)
        for other in (b, json.dumps(second)):
            yield f"{a} == {other}", int(first == second)
            yield f"{a} < {other}", int(first < second)
            yield f"{other} <= {a}", int(second <= first)
        yield f"{a} != {json.dumps(first)}", 0
        yield f"strlen({a})", len(first)
        yield f"strjoin({a}, {b})", first + second
        yield f"toupper({a})", first.upper()
        yield f"tolower({a})", first.lower()

    def tokens(self):
        text = self.text("ab,;")
        words = re.findall("[ab]+", text) + [""] * 4
        yield f'strtok({self.variable(text)}, ",;")', words[0]
        for word in words[1:4]:
            yield 'strtok(NULL, ";,")', word

    def paths(self):
        path = self.text(["/", "/", ".", "..", "a", "/../", "bc/"])
        name = self.variable(path)
        for function in (basename, dirname, cleanpath):
            yield f"{function.__name__}({name})", function(path)

    def numbers(self):
        base = self.pick([2, 8, 10, 16, self.random.randint(2, 36)])
        number = self.pick([0, -(2**63), self.random.getrandbits(64) - 2**63, self.position("abc")])
        yield f"lltostr((int64_t){number % 2**64}ULL, {base})", lltostr(number, base)
        digits = in_base(self.random.getrandbits(self.pick([4, 63])), base)
        text = self.pick(["", " ", "-", " +"]) + self.pick([digits, digits.upper()]) + "_1"
        text = text[: self.longest]
        yield f"strtoll({self.variable(text)}, {base})", strtoll(text, base)

    def addresses(self):
        words = [self.pick([0, 0, 0, 0xFFFF, 1, self.random.getrandbits(16)]) for _ in range(8)]
        packed = b"".join(word.to_bytes(2) for word in words)
        self.setup += [f"address[{i}] = htons({word});" for i, word in enumerate(words)]
        yield "inet_ntop(AF_INET, address)", socket.inet_ntop(socket.AF_INET, packed[:4])
        yield "inet_ntop(AF_INET6, address)", socket.inet_ntop(socket.AF_INET6, packed)

    def document(self, depth):
        size = self.random.randint(1, 3)
        if depth == 0:
            return self.pick([-12, 1.5, True, None, [], self.text('a,]}" ', 3)])
        if self.random.random() < 0.5:
            return [self.document(depth - 1) for _ in range(size)]
        return {key: self.document(depth - 1) for key in self.random.sample(["a", "ab", "b"], size)}

    def selections(self):
        value = self.document(self.random.randint(1, 2))
        text, selector = json.dumps(value), ""
        while value and isinstance(value, list | dict):
            key = self.pick(list(value) if isinstance(value, dict) else range(len(value)))
            selector += f".{key}" if isinstance(key, str) else f"[{key}]"
            value = value[key]
        selector = selector.removeprefix(".")
        if max(len(text), len(selector) + 2) <= self.longest:
            name = self.variable(text)
            yield f'json({name}, "{selector}")', re.sub('^"|"$', "", json.dumps(value))
            yield f'json({name}, "{selector}.z")', ""

    def clauses(self):
        groups = [self.searches, self.comparisons, self.tokens, self.paths, self.numbers]
        for group in [*groups, self.addresses, self.selections] * ROUNDS:
            self.setup = []
            checks = list(group())
            yield " ".join(self.setup), checks


@pytest.mark.parametrize("strsize", [5, 16, 61, 256, 4096])
@pytest.mark.parametrize("seed", range(2))
def test_kernel_agrees_with_python(script, seed, strsize):
    program = ["uint16_t address[8];"]
    expected = []
    for setup, checks in Generator(f"{seed} {strsize}", strsize).clauses():
        prints = " ".join(f'trace({expression}); printf("|\\n");' for expression, _ in checks)
        program.append(f"BEGIN {{ {setup} {prints} }}")
        for expression, value in checks:
            cut = value[: strsize - 1] if isinstance(value, str) else value
            expected.append((f"{cut}|", f"{setup} {expression}"))
    program.append("BEGIN { exit(0); }")

    result = dtrace("-q", f"-xstrsize={strsize}", "-s", script("\n".join(program))).clean()
    for ours, (theirs, source) in zip(result.out.strip().splitlines(), expected, strict=True):
        assert ours == theirs, source
