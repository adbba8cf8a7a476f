#include "made_up_kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../unit.h"
#include "base/file.h"
#include "kernel/machine.h"
#include "kernel/objects.h"
#include "trace/run.h"

#define MEMORY_SIZE 8192

struct made_up_kernel {
    struct arena arena;
    struct trace_request request;
    struct run run;
    const char *directory, *warnings;
    int memory_fd;
    uint8_t *memory;
    uint64_t base, used;
};

static const char *path_of(struct made_up_kernel *kernel, const char *name)
{
    return arena_printf(&kernel->arena, "%s/%s", kernel->directory, name);
}

static void write_types(struct made_up_kernel *kernel, const char *macros)
{
    const char *object = path_of(kernel, "types.o");
    const char *command = arena_printf(
        &kernel->arena, "clang -target bpf -g -O2 %s -c tests/unit/trace/kernel/types.c -o %s",
        macros, object);
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */
    struct btf *btf = btf__parse_elf(object, NULL);
    assert_non_null(btf);
    uint32_t size;
    const void *bytes = btf__raw_data(btf, &size);
    FILE *file = fopen(path_of(kernel, "vmlinux"), "w");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    btf__free(btf);
    unlink(object);
}

/* A program stores the array's address in the array. */
static void make_memory(struct made_up_kernel *kernel)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(int), MEMORY_SIZE, 1, &options);
    const struct bpf_insn code[] = {
        { BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, fd },
        { 0 },
        { BPF_STX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_1, 0, 0 },
        { BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0 },
        { BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
    };
    AUTO_CLOSE int program =
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", code, COUNT_OF(code), NULL);
    assert_true(run_program(program, NULL, &(struct error){ 0 }));
    kernel->memory_fd = fd;
    kernel->memory = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_ptr_not_equal(kernel->memory, MAP_FAILED);
    memcpy(&kernel->base, kernel->memory, sizeof(kernel->base));
    kernel->used = sizeof(kernel->base);
}

static void keep_warning(void *context, const struct error *warning)
{
    struct made_up_kernel *kernel = context;
    kernel->warnings = arena_printf(&kernel->arena, "%s%s\n", kernel->warnings, warning->text);
}

static void ignore_notice(void *context, const char *text)
{
    (void)context;
    (void)text;
}

static void prepare_run(struct made_up_kernel *kernel, const char *script)
{
    struct arena *arena = &kernel->arena;
    struct trace_request *request = &kernel->request;
    const char *text = arena_printf(arena, "BEGIN { exit(0); } %s", script);
    *request = (struct trace_request){ .options = options_default(),
                                       .output_path = path_of(kernel, "output"),
                                       .warner = { keep_warning, kernel },
                                       .notifier = { ignore_notice } };
    request->options.quiet = true;
    VEC_PUSH(arena, &request->macro_arguments, "dtrace");
    VEC_PUSH(arena, &request->sources,
             (struct source){ "-n", text, strlen(text), false, PROBE_NAME });
    struct run *run = &kernel->run;
    *run = (struct run){ .request = request,
                         .arena = arena,
                         .options = &request->options,
                         .is_privileged = true,
                         .target = { kernel_types_open(kernel->directory), possible_cpu_count() },
                         .kallsyms = kallsyms_open("/dev/null") };
    run->catalog = catalog_open(arena, run->target.types, run->options, request->warner);
}

struct made_up_kernel *made_up_boot(const char *macros, const char *script)
{
    if (geteuid() != 0) {
        print_message("running BPF programs needs root\n");
        skip();
    }
    struct made_up_kernel *kernel = must_calloc(1, sizeof(*kernel));
    kernel->warnings = "";
    kernel->directory = mkdtemp(arena_strdup(&kernel->arena, "/tmp/made-up-kernel-XXXXXX"));
    assert_non_null(kernel->directory);
    write_types(kernel, macros);
    make_memory(kernel);
    prepare_run(kernel, script);

    struct run *run = &kernel->run;
    struct error err;
    if (!compile_sources(run, &err) || !plan_firings(run, &err))
        fail_test("%s", err.text);
    /* The real kernel has nothing to attach these to. */
    VEC_EACH (planned, &run->firings) {
        struct site *site = arena_copy(run->arena, (*planned)->site, sizeof(*site));
        site->event =
            (struct event){ EVENT_REQUEST, site->event.name, .function = site->event.function };
        (*planned)->site = site;
    }
    if (!load_firings(run, &err))
        fail_test("%s", err.text);
    run->memory.control->activity = ACTIVITY_TRACING;
    return kernel;
}

char *made_up_halt(struct made_up_kernel *kernel)
{
    struct run *run = &kernel->run;
    struct error err;
    int status;
    struct file_contents output = { 0 };
    if (!follow_probes(run, &status, &err) ||
        !file_read(run->arena, kernel->request.output_path, MIB, &output, &err))
        fail_test("%s", err.text);
    /* Every run ends with a blank line. */
    char *text = strdup(
        arena_printf(run->arena, "%.*s%s", (int)output.size - 1, output.bytes, kernel->warnings));

    unload_firings(run);
    catalog_close(run->catalog);
    kallsyms_close(run->kallsyms);
    kernel_types_close(run->target.types);
    munmap(kernel->memory, MEMORY_SIZE);
    close(kernel->memory_fd);
    unlink(path_of(kernel, "vmlinux"));
    unlink(kernel->request.output_path);
    rmdir(kernel->directory);
    arena_free(&kernel->arena);
    free(kernel);
    return text;
}

static const struct type *structure_named(struct made_up_kernel *kernel, const char *name)
{
    const struct type *type = NULL;
    struct error err;
    if (!target_structure(&kernel->run.target, name, &type, &err))
        fail_test("%s", err.text);
    return type;
}

uint64_t made_up_new(struct made_up_kernel *kernel, const char *structure)
{
    uint64_t address = kernel->base + kernel->used;
    kernel->used += round_up(structure_named(kernel, structure)->size, sizeof(uint64_t));
    assert_true(kernel->used <= MEMORY_SIZE);
    return address;
}

uint64_t made_up_offset(struct made_up_kernel *kernel, const char *structure, const char *path)
{
    struct member member;
    assert_true(type_find_path(structure_named(kernel, structure), path, &member));
    return member.offset_bits / 8;
}

void made_up_set(struct made_up_kernel *kernel, const char *structure, uint64_t address,
                 const char *path, uint64_t value)
{
    struct member member;
    if (type_find_path(structure_named(kernel, structure), path, &member))
        memcpy(kernel->memory + (address - kernel->base) + member.offset_bits / 8, &value,
               MIN(member.type->size, sizeof(value)));
}

void made_up_fire(struct made_up_kernel *kernel, const char *tracepoint,
                  const uint64_t arguments[MADE_UP_ARGUMENTS])
{
    VEC_EACH (planned, &kernel->run.firings) {
        const char *name = (*planned)->site->event.function;
        LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments,
                    .ctx_size_in = MADE_UP_ARGUMENTS * sizeof(uint64_t));
        if (name && strcmp(name, tracepoint) == 0)
            assert_int_equal(bpf_prog_test_run_opts((*planned)->program_fd, &options), 0);
    }
}
