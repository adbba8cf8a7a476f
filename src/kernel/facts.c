#include "kernel/facts.h"

#include <dirent.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "runtime/facts.h"

/* -1 for a CPU that is not online. */
static int64_t package_of(struct arena *arena, const char *directory)
{
    struct file_contents text;
    struct error ignored;
    const char *path = arena_printf(arena, "%s/topology/physical_package_id", directory);
    return file_read(arena, path, KIB, &text, &ignored) ? strtol(text.bytes, NULL, 10) : -1;
}

/* A kernel without NUMA has no such link, and one node. */
static int64_t node_of(const char *directory)
{
    const char *prefix = "node";
    int64_t node = 0;
    DIR *entries = opendir(directory);
    if (!entries)
        return node;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
            node = strtol(entry->d_name + strlen(prefix), NULL, 10);
    closedir(entries);
    return node;
}

void learn_lasting_facts(int64_t *facts, uint32_t cpu_count)
{
    AUTO_ARENA struct arena arena = { 0 };
    facts[FACT_POSSIBLE_CPUS] = cpu_count;
    for (size_t cpu = 0; cpu < cpu_count; cpu++) {
        const char *directory = arena_printf(&arena, "/sys/devices/system/cpu/cpu%zu", cpu);
        int64_t *own = &facts[FACT_FIRST_CPU + cpu * CPU_FACT_COUNT];
        own[CPU_FACT_PACKAGE] = package_of(&arena, directory);
        own[CPU_FACT_NODE] = node_of(directory);
    }
}

void refresh_changing_facts(int64_t *facts)
{
    struct sysinfo system = { 0 };
    sysinfo(&system);
    for (size_t i = 0; i < COUNT_OF(system.loads); i++)
        facts[FACT_LOAD_AVERAGES + i] = (int64_t)system.loads[i];
    facts[FACT_ONLINE_CPUS] = get_nprocs();
}
