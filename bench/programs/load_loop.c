/* load_loop LIBRARY FUNCTION: loads, calls and unloads, and reports the quickest dlopen(). */
#include <dlfcn.h>
#include <math.h>

#include "base/util.h"
#include "workload.h"

#define LOADS 200

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    double best_ns = INFINITY;
    for (int i = 0; i < LOADS; i++) {
        double start_ns = now_ns();
        void *library = dlopen(argv[1], RTLD_NOW);
        double elapsed_ns = now_ns() - start_ns;
        void (*function)(void) = library ? (void (*)(void))dlsym(library, argv[2]) : NULL;
        if (!function)
            return 1;
        function();
        dlclose(library);
        best_ns = MIN(best_ns, elapsed_ns);
    }
    report(LOADS, best_ns);
    return 0;
}
