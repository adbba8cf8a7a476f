/* Two tellers pay into one account, and one of them forgets to take the lock. */
#include <pthread.h>
#include <stdio.h>

#define PAYMENTS 50

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
volatile long balance;

__attribute__((noinline)) static void deposit(long amount)
{
    balance = balance + amount;
}

static void *careful_teller(void *unused)
{
    for (int i = 0; i < PAYMENTS; i++) {
        pthread_mutex_lock(&lock);
        deposit(1);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void *hasty_teller(void *unused)
{
    for (int i = 0; i < PAYMENTS; i++)
        deposit(1);
    return unused;
}

int main(void)
{
    pthread_t careful, hasty;
    pthread_create(&careful, NULL, careful_teller, NULL);
    pthread_create(&hasty, NULL, hasty_teller, NULL);
    pthread_join(careful, NULL);
    pthread_join(hasty, NULL);
    if (balance == 2L * PAYMENTS)
        return 0;
    printf("the balance is %ld, not %d\n", balance, 2 * PAYMENTS);
    return 1;
}
