/* The io provider on forms of the kernel that are not at hand. Every form must tell one story. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../unit.h"
#include "base/util.h"
#include "made_up_kernel.h"

/* Cookies differ between runs, so the script numbers them, and frees a number at done. */
#define SCRIPT(module)                                                                         \
    "io:" module "::start { number[arg0] = ++starts; }"                                        \
    "io:" module "::start, io:" module "::done {"                                              \
    "  this->b = *args[0];"                                                                    \
    "  printf(\"%s %d %s %d:%d flags=%x count=%d size=%d resid=%d block=%d/%d error=%d\\n\","  \
    "    probename, (int64_t)this->b.b_addr == arg0 && !this->b.b_iodone ? number[arg0] : -1," \
    "    args[1]->dev_statname, getmajor(this->b.b_edev), getminor(this->b.b_edev),"           \
    "    this->b.b_flags, this->b.b_bcount, this->b.b_bufsize, this->b.b_resid,"               \
    "    this->b.b_blkno, this->b.b_lblkno, this->b.b_error);"                                 \
    "}"                                                                                        \
    "io:" module "::done { number[arg0] = 0; }"

#define FIRE(kernel, tracepoint, ...) \
    made_up_fire(kernel, tracepoint, (uint64_t[MADE_UP_ARGUMENTS]){ __VA_ARGS__ })

#define FILE_ID 5000000077
#define UNSTABLE 0
#define FILE_SYNC 2

struct machine {
    struct made_up_kernel *kernel;
    const char *macros;
    uint64_t inode, bios[3];
};

struct transfer {
    bool is_write;
    uint64_t offset, count;
    uint64_t header;
};

static bool has(const struct machine *machine, const char *macro)
{
    return strstr(machine->macros, macro) != NULL;
}

static struct machine boot_with_nfs(const char *macros)
{
    struct made_up_kernel *kernel = made_up_boot(macros, SCRIPT("nfs"));
    struct machine machine = { kernel, macros };
    uint64_t file = made_up_new(kernel, "nfs_inode");
    machine.inode = file + made_up_offset(kernel, "nfs_inode", "vfs_inode");
    made_up_set(kernel, "nfs_inode", file, "fileid", FILE_ID);
    made_up_set(kernel, "inode", machine.inode, "i_ino", has(&machine, "NO_FILE_ID") ? FILE_ID : 1);
    return machine;
}

static struct transfer start(const struct machine *machine, struct transfer transfer)
{
    struct made_up_kernel *kernel = machine->kernel;
    uint64_t header = transfer.header = made_up_new(kernel, "nfs_pgio_header");
    made_up_set(kernel, "nfs_pgio_header", header, "inode", machine->inode);
    made_up_set(kernel, "nfs_pgio_header", header, "io_start", transfer.offset);
    made_up_set(kernel, "nfs_pgio_header", header, "args.offset", transfer.offset);
    made_up_set(kernel, "nfs_pgio_header", header, "args.count", transfer.count);
    made_up_set(kernel, "nfs_pgio_header", header, "args.context",
                made_up_new(kernel, "nfs_open_context"));
    const char *tracepoint = transfer.is_write ? "nfs_initiate_write" : "nfs_initiate_read";
    if (has(machine, transfer.is_write ? "OLD_WRITE_START" : "OLD_READ_START"))
        FIRE(kernel, tracepoint, machine->inode, transfer.offset, transfer.count, UNSTABLE);
    else
        FIRE(kernel, tracepoint, header);
    return transfer;
}

/* `detail` is a read's end-of-file flag, or how stable a write is. */
static void reply(const struct machine *machine, struct transfer *transfer, int status, int detail)
{
    struct made_up_kernel *kernel = machine->kernel;
    uint64_t header = transfer->header;
    uint64_t task = made_up_new(kernel, "rpc_task");
    uint64_t verifier = made_up_new(kernel, "nfs_writeverf");
    made_up_set(kernel, "rpc_task", task, "tk_status", (uint64_t)status);
    made_up_set(kernel, "nfs_writeverf", verifier, "committed", (uint64_t)detail);
    made_up_set(kernel, "nfs_pgio_header", header, "res.eof", !transfer->is_write && detail);
    /* The kernel starts with the count that it hopes for, and an error leaves that. */
    made_up_set(kernel, "nfs_pgio_header", header, "res.count",
                status < 0 ? transfer->count : (uint64_t)status);
    const char *tracepoint = transfer->is_write ? "nfs_writeback_done" : "nfs_readpage_done";
    if (has(machine, transfer->is_write ? "OLD_WRITE_END" : "OLD_READ_END"))
        FIRE(kernel, tracepoint, machine->inode, (uint32_t)status, transfer->offset,
             transfer->is_write ? verifier : (uint64_t)detail);
    else
        FIRE(kernel, tracepoint, task, header);

    if (status > 0 && !(transfer->is_write && detail == UNSTABLE)) {
        transfer->offset += (uint64_t)status;
        transfer->count -= (uint64_t)status;
        made_up_set(kernel, "nfs_pgio_header", header, "args.offset", transfer->offset);
        made_up_set(kernel, "nfs_pgio_header", header, "args.count", transfer->count);
    }
}

