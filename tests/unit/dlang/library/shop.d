#pragma D depends_on provider demo
#pragma D depends_on library errno.d

typedef struct node node_t;
struct node { node_t *next; enum { SMALL, LARGE = 7 } size; };
typedef int (*handler_t)(int code), pair_t[2];
self int visits;
inline int EPERM = 100;
inline string motto = "a;b"; /* ; */
inline missing_t broken = 1;
