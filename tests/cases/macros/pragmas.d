/* Pragmas that only describe a script are accepted. */
#pragma D option quiet
#pragma ident "@(#)pragmas.d 1.1"
#pragma D depends_on provider syscall
#pragma unheard of

inline int ANSWER = 42;
#pragma D attributes Stable/Stable/Common ANSWER
#pragma D binding "1.0" ANSWER

BEGIN { printf("%d\n", ANSWER); exit(0); }