static void expect_output(const struct machine *machine, const char *expected)
{
    AUTO_FREE char *output = made_up_halt(machine->kernel);
    if (strcmp(output, expected) != 0)
        fail_test("with \"%s\" the output was:\n%s", machine->macros, output);
}

static void use_nfs(const struct machine *machine)
{
    struct transfer whole = start(machine, (struct transfer){ false, 0, 4096 });
    struct transfer at_end = start(machine, (struct transfer){ false, 4096, 4096 });
    struct transfer written = start(machine, (struct transfer){ true, 0, 512 });
    reply(machine, &at_end, 100, true);
    reply(machine, &written, 512, UNSTABLE);
    reply(machine, &whole, 4096, false);

    struct transfer retried = start(machine, (struct transfer){ false, 1ULL << 40, 3000 });
    reply(machine, &retried, 1000, false);
    reply(machine, &retried, 2000, false);

    struct transfer failing = start(machine, (struct transfer){ true, 8192, 3000 });
    reply(machine, &failing, 500, UNSTABLE);
    reply(machine, &failing, 1000, FILE_SYNC);
    reply(machine, &failing, -EDQUOT, FILE_SYNC);

    struct transfer stuck = start(machine, (struct transfer){ false, 0, 10 });
    reply(machine, &stuck, 0, false);
}

#define NFS_LINE(probe, flags, counts, error) \
    probe " nfs 0:0 flags=" flags " " counts " block=5000000077/5000000077 error=" error "\n"

TEST(every_form_of_nfs_gives_the_same_bufinfo)
{
    static const char *const forms[] = {
        "",
        "-DOLD_READ_START -DOLD_READ_END -DOLD_WRITE_START -DOLD_WRITE_END -DBIO_HAS_DISK",
        "-DOLD_READ_START -DOLD_WRITE_END",
        "-DOLD_READ_END -DOLD_WRITE_START",
        "-DNO_FILE_ID",
    };
    static const char *const lines[] = {
        NFS_LINE("start 1", "41", "count=4096 size=4096 resid=0", "0"),
        NFS_LINE("start 2", "41", "count=4096 size=4096 resid=0", "0"),
        NFS_LINE("start 3", "101", "count=512 size=512 resid=0", "0"),
        NFS_LINE("done 2", "42", "count=100 size=4096 resid=3996", "0"),
        NFS_LINE("done 3", "102", "count=512 size=512 resid=0", "0"),
        NFS_LINE("done 1", "42", "count=4096 size=4096 resid=0", "0"),
        NFS_LINE("start 4", "41", "count=3000 size=3000 resid=0", "0"),
        NFS_LINE("done 4", "42", "count=3000 size=3000 resid=0", "0"),
        NFS_LINE("start 5", "101", "count=3000 size=3000 resid=0", "0"),
        NFS_LINE("done 5", "106", "count=1000 size=3000 resid=2000", "122"),
        NFS_LINE("start 6", "41", "count=10 size=10 resid=0", "0"),
        NFS_LINE("done 6", "46", "count=0 size=10 resid=10", "5"),
    };
    char expected[2048] = "";
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        strncat(expected, lines[i], sizeof(expected) - strlen(expected) - 1);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct machine machine = boot_with_nfs(forms[i]);
        use_nfs(&machine);
        expect_output(&machine, expected);
    }
}

TEST(an_unknown_prototype_disables_only_its_source)
{
    struct machine machine = boot_with_nfs("-DUNKNOWN_READ_START");
    start(&machine, (struct transfer){ false, 0, 4096 });
    start(&machine, (struct transfer){ true, 0, 512 });
    expect_output(&machine,
                  NFS_LINE("start 1", "101", "count=512 size=512 resid=0",
                           "0") "io:nfs:nfs_bio:start goes without NFS reads: this kernel has "
                                "nfs_initiate_read(struct dentry *, int), which is not a form that "
                                "dtrace knows\n");
}

