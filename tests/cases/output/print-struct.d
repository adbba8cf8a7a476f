/* print() shows a value with its type, member by member. */
#pragma D option quiet

struct point { int x; int y; };
struct point p;

BEGIN { p.x = 3; p.y = 31; print(p); exit(0); }
