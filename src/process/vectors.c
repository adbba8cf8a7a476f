#include "process/vectors.h"

#include <cpuid.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/reader.h"

#define XSAVE_MAX_SIZE 16384
#define XSAVE_HEADER_AT 512
#define X87_AND_SSE 3
#define X87_POINTER_AT 8
#define XMM_AT 160
#define XMM_SIZE 16
#define AVX_COMPONENT 2
#define OPMASK_COMPONENT 5

static const size_t component_sizes[8] = { [2] = 256, [5] = 64, [6] = 512, [7] = 1024 };

struct image {
    long type;
    struct iovec extent;
    uint8_t bytes[XSAVE_MAX_SIZE];
};

uint32_t vectors_offset(unsigned component)
{
    /* A virtual machine takes microseconds over each cpuid. */
    static uint32_t known[COUNT_OF(component_sizes)];
    unsigned size, unused;
    if (!known[component])
        __get_cpuid_count(0xd, component, &size, &known[component], &unused, &unused);
    return known[component];
}

static bool read_image(pid_t tid, struct image *image)
{
    static const long types[] = { NT_X86_XSTATE, NT_PRFPREG };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        image->type = types[i];
        image->extent = (struct iovec){ image->bytes, sizeof(image->bytes) };
        memset(image->bytes + XSAVE_HEADER_AT, 0, sizeof(uint64_t));
        if (ptrace(PTRACE_GETREGSET, tid, image->type, &image->extent) == 0)
            return true;
    }
    return false;
}

bool vectors_get(pid_t tid, uint64_t components, struct vectors *vectors)
{
    struct image image;
    if (!read_image(tid, &image))
        return false;
    uint64_t present = 0;
    memcpy(vectors->bytes, image.bytes, VECTORS_LEGACY_SIZE);
    memset(vectors->bytes + X87_POINTER_AT, 0, sizeof(uint64_t));
    vectors->size = VECTORS_LEGACY_SIZE + sizeof(present);
    for (unsigned i = 0; i < COUNT_OF(component_sizes); i++) {
        if (!component_sizes[i] || !((components & image.bytes[XSAVE_HEADER_AT]) >> i & 1))
            continue;
        present |= 1U << i;
        memcpy(vectors->bytes + vectors->size, image.bytes + vectors_offset(i), component_sizes[i]);
        vectors->size += component_sizes[i];
    }
    memcpy(vectors->bytes + VECTORS_LEGACY_SIZE, &present, sizeof(present));
    return true;
}

bool vectors_set(pid_t tid, uint64_t components, const struct vectors *vectors)
{
    struct image image;
    struct reader reader = { vectors->bytes, vectors->size };
    const uint8_t *legacy = read_bytes(&reader, VECTORS_LEGACY_SIZE);
    uint64_t present = read_le(&reader, sizeof(present));
    if (reader.truncated || present & ~components || !read_image(tid, &image))
        return false;
    memcpy(image.bytes, legacy, VECTORS_LEGACY_SIZE);
    image.bytes[XSAVE_HEADER_AT] = (uint8_t)(present | X87_AND_SSE);
    for (unsigned i = 0; i < COUNT_OF(component_sizes); i++) {
        if (!component_sizes[i] || !(present >> i & 1))
            continue;
        const uint8_t *bytes = read_bytes(&reader, component_sizes[i]);
        if (!bytes)
            return false;
        memcpy(image.bytes + vectors_offset(i), bytes, component_sizes[i]);
    }
    return ptrace(PTRACE_SETREGSET, tid, image.type, &image.extent) == 0;
}

/* Takes a component's register of that size and number. */
static void read_register(const struct vectors *vectors, unsigned component, size_t number,
                          void *out, size_t size)
{
    struct reader reader = { vectors->bytes, vectors->size };
    read_bytes(&reader, VECTORS_LEGACY_SIZE);
    uint64_t present = read_le(&reader, sizeof(present));
    for (unsigned i = 0; i < component; i++)
        read_bytes(&reader, present >> i & 1 ? component_sizes[i] : 0);
    const uint8_t *bytes = read_bytes(&reader, component_sizes[component]);
    memset(out, 0, size);
    if (bytes && present >> component & 1)
        memcpy(out, bytes + number * size, size);
}

uint64_t vectors_opmask(const struct vectors *vectors, unsigned number)
{
    uint64_t value;
    read_register(vectors, OPMASK_COMPONENT, number, &value, sizeof(value));
    return value;
}

void vectors_ymm(const struct vectors *vectors, unsigned number, uint8_t bytes[VECTORS_YMM_SIZE])
{
    memcpy(bytes, vectors->bytes + XMM_AT + (size_t)number * XMM_SIZE, XMM_SIZE);
    read_register(vectors, AVX_COMPONENT, number, bytes + XMM_SIZE, XMM_SIZE);
}
