/* Runs random programs in the kernel and through the compiler. JIT_PROGRAMS=N tries more. */
#include "../unit.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "bpf_generator.h"

#define PROGRAMS 1000
#define RUNS_EACH 12
#define CODE_ROOM MIB
#define MAP_HANDLE UINT64_C(0x1122334455667788)

struct process_side {
    uint64_t value[VALUE_WORDS];
};

struct kernel_side {
    int map;
    struct btf *types;
    uint32_t function_type;
};

/* Does all the damage that a C function may. */
__attribute__((noinline, no_sanitize("address"))) static void scribble(void)
{
    volatile uint64_t stack[64];
    for (size_t i = 0; i < COUNT_OF(stack); i++)
        stack[i] = UINT64_MAX / 3;
    __asm__ volatile(".irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11; mov $-2, %%\\r; .endr" ::
                         : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
}

static uint64_t look_up(uint64_t map, uint64_t key, uint64_t r3, uint64_t r4, uint64_t r5,
                        void *context)
{
    (void)r3, (void)r4, (void)r5;
    assert_int_equal((uintptr_t)__builtin_frame_address(0) % 16, 0);
    assert_int_equal(map, MAP_HANDLE);
    assert_int_equal(*(const uint32_t *)key, 0);
    scribble();
    return (uintptr_t)((struct process_side *)context)->value;
}

static uint64_t loop(uint64_t count, uint64_t callback, uint64_t argument, uint64_t flags,
                     uint64_t r5, void *context)
{
    (void)flags, (void)r5;
    uint64_t done = 0;
    while (done < count && !((jit_function *)callback)(done++, argument, 0, 0, 0, context))
        continue;
    scribble();
    return done;
}

/* Not a feature test: before 6.12, a signed division that overflows crashes the kernel. */
static bool kernel_runs_v4(void)
{
    struct utsname system;
    assert_int_equal(uname(&system), 0);
    return strverscmp(system.release, "6.12") >= 0;
}

static struct kernel_side open_kernel_side(void)
{
    struct kernel_side kernel = {
        .map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(uint32_t),
                              sizeof(struct process_side), 1, NULL),
        .types = btf__new_empty(),
    };
    assert_true(kernel.map >= 0);
    int result = btf__add_int(kernel.types, "long", sizeof(long), BTF_INT_SIGNED);
    int prototype = btf__add_func_proto(kernel.types, result);
    kernel.function_type = (uint32_t)btf__add_func(kernel.types, "f", BTF_FUNC_STATIC, prototype);
    assert_int_equal(btf__load_into_kernel(kernel.types), 0);
    return kernel;
}

static int load(struct arena *arena, const struct kernel_side *kernel,
                const struct random_program *program, uint64_t number)
{
    struct bpf_func_info *functions = NEW_ARRAY(arena, struct bpf_func_info, program->starts.count);
    for (size_t i = 0; i < program->starts.count; i++)
        functions[i] = (struct bpf_func_info){ program->starts.items[i], kernel->function_type };
    static char log[16 * MIB];
    LIBBPF_OPTS(bpf_prog_load_opts, options, .fd_array = &kernel->map,
                .prog_btf_fd = (uint32_t)btf__fd(kernel->types), .func_info = functions,
                .func_info_cnt = (uint32_t)program->starts.count,
                .func_info_rec_size = sizeof(*functions), .log_buf = log, .log_size = sizeof(log));
    int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", program->code.items,
                           program->code.count, &options);
    if (fd < 0)
        fail_test("the kernel refuses program %" PRIu64 ":\n%s", number,
                  log + strlen(log) - MIN(strlen(log), 600));
    return fd;
}

static void compare_run(const struct kernel_side *kernel, int program, jit_function *compiled,
                        struct process_side *process, uint64_t number)
{
    const uint32_t key = 0;
    uint64_t expected[VALUE_WORDS];
    LIBBPF_OPTS(bpf_test_run_opts, run);
    assert_int_equal(bpf_map_update_elem(kernel->map, &key, process->value, BPF_ANY), 0);
    assert_int_equal(bpf_prog_test_run_opts(program, &run), 0);
    assert_int_equal(bpf_map_lookup_elem(kernel->map, &key, expected), 0);
    uint32_t result = (uint32_t)compiled(0, 0, 0, 0, 0, process);
    for (size_t i = 0; i < VALUE_WORDS; i++)
        if (process->value[i] != expected[i])
            fail_test("program %" PRIu64 " leaves %#" PRIx64 " in word %zu, the kernel %#" PRIx64,
                      number, process->value[i], i, expected[i]);
    if (result != run.retval)
        fail_test("program %" PRIu64 " returns %#x, the kernel %#x", number, result, run.retval);
}

TEST(random_programs_do_what_they_do_in_the_kernel)
{
    if (geteuid() != 0) {
        print_message("loading BPF programs needs root\n");
        skip();
    }
    bool has_v4 = kernel_runs_v4();
    if (!has_v4)
        print_message("comparing BPF v4 and may_goto needs Linux 6.12\n");
    struct kernel_side kernel = open_kernel_side();
    struct process_side process;
    const struct jit_map map = { MAP_HANDLE, (uintptr_t)process.value };
    const uint64_t helpers[] = {
        [BPF_FUNC_map_lookup_elem] = (uintptr_t)look_up, [BPF_FUNC_loop] = (uintptr_t)loop
    };
    void *room = mmap(NULL, CODE_ROOM, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(room, MAP_FAILED);
    const char *wanted = getenv("JIT_PROGRAMS");
    uint64_t count = wanted ? strtoull(wanted, NULL, 10) : PROGRAMS;
    for (uint64_t number = 0; number < count; number++) {
        AUTO_ARENA struct arena arena = { 0 };
        uint64_t seed = number;
        struct random_program program = random_program(&arena, &seed, has_v4);
        AUTO_CLOSE int fd = load(&arena, &kernel, &program, number);
        struct jit_input input = { program.code.items, program.code.count, &map, 1, helpers,
                                   COUNT_OF(helpers) };
        struct jit_code code;
        struct error err;
        if (!jit_compile(&arena, &input, &code, &err))
            fail_test("program %" PRIu64 ": %s", number, err.text);
        memcpy(room, code.bytes, code.size);
        for (int run = 0; run < RUNS_EACH; run++) {
            for (size_t i = 0; i < VALUE_WORDS; i++)
                process.value[i] = random_operand(&seed);
            compare_run(&kernel, fd, (jit_function *)room, &process, number);
        }
    }
    munmap(room, CODE_ROOM);
    btf__free(kernel.types);
    close(kernel.map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_do_what_they_do_in_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
