"""Keeps the interpreter busy: calls, dictionaries, strings, floats and sorting."""


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def count_words(total: int) -> int:
    counts: dict[str, int] = {}
    for number in range(total):
        word = f"w{number * 7919 % 10007}"
        counts[word] = counts.get(word, 0) + 1
    return len(sorted(counts, key=lambda word: (counts[word], word)))


def mandelbrot(size: int) -> int:
    inside = 0
    for row in range(size):
        for column in range(size):
            x = y = 0.0
            for _ in range(50):
                x, y = x * x - y * y + 3 * column / size - 2, 2 * x * y + 2 * row / size - 1
                if x * x + y * y > 4:
                    break
            else:
                inside += 1
    return inside


def primes(limit: int) -> int:
    sieve = [True] * limit
    for factor in range(2, limit):
        if sieve[factor]:
            for multiple in range(factor * factor, limit, factor):
                sieve[multiple] = False
    return sum(sieve[2:])


print(fibonacci(33), count_words(3_000_000), mandelbrot(450), primes(5_000_000))
