/* Exceptions that pass through functions with return probes, and names that need demangling. */
#include <cstdio>
#include <stdexcept>

namespace shop
{
class till
{
    long total = 0;

  public:
    long sum() const
    {
        return total;
    }
    long ring(int price);
    long ring(const char *name);
    long ring_twice(int price);
};

__attribute__((noinline)) long till::ring(int price)
{
    if (price % 4 == 0)
        throw std::runtime_error("no such price");
    return total += price;
}

__attribute__((noinline)) long till::ring(const char *name)
{
    return total += name[0];
}

__attribute__((noinline)) long till::ring_twice(int price)
{
    return ring(price) + ring(price);
}
} // namespace shop

int main(int argc, char **argv)
{
    shop::till till;
    int caught = 0;
    for (int price = 1; price <= 8; price++) {
        try {
            till.ring_twice(price);
        } catch (const std::exception &) {
            caught++;
        }
    }
    std::printf("%d %ld\n", caught, till.sum());
    return till.ring(argv[argc - 1]) == 0 ? 1 : 0;
}
