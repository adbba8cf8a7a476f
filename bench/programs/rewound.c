/* Work to go back through: `rewound sum ROUNDS`, `rewound fill` or `rewound churn SECONDS`. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define FILL_SIZE (1UL << 30)
#define TABLE_SIZE (1UL << 20)

volatile uint64_t watched, total;
char *volatile middle;
static uint64_t table[TABLE_SIZE];

static __attribute__((noinline)) void begin(void)
{
    __asm__ volatile("");
}

static __attribute__((noinline)) void end(void)
{
    __asm__ volatile("nop");
}

/* Five instructions a round, one of them a store beside the watched word. */
static void sum(uint64_t rounds)
{
    begin();
    watched = 1;
    __asm__ volatile("1: mov %1, %%rax; add %0, %%rax; mov %%rax, %1; dec %0; jnz 1b"
                     : "+r"(rounds), "+m"(total)
                     :
                     : "rax", "cc");
    end();
}

static void fill(void)
{
    char *to = mmap(NULL, FILL_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t count = FILL_SIZE;
    middle = to + FILL_SIZE / 2;
    begin();
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(1) : "memory");
    end();
}

static __attribute__((noinline)) uint64_t mix(uint64_t state)
{
    for (int i = 0; i < 8; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        table[(state >> 33) % TABLE_SIZE] += state;
    }
    return state;
}

/* Rewrites 8 MB at random, and reads the clock every few thousand calls. */
static void churn(uint64_t seconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        clock_gettime(CLOCK_MONOTONIC, &now);
        for (int i = 0; i < 5000; i++) {
            uint64_t state = mix(total);
            total = state;
            watched += state & 1;
        }
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec <
             (int64_t)seconds * 1000000000);
    end();
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "sum"))
        sum(strtoull(argv[2], NULL, 10));
    else if (argc == 3 && !strcmp(argv[1], "churn"))
        churn(strtoull(argv[2], NULL, 10));
    else if (argc == 2 && !strcmp(argv[1], "fill"))
        fill();
    else
        return 2;
    return 0;
}
