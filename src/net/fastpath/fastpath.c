#include "net/fastpath/fastpath.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/embedded.h"
#include "net/engine/probes.h"
#include "net/fastpath/sites.h"

#define FIRST_HANDLE 0x756e00 /* a filter's handle says which of our programs it is */

static const char *const program_names[] = {
    "unstir_port",      "unstir_underlay", "unstir_send",
    "unstir_unclaimed", "unstir_captured", "unstir_wire",
};

static const char *const site_names[SITES] = {
    [SITE_ENTRY] = "port-process-entry", [SITE_HIT] = "uft-hit",
    [SITE_TCP_STATE] = "tcp-flow-state", [SITE_RETURN] = "port-process-return",
    [SITE_LOOPBACK] = "guest-loopback",
};

struct mapped {
    void *memory;
    size_t size;
};

struct fastpath {
    int programs[PROGRAMS];
    int devices, tables, sites, spare_table;
    struct mapped host, table_memory[MOST_PORTS];
};

static void close_object(struct bpf_object **object)
{
    bpf_object__close(*object);
}
#define AUTO_OBJECT __attribute__((cleanup(close_object)))

static bool kernel_has_function(const char *name)
{
    struct btf *types = btf__load_vmlinux_btf();
    bool has = types && btf__find_by_name_kind(types, name, BTF_KIND_FUNC) > 0;
    btf__free(types);
    return has;
}

static struct bpf_object *load_object(const char *name, struct error *err)
{
    if (!getenv("UNSTIR_BPF_LOG"))
        libbpf_set_print(NULL);
    const struct embedded_file *file = net_objects;
    while (strcmp(file->name, name) != 0)
        file++;
    struct bpf_object *object = bpf_object__open_mem(file->bytes, file->size, NULL);
    struct bpf_map *can_cast =
        object ? bpf_object__find_map_by_name(object, ".rodata.offloads") : NULL;
    if (can_cast && kernel_has_function("bpf_cast_to_kern_ctx"))
        (void)bpf_map__set_initial_value(can_cast, &(bool){ true }, sizeof(bool));
    int cause = object ? -bpf_object__load(object) : errno;
    if (!cause)
        return object;
    bpf_object__close(object);
    error_set(err, NOWHERE, cause, "cannot load the tc programs (%s)",
              cause == EPERM ? "that needs root" : "UNSTIR_BPF_LOG=1 shows the verifier's log");
    return NULL;
}

static int program_of(const struct bpf_object *object, enum program program)
{
    return bpf_program__fd(bpf_object__find_program_by_name(object, program_names[program]));
}

static bool map_memory(struct mapped *mapped, int fd, size_t size, struct error *err)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return fail(err, NOWHERE, errno, "cannot map %zu bytes of the tc programs' memory", size);
    *mapped = (struct mapped){ memory, size };
    return true;
}

static void unmap_memory(struct mapped *mapped)
{
    if (mapped->memory)
        munmap(mapped->memory, mapped->size);
    mapped->memory = NULL;
}

static bool describe_sites(const struct bpf_object *object, int map, struct error *err)
{
    struct kernel_sites sites = { .version = KERNEL_SITES_VERSION, .site_count = SITES };
    for (size_t i = 0; i < SITES; i++)
        (void)snprintf(sites.sites[i].name, KERNEL_SITE_NAME_SIZE, "%s", site_names[i]);
    for (unsigned i = 0; i < KERNEL_SITE_TRACERS; i++) {
        char name[16];
        (void)snprintf(name, sizeof(name), "tracer_%u", i);
        struct bpf_map_info info = { 0 };
        uint32_t size = sizeof(info);
        if (bpf_obj_get_info_by_fd(bpf_object__find_map_fd_by_name(object, name), &info, &size))
            return fail(err, NOWHERE, errno, "cannot identify the tracers' arrays");
        sites.array_ids[i] = info.id;
    }
    return !bpf_map_update_elem(map, &(uint32_t){ 0 }, &sites, BPF_ANY) ||
           fail(err, NOWHERE, errno, "cannot describe the probe sites");
}

static int create_table(size_t size)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
    return bpf_map_create(BPF_MAP_TYPE_ARRAY, "unstir_uft", sizeof(uint32_t),
                          sizeof(struct uft_entry), (uint32_t)(size / sizeof(struct uft_entry)),
                          &options);
}

static bool keep(int fd, int *kept, struct error *err)
{
    *kept = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *kept >= 0 || fail(err, NOWHERE, errno, "cannot keep the tc programs open");
}

/* The object is closed, and with it the tracers' arrays, as runtime/kernel_sites.h asks. */
static bool load(struct fastpath *fastpath, struct error *err)
{
    AUTO_OBJECT struct bpf_object *object = load_object("fastpath.bpf.o", err);
    bool ok = object;
    for (enum program program = 0; ok && program < PROGRAMS; program++)
        ok = keep(program_of(object, program), &fastpath->programs[program], err);
    AUTO_CLOSE int spare = ok ? create_table(sizeof(struct uft_entry)) : -1;
    return ok && keep(spare, &fastpath->spare_table, err) &&
           keep(bpf_object__find_map_fd_by_name(object, "unstir_devices"), &fastpath->devices,
                err) &&
           keep(bpf_object__find_map_fd_by_name(object, "unstir_tables"), &fastpath->tables, err) &&
           keep(bpf_object__find_map_fd_by_name(object, KERNEL_SITES_MAP), &fastpath->sites, err) &&
           map_memory(&fastpath->host, bpf_object__find_map_fd_by_name(object, "unstir_host"),
                      sizeof(struct shared_host), err) &&
           describe_sites(object, fastpath->sites, err);
}

