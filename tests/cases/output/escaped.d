/* %S and %C write what is not printable as C escapes. */
#pragma D option quiet

BEGIN { printf("%S %C %C %C\n", "a\tb\n\001\\", 'x', '\n', 27); exit(0); }
