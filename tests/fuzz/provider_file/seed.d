# 1 "types.h"
#pragma pack(push, 2)
typedef enum __attribute__((packed)) colour { RED = -1, BLUE } colour_t;
#pragma pack(pop)
static inline int f(void) { return 1; }
typedef struct node node_t;
struct node { _Alignas(long) char a[2][3]; node_t *next; colour_t c : 3; string s; int (*f)(int);
              union { long l; double d; }; } __attribute__((aligned(16)));
# 1 "input"
provider demo {
    probe hit(struct node *, colour_t, double, what *, int a[2], string, enum e);
    probe put(node_t *p) : (conninfo_t *p);
};
