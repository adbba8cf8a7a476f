#include "base/dynamic.h"

#include <dlfcn.h>
#include <string.h>

bool dynamic_load(const char *soname, const char *package, const struct dynamic_function *functions,
                  size_t count, struct error *err)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(err, NOWHERE, 0, "%s; install the package %s", dlerror(), package);
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return fail(err, NOWHERE, 0, "%s has no %s()", soname, functions[i].name);
        memcpy(functions[i].pointer, &address, sizeof(address));
    }
    return true;
}
