/* stderr: invalid address */
/* Only the script's own memory can be written. */
#pragma D option quiet

BEGIN { this->p = (char *)curthread; bcopy(alloca(1), this->p, 1); }
BEGIN { *this->p = 0; }
ERROR { printf("%d\n", arg4); }
BEGIN { exit(0); }
