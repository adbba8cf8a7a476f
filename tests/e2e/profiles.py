"""Made-up profiles for the tests of folded stacks and flame graphs."""

from harness import dtrace

TREE = """
    @["main", "parse", "lex"] = sum(3000); @["main", "parse", "parse"] = sum(1997);
    @["main", "parse", "rare"] = sum(3); @["main", "emit", "lex"] = sum(1000);
    @["main", "emit", "operator[](int)"] = sum(4000)"""
HOSTILE = {
    "</text><script>window.broken=1</script>": "</text><script>window.broken=1</script>",
    "]]>&amp;'\\\"": "]]>&amp;'\"",
    "a\\nb\\t\\033\\r": "a\\nb\\t\\033\\r",
    "\\377\\357\\277\\277\\342\\200\\250": "\\377\\357\\277\\277\\342\\200\\250",
    "é🍵" * 30: "é🍵" * 30,
    "": "[empty]",
}
HOSTILE_ROWS = "; ".join(f'@["{literal}"] = count()' for literal in HOSTILE)


def begin(oformat, statements, *arguments):
    program = f"BEGIN {{ {statements}; exit(0); }}"
    return dtrace(f"-xoformat={oformat}", "-wqn", program, *arguments).succeeded()
