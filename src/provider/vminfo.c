/* The counters of illumos's `vm` statistics. arg0 is what each event adds to its counter. */
#include "provider/tasks.h"

#define FAULT_PARAMETERS "long, struct pt_regs *, long"

/* A fault that the kernel takes with faults disabled never reaches the address space. */
static const struct variant fault_variants[] = {
    { NULL, HOOK_TRACEPOINT, "page_fault_user", FAULT_PARAMETERS, GIVES("1") },
    { NULL, HOOK_TRACEPOINT, "page_fault_kernel", FAULT_PARAMETERS,
      "/arg0 >= 0 && !curthread->pagefault_disabled/" GIVES("1") },
    { 0 },
};

static const struct variant major_fault_variants[] = {
    { "faults", HOOK_TRACEPOINT, "count_memcg_events", "struct mem_cgroup *, int, long",
      "/args[1] == PGMAJFAULT/" GIVES("arg2") },
    { "faults", HOOK_RETURN, "handle_mm_fault", NULL, "/args[0] & VM_FAULT_MAJOR/" GIVES("1") },
    { 0 },
};

/* A stacked device passes on clones of what has been counted. */
#define PAGES(operation)                                                                   \
    VARIANTS({ NULL, HOOK_TRACEPOINT, "block_bio_queue", "struct bio *",                   \
               "/(args[0]->bi_opf & 0xff) == " operation " && args[0]->bi_iter.bi_size &&" \
               " !(args[0]->bi_flags & 1 << BIO_CLONED)/" GIVES(                           \
                   "(args[0]->bi_iter.bi_size + `_pagesize - 1) >> `_pageshift") })

static const struct derived_probe probes[] = {
    { "genunix", "as_fault", "as_fault", INCREMENT, .variants = fault_variants },
    { "genunix", "pageio_setup", "maj_fault", INCREMENT, .variants = major_fault_variants },
    { "genunix", "pageio_setup", "pgpgin", INCREMENT, PAGES("REQ_OP_READ") },
    { "genunix", "pvn_write_done", "pgpgout", INCREMENT, PAGES("REQ_OP_WRITE") },
};

DERIVED_PROVIDER(vminfo, FIRST_VMINFO_ID, probes);
