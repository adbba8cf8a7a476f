"""Builds programs in tests, for those whose subject is what compilers and linkers produce."""

from harness import DTRACE, run


class Project:
    """A folder of source files."""

    def __init__(self, path, files):
        self.path = path
        self.write(files)

    def write(self, files):
        for name, text in files.items():
            (self.path / name).write_text(text)

    def sh(self, commands):
        """What the commands print. They must succeed without complaint."""
        prelude = f'dtrace() {{ {DTRACE} "$@"; }}\n'
        return run("sh", "-ec", prelude + commands, cwd=self.path).clean().out

    def trace(self, script, *flags, program="./main"):
        result = run(DTRACE, "-qn", script, "-c", program, *flags, cwd=self.path)
        result.out = result.out.removesuffix("\n")  # the blank line that ends every run
        return result
