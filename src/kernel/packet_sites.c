#include "kernel/packet_sites.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"

#define UNCLAIMED (-1)

struct packet_sites {
    pid_t owner;
    uint32_t id, count;
    char names[MOST_KERNEL_SITES][KERNEL_SITE_NAME_SIZE + 1];
    struct kernel_sites *shared;
    int tracer; /* which of the arrays is ours */
    int array_fd;
    uint32_t program_id;
};

/* The id of the map behind a descriptor of the owner, or 0. */
static uint32_t candidate_map(pid_t owner, const char *descriptor)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents info;
    struct error ignored;
    if (!file_read(&arena, arena_printf(&arena, "/proc/%d/fdinfo/%s", owner, descriptor), 4 * KIB,
                   &info, &ignored) ||
        !strstr(info.bytes, "\nmap_id:"))
        return 0;
    return (uint32_t)strtoul(strstr(info.bytes, "\nmap_id:") + strlen("\nmap_id:"), NULL, 10);
}

static struct packet_sites *take_directory(pid_t owner, int fd, const struct bpf_map_info *info,
                                           struct error *err)
{
    struct kernel_sites *shared =
        info->value_size >= sizeof(*shared)
            ? mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
            : MAP_FAILED;
    if (shared == MAP_FAILED || shared->version != KERNEL_SITES_VERSION) {
        /* Version 0 is one that is still being filled in. */
        if (shared == MAP_FAILED || shared->version)
            error_set(err, NOWHERE, 0,
                      "the packet path of pid %d is of a version that this dtrace does not know, "
                      "so its probes fire only in user space",
                      owner);
        if (shared != MAP_FAILED)
            munmap(shared, sizeof(*shared));
        return NULL;
    }
    struct packet_sites *sites = must_calloc(1, sizeof(*sites));
    *sites = (struct packet_sites){ owner,
                                    info->id,
                                    MIN(shared->site_count, MOST_KERNEL_SITES),
                                    .shared = shared,
                                    .tracer = UNCLAIMED,
                                    .array_fd = -1 };
    for (uint32_t i = 0; i < sites->count; i++)
        memcpy(sites->names[i], shared->sites[i].name, KERNEL_SITE_NAME_SIZE);
    return sites;
}

static struct packet_sites *try_map(pid_t owner, uint32_t id, struct error *err)
{
    AUTO_CLOSE int fd = bpf_map_get_fd_by_id(id);
    if (fd < 0 && errno == EPERM)
        error_set(err, NOWHERE, 0,
                  "probes in the packet path of pid %d need root or CAP_SYS_ADMIN, so they fire "
                  "only in user space",
                  owner);
    struct bpf_map_info info;
    uint32_t size = sizeof(info);
    memset(&info, 0, size);
    if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) != 0 ||
        strcmp(info.name, KERNEL_SITES_MAP) != 0)
        return NULL;
    return take_directory(owner, fd, &info, err);
}

struct packet_sites *packet_sites_open(pid_t owner, struct error *err)
{
    char path[64];
    (void)snprintf(path, sizeof(path), "/proc/%d/fdinfo", owner);
    DIR *directory = opendir(path);
    struct packet_sites *sites = NULL;
    for (const struct dirent *entry; !sites && directory && (entry = readdir(directory));) {
        uint32_t id = entry->d_name[0] == '.' ? 0 : candidate_map(owner, entry->d_name);
        sites = id ? try_map(owner, id, err) : NULL;
    }
    if (directory)
        closedir(directory);
    return sites;
}

static void clear_tokens(struct packet_sites *sites)
{
    for (uint32_t i = 0; i < sites->count; i++)
        __atomic_store_n(&sites->shared->sites[i].tokens[sites->tracer], 0, __ATOMIC_SEQ_CST);
}

void packet_sites_close(struct packet_sites *sites)
{
    if (!sites)
        return;
    if (sites->tracer != UNCLAIMED) {
        uint32_t slot = 0;
        clear_tokens(sites);
        bpf_map_delete_elem(sites->array_fd, &slot);
        close_fd(&sites->array_fd);
    }
    munmap(sites->shared, sizeof(*sites->shared));
    free(sites);
}

uint32_t packet_sites_id(const struct packet_sites *sites)
{
    return sites->id;
}

const char *packet_site_name(const struct packet_sites *sites, uint32_t index)
{
    return index < sites->count ? sites->names[index] : NULL;
}

/*
 * A claim is never given back by hand. The kernel empties an array a moment after its last user has
 * gone, and only then does the program that is named in the claim die and free it for another.
 */
static bool claim_array(struct packet_sites *sites)
{
    for (int tracer = 0; tracer < KERNEL_SITE_TRACERS; tracer++) {
        uint32_t *claim = &sites->shared->claims[tracer];
        uint32_t holder = __atomic_load_n(claim, __ATOMIC_SEQ_CST);
        AUTO_CLOSE int alive = holder ? bpf_prog_get_fd_by_id(holder) : -1;
        if (alive < 0 && __atomic_compare_exchange_n(claim, &holder, sites->program_id, false,
                                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            sites->tracer = tracer;
            return true;
        }
    }
    return false;
}

static bool install(struct packet_sites *sites, int program_fd, struct error *err)
{
    struct bpf_prog_info info;
    uint32_t size = sizeof(info), slot = 0;
    memset(&info, 0, size);
    if (bpf_obj_get_info_by_fd(program_fd, &info, &size) != 0)
        return fail(err, NOWHERE, errno, "cannot identify a BPF program");
    sites->program_id = info.id;
    if (!claim_array(sites))
        return fail(err, NOWHERE, 0, "the packet path of pid %d already has its %d tracers",
                    sites->owner, KERNEL_SITE_TRACERS);
    clear_tokens(sites); /* those of a tracer that was killed */
    sites->array_fd = bpf_map_get_fd_by_id(sites->shared->array_ids[sites->tracer]);
    if (sites->array_fd >= 0 && bpf_map_update_elem(sites->array_fd, &slot, &program_fd, 0) == 0)
        return true;
    error_set(err, NOWHERE, errno, "cannot attach to the packet path of pid %d", sites->owner);
    close_fd(&sites->array_fd);
    sites->tracer = UNCLAIMED;
    return false;
}

bool packet_site_enable(struct packet_sites *sites, uint32_t index, uint32_t cookie, int program_fd,
                        struct error *err)
{
    if (sites->tracer == UNCLAIMED && !install(sites, program_fd, err))
        return false;
    struct kernel_site *site = &sites->shared->sites[index];
    __atomic_store_n(&site->cookies[sites->tracer], cookie, __ATOMIC_SEQ_CST);
    __atomic_store_n(&site->tokens[sites->tracer], sites->program_id, __ATOMIC_SEQ_CST);
    return true;
}