struct fastpath *fastpath_load(struct error *err)
{
    struct fastpath *fastpath = must_calloc(1, sizeof(*fastpath));
    memset(fastpath->programs, -1, sizeof(fastpath->programs));
    fastpath->devices = fastpath->tables = fastpath->sites = fastpath->spare_table = -1;
    if (!load(fastpath, err)) {
        fastpath_close(fastpath);
        return NULL;
    }
    UNSTIR_KERNEL_SITES();
    return fastpath;
}

void fastpath_close(struct fastpath *fastpath)
{
    if (!fastpath)
        return;
    for (size_t i = 0; i < PROGRAMS; i++)
        close_fd(&fastpath->programs[i]);
    close_fd(&fastpath->devices);
    close_fd(&fastpath->tables);
    close_fd(&fastpath->sites);
    close_fd(&fastpath->spare_table);
    unmap_memory(&fastpath->host);
    free(fastpath);
}

struct shared_host *fastpath_shared(const struct fastpath *fastpath)
{
    return fastpath->host.memory;
}

int fastpath_program(const struct fastpath *fastpath, enum program program)
{
    return fastpath->programs[program];
}

void *fastpath_open_table(struct fastpath *fastpath, int slot, size_t size, struct error *err)
{
    AUTO_CLOSE int table = create_table(size);
    if (table < 0 || bpf_map_update_elem(fastpath->tables, &slot, &table, BPF_ANY)) {
        error_set(err, NOWHERE, errno, "cannot make a flow table of %zu KiB", size / 1024);
        return NULL;
    }
    if (!map_memory(&fastpath->table_memory[slot], table, size, err))
        fastpath_close_table(fastpath, slot);
    return fastpath->table_memory[slot].memory;
}

void fastpath_close_table(struct fastpath *fastpath, int slot)
{
    bpf_map_delete_elem(fastpath->tables, &slot);
    unmap_memory(&fastpath->table_memory[slot]);
}

/* The map has room for two devices of every slot, and its memory is allocated in advance. */
void fastpath_bind(struct fastpath *fastpath, uint32_t ifindex, int slot)
{
    int bound;
    if (bpf_map_lookup_elem(fastpath->devices, &ifindex, &bound) || bound != slot)
        bpf_map_update_elem(fastpath->devices, &ifindex, &slot, BPF_ANY);
}

void fastpath_unbind(struct fastpath *fastpath, uint32_t ifindex, int slot)
{
    int bound;
    if (!bpf_map_lookup_elem(fastpath->devices, &ifindex, &bound) && bound == slot)
        bpf_map_delete_elem(fastpath->devices, &ifindex);
}

/* The kernel waits for running programs after a change to a map of maps, so make one. */
void fastpath_settle(struct fastpath *fastpath)
{
    bpf_map_update_elem(fastpath->tables, &(int){ MOST_PORTS }, &fastpath->spare_table, BPF_ANY);
}

static struct bpf_tc_hook hook_for(enum program program, uint32_t ifindex)
{
    LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = (int)ifindex,
                .attach_point = program == PROGRAM_WIRE ? BPF_TC_EGRESS : BPF_TC_INGRESS);
    return hook;
}

#define FILTER(name, program, ...) \
    LIBBPF_OPTS(bpf_tc_opts, name, .handle = FIRST_HANDLE + (program), .priority = 1, __VA_ARGS__)

static bool attach(enum program program, int fd, uint32_t ifindex, struct error *err)
{
    struct bpf_tc_hook hook = hook_for(program, ifindex);
    FILTER(filter, program, .prog_fd = fd, .flags = BPF_TC_F_REPLACE);
    int cause = -bpf_tc_hook_create(&hook);
    if (!cause || cause == EEXIST)
        cause = -bpf_tc_attach(&hook, &filter);
    return !cause || fail(err, NOWHERE, cause, "cannot attach a tc filter at priority 1");
}

bool fastpath_attach(const struct fastpath *fastpath, enum program program, uint32_t ifindex,
                     struct error *err)
{
    return attach(program, fastpath->programs[program], ifindex, err);
}

bool fastpath_is_attached(enum program program, uint32_t ifindex)
{
    struct bpf_tc_hook hook = hook_for(program, ifindex);
    FILTER(filter, program);
    return !bpf_tc_query(&hook, &filter);
}

void fastpath_detach(enum program program, uint32_t ifindex)
{
    struct bpf_tc_hook hook = hook_for(program, ifindex);
    FILTER(filter, program);
    bpf_tc_detach(&hook, &filter);
}

bool fastpath_enforce_mtu(uint32_t ifindex, struct error *err)
{
    AUTO_OBJECT struct bpf_object *object = load_object("wire.bpf.o", err);
    return object && attach(PROGRAM_WIRE, program_of(object, PROGRAM_WIRE), ifindex, err);
}
