"""Random signatures: args[] must give what the caller passed, or say that it cannot."""

import random
import re

import pytest

from building import Project

INTEGERS = ["signed char", "unsigned char", "short", "int", "unsigned", "long"]
FLOATS = ["float", "double", "long double"]
FUNCTIONS = 30


class Shape:
    """A type, and the paths to the integers that it holds."""

    def __init__(self, name, paths, has_float):
        self.name, self.paths, self.has_float = name, paths, has_float


def make_shapes(rng):
    shapes = [Shape(name, [""], False) for name in INTEGERS]
    shapes += [Shape(name, [], True) for name in FLOATS]
    text = ""
    for number in range(20):
        is_union = rng.random() < 0.15
        members, paths, has_float = "", [], False
        for index in range(rng.randint(1, 3)):
            part = rng.choice(shapes[: rng.choice([6, 9, len(shapes)])])
            count = rng.choice([0, 0, 0, 2, 3])
            is_bits = part.name == "int" and not count and rng.random() < 0.5
            members += f"{part.name} m{index}{f'[{count}]' if count else ' : 9' * is_bits}; "
            paths += [f".m{index}{f'[{count - 1}]' * bool(count)}{path}" for path in part.paths]
            has_float |= part.has_float
        attribute = rng.choice([""] * 6 + ["packed", "aligned(16)"])
        name = f"{'union' if is_union else 'struct'} s{number}"
        text += f"{name} {{ {members}}} __attribute__(({attribute}));\n"
        shapes.append(Shape(name, paths[:1] if is_union else paths, has_float))
    return text, shapes


def make_program(rng):
    """The source, and for each function the rows (argument, path, value, may be unreadable)."""
    text, shapes = make_shapes(rng)
    calls, expected = "", {}
    for number in range(FUNCTIONS):
        parameters = [rng.choice(shapes) for _ in range(rng.randint(1, 8))]
        result = rng.choice(shapes).name
        listed = ", ".join(f"{shape.name} p{i}" for i, shape in enumerate(parameters))
        uses = f"use({number}); " + "".join(f"use(&p{i}); " for i in range(len(parameters)))
        text += f"{result} f{number}({listed}) {{ {uses}static {result} r; return r; }}\n"
        rows = expected[f"f{number}"] = []
        calls += "{ "
        for i, shape in enumerate(parameters):
            calls += f"static {shape.name} p{i}; "
            for path in shape.paths[:1] + shape.paths[1:][-1:]:
                rows.append((i, path, rng.randint(1, 127), shape.has_float))
                calls += f"p{i}{path} = {rows[-1][2]}; "
        calls += f"f{number}({', '.join(f'p{i}' for i in range(len(parameters)))}); }}\n"
    use = '#define use(p) __asm__ volatile("" :: "r"(p) : "memory")\n'
    return f"{use}{text}int main(void) {{\n{calls}}}\n", expected


@pytest.mark.parametrize(("compiler", "seed"), [("gcc -O2", 1), ("gcc -O0", 2), ("clang -O1", 3)])
def test_random_signatures(tmp_path, compiler, seed):
    source, expected = make_program(random.Random(seed))
    project = Project(tmp_path, {"main.c": source})
    project.sh(f"{compiler} -g -w -Wno-psabi -fno-inline main.c -o main")
    listing = project.trace("pid$target:a.out:f[0-9]*:entry", "-lv").clean().out
    refused = {
        (block.split()[2], int(index)): reason
        for block in re.split(r"\n *\d+ +(?=pid)", listing)[1:]
        for index, reason in re.findall(r"args\[(\d+)\]: .*cannot be read: (.*)", block)
    }
    script, wanted = "", ""
    for function, rows in expected.items():
        script += f"pid$target:a.out:{function}:entry {{ x = 0; "
        for index, path, value, has_float in rows:
            reason = refused.get((function, index))
            assert not reason or "far up" in reason or (has_float and "floating" in reason)
            if not reason:
                script += f'printf("{function} {index}{path} %d\\n", args[{index}]{path}); '
                wanted += f"{function} {index}{path} {value}\n"
        script += "}\n"
    assert wanted.count("\n") > 3 * FUNCTIONS
    assert project.trace(script).clean().out == wanted