/* Three reads of 1024 bytes from sda2, which are one request. */
static struct machine boot_with_request(const char *macros)
{
    enum {
        TRACE_COMPLETION = 1 << 7,
        OTHER_DEVICE_FLAGS = 0x100,
    };
    struct made_up_kernel *kernel = made_up_boot(macros, SCRIPT("genunix"));
    struct machine machine = { kernel, macros };
    uint64_t disk = made_up_new(kernel, "gendisk");
    uint64_t device = made_up_new(kernel, "block_device");
    uint64_t vector = made_up_new(kernel, "bio_vec");
    made_up_set(kernel, "gendisk", disk, "major", 8);
    made_up_set(kernel, "gendisk", disk, "disk_name", 's' | 'd' << 8 | 'a' << 16);
    made_up_set(kernel, "block_device", device, "bd_disk", disk);
    made_up_set(kernel, "block_device", device, "bd_dev", 8 << 20 | 2);
    made_up_set(kernel, "block_device", device, "bd_partno", 2);
    made_up_set(kernel, "block_device", device, "__bd_flags", OTHER_DEVICE_FLAGS | 2);
    made_up_set(kernel, "bio_vec", vector, "bv_page", made_up_new(kernel, "page"));
    for (size_t i = 0; i < COUNT_OF(machine.bios); i++) {
        uint64_t bio = machine.bios[i] = made_up_new(kernel, "bio");
        made_up_set(kernel, "bio", bio, "bi_disk", disk);
        made_up_set(kernel, "bio", bio, "bi_partno", 2);
        made_up_set(kernel, "bio", bio, "bi_bdev", device);
        made_up_set(kernel, "bio", bio, "bi_flags", TRACE_COMPLETION);
        made_up_set(kernel, "bio", bio, "__bi_cnt", 1);
        made_up_set(kernel, "bio", bio, "bi_io_vec", vector);
        made_up_set(kernel, "bio", bio, "bi_iter.bi_sector", 10 + 2 * i);
        made_up_set(kernel, "bio", bio, "bi_iter.bi_size", 1024);
        if (i)
            made_up_set(kernel, "bio", machine.bios[i - 1], "bi_next", bio);
        if (has(&machine, "BIO_HAS_DISK"))
            FIRE(kernel, "block_getrq", 0, bio);
        else
            FIRE(kernel, "block_getrq", bio);
    }
    return machine;
}

TEST(a_request_that_completes_in_parts_ends_each_bio_once)
{
    enum {
        BLK_STS_MEDIUM = 7
    };
    static const char *const forms[] = { "", "-DPARTITION_IN_DEVICE", "-DBIO_HAS_DISK" };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct machine machine = boot_with_request(forms[i]);
        struct made_up_kernel *kernel = machine.kernel;
        uint64_t request = made_up_new(kernel, "request");
        made_up_set(kernel, "request", request, "bio", machine.bios[0]);
        FIRE(kernel, "block_rq_complete", request, 0, 1536);

        made_up_set(kernel, "request", request, "bio", machine.bios[1]);
        made_up_set(kernel, "bio", machine.bios[1], "bi_iter.bi_sector", 13);
        made_up_set(kernel, "bio", machine.bios[1], "bi_iter.bi_size", 512);
        uint32_t error = has(&machine, "BIO_HAS_DISK") ? (uint32_t)-ENODATA : BLK_STS_MEDIUM;
        FIRE(kernel, "block_rq_complete", request, error, 1536);
        expect_output(
            &machine,
            "start 1 sda2 8:2 flags=41 count=1024 size=1024 resid=0 block=10/10 error=0\n"
            "start 2 sda2 8:2 flags=41 count=1024 size=1024 resid=0 block=12/12 error=0\n"
            "start 3 sda2 8:2 flags=41 count=1024 size=1024 resid=0 block=14/14 error=0\n"
            "done 1 sda2 8:2 flags=42 count=1024 size=1024 resid=0 block=10/10 error=0\n"
            "done 2 sda2 8:2 flags=46 count=1024 size=1024 resid=1024 block=12/12 error=61\n"
            "done 3 sda2 8:2 flags=46 count=1024 size=1024 resid=1024 block=14/14 error=61\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_nfs_gives_the_same_bufinfo),
        cmocka_unit_test(an_unknown_prototype_disables_only_its_source),
        cmocka_unit_test(a_request_that_completes_in_parts_ends_each_bio_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
