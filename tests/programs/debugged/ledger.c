/* The example of docs/replay.md. It crashes in report(), long after the bug has struck. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct account {
    char owner[16];
    long balance;
    struct account *next;
};

static struct account *open_account(struct account *next, long balance)
{
    struct account *account = calloc(1, sizeof(*account));
    account->balance = balance;
    account->next = next;
    return account;
}

static void set_owner(struct account *account, const char *name)
{
    for (size_t i = 0; i <= strlen(name); i++)
        account->owner[i] = name[i];
}

static long report(const struct account *account)
{
    long total = 0;
    for (; account; account = account->next)
        total += account->balance;
    return total;
}

int main(int argc, char **argv)
{
    struct account *accounts = NULL;
    for (int i = 1; i < argc; i++) {
        accounts = open_account(accounts, 100);
        set_owner(accounts, argv[i]);
    }
    printf("total %ld\n", report(accounts));
    return 0;
}
