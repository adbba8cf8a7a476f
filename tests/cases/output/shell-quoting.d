/* %q makes one word of a shell command. */
#pragma D option quiet

BEGIN { printf("%q %q\n", "it's $HOME", ""); exit(0); }
