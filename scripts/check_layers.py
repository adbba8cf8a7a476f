"""Checks that each folder of src/ includes only itself and folders in lower rows of layers.txt."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"


def read_rows() -> dict[str, int]:
    lines = (SOURCE / "layers.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    return {folder: number for number, row in enumerate(rows) for folder in row}


def violations(path: Path, rows: dict[str, int]) -> Iterator[str]:
    user = path.relative_to(SOURCE).parts[0]
    if user not in rows:
        yield f"{path}: src/layers.txt has no folder named {user}"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include "([^"/]+)/', line)
        if include and include[1] != user and rows.get(include[1], len(rows)) >= rows[user]:
            yield f"{path}:{number}: {user}/ may not use {include[1]}/; see src/layers.txt"


def main() -> int:
    rows = read_rows()
    found = [text for path in sorted(SOURCE.rglob("*.[ch]")) for text in violations(path, rows)]
    for text in found:
        print(text)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
