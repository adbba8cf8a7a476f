#include "replay/gdb/registers.h"

#include <errno.h>

#define USER_CODE_SEGMENT 0x33
#define USER_DATA_SEGMENT 0x2b
#define AVX 0x04
#define AVX512 0xe0
#define X87_STATUS_AT 2
#define X87_TAGS_AT 4
#define X87_STACK_AT 32
#define SETTABLE_FLAGS (ARITHMETIC_FLAGS | DIRECTION_FLAG)

#define AT(member) offsetof(struct register_file, member)
#define GENERAL(name, number, type)                    \
    {                                                  \
        name, type, 8, AT(registers.general.r[number]) \
    }
#define SEGMENT(name, member)           \
    {                                   \
        name, "int32", 4, AT(member), 2 \
    }
#define X87_CONTROL(name, offset, size)                \
    {                                                  \
        name, "int", 4, offset, size, .group = "float" \
    }

/* One register, or `count` of them whose names have a number from `first` before the suffix. */
struct row {
    const char *name, *type;
    uint8_t size;
    uint16_t offset;
    uint8_t stored_size; /* 0 for all of it */
    uint8_t count, first, stride;
    const char *suffix, *group;
};

static const struct row core[] = {
    GENERAL("rax", RAX, "int64"),
    GENERAL("rbx", RBX, "int64"),
    GENERAL("rcx", RCX, "int64"),
    GENERAL("rdx", RDX, "int64"),
    GENERAL("rsi", RSI, "int64"),
    GENERAL("rdi", RDI, "int64"),
    GENERAL("rbp", RBP, "data_ptr"),
    GENERAL("rsp", RSP, "data_ptr"),
    { "r", "int64", 8, AT(registers.general.r[R8]), .count = 8, .first = 8, .stride = 8 },
    { "rip", "code_ptr", 8, AT(registers.general.pc) },
    { "eflags", "i386_eflags", 4, AT(registers.general.flags) },
    SEGMENT("cs", code_segment),
    SEGMENT("ss", data_segment),
    SEGMENT("ds", null_segment),
    SEGMENT("es", null_segment),
    SEGMENT("fs", null_segment),
    SEGMENT("gs", null_segment),
    { "st", "i387_ext", 10, AT(legacy[X87_STACK_AT]), .count = 8, .stride = 16 },
    X87_CONTROL("fctrl", AT(legacy[0]), 2),
    X87_CONTROL("fstat", AT(legacy[X87_STATUS_AT]), 2),
    X87_CONTROL("ftag", AT(x87_tags), 2),
    X87_CONTROL("fiseg", AT(legacy[12]), 4),
    X87_CONTROL("fioff", AT(legacy[8]), 4),
    X87_CONTROL("foseg", AT(legacy[20]), 4),
    X87_CONTROL("fooff", AT(legacy[16]), 4),
    X87_CONTROL("fop", AT(legacy[6]), 2),
    { 0 },
};
static const struct row sse[] = {
    { "xmm", "vec128", 16, AT(legacy[160]), .count = 16, .stride = 16 },
    { "mxcsr", "i386_mxcsr", 4, AT(legacy[24]), .group = "vector" },
    { 0 },
};
static const struct row kernel[] = { { "orig_rax", "int", 8, AT(orig_rax) }, { 0 } };
static const struct row segments[] = {
    { "fs_base", "int", 8, AT(registers.fs_base) },
    { "gs_base", "int", 8, AT(registers.gs_base) },
    { 0 },
};
static const struct row avx[] = {
    { "ymm", "uint128", 16, AT(ymm_high), .count = 16, .stride = 16, .suffix = "h" },
    { 0 },
};
static const struct row avx512[] = {
    { "xmm", "vec128", 16, AT(zmm_extra), 0, 16, 16, 64 },
    { "ymm", "uint128", 16, AT(zmm_extra[0][16]), 0, 16, 16, 64, "h" },
    { "k", "uint64", 8, AT(masks), .count = 8, .stride = 8 },
    { "zmm", "v2ui128", 32, AT(zmm_high), 0, 16, 0, 32, "h" },
    { "zmm", "v2ui128", 32, AT(zmm_extra[0][32]), 0, 16, 16, 64, "h" },
    { 0 },
};

static const struct feature {
    const char *name;
    const struct row *rows;
    uint64_t components;
    const char *flags_type, *flag_names; /* two letters or spaces for each bit */
    bool has_vectors;
} features[] = {
    { "core", core, 0, "i386_eflags", "CF  PF  AF  ZFSFTFIFDFOF    NT  RFVMAC    ID" },
    { "sse", sse, 0, "i386_mxcsr", "IEDEZEOEUEPEDZIMDMZMOMUMPM    FZ", true },
    { "linux", kernel },
    { "segments", segments },
    { "avx", avx, AVX },
    { "avx512", avx512, AVX512, .has_vectors = true },
};

static const struct component {
    unsigned number;
    size_t offset, size;
} stored_components[] = {
    { 2, AT(ymm_high), 256 },
    { 5, AT(masks), 64 },
    { 6, AT(zmm_high), 512 },
    { 7, AT(zmm_extra), 1024 },
};

bool register_find(uint64_t components, uint64_t number, struct register_place *place)
{
    for (const struct feature *each = features; each < features + COUNT_OF(features); each++) {
        for (const struct row *row = each->rows; row->name && !(each->components & ~components);
             row++) {
            *place = (struct register_place){ row->offset + number * row->stride,
                                              row->stored_size ? row->stored_size : row->size,
                                              row->size };
            if (number < MAX(row->count, 1U))
                return true;
            number -= MAX(row->count, 1U);
        }
    }
    return false;
}

static void describe_vector_types(struct text *xml)
{
    static const struct {
        const char *field, *element;
        unsigned count;
    } views[] = {
        { "v8_bfloat16", "bfloat16", 8 }, { "v8_half", "ieee_half", 8 },
        { "v4_float", "ieee_single", 4 }, { "v2_double", "ieee_double", 2 },
        { "v16_int8", "int8", 16 },       { "v8_int16", "int16", 8 },
        { "v4_int32", "int32", 4 },       { "v2_int64", "int64", 2 },
    };
    for (size_t i = 0; i < COUNT_OF(views); i++)
        text_printf(xml, "<vector id='%s' type='%s' count='%u'/>", views[i].field, views[i].element,
                    views[i].count);
    text_printf(xml, "<vector id='v2ui128' type='uint128' count='2'/><union id='vec128'>");
    for (size_t i = 0; i < COUNT_OF(views); i++)
        text_printf(xml, "<field name='%s' type='%s'/>", views[i].field, views[i].field);
    text_printf(xml, "<field name='uint128' type='uint128'/></union>");
}

static void describe_flags(const struct feature *feature, struct text *xml)
{
    text_printf(xml, "<flags id='%s' size='4'>", feature->flags_type);
    for (size_t bit = 0; feature->flag_names[2 * bit]; bit++) {
        const char *name = feature->flag_names + 2 * bit;
        if (*name != ' ')
            text_printf(xml, "<field name='%.*s' start='%zu' end='%zu'/>",
                        strncmp(name, "DZ", 2) ? 2 : 3, strncmp(name, "DZ", 2) ? name : "DAZ", bit,
                        bit);
    }
    text_printf(xml, "</flags>");
}

static void describe_row(const struct row *row, struct text *xml)
{
    for (unsigned i = 0; i < MAX(row->count, 1U); i++) {
        text_printf(xml, "<reg name='%s", row->name);
        if (row->count)
            text_printf(xml, "%u%s", row->first + i, row->suffix ? row->suffix : "");
        text_printf(xml, "' bitsize='%u' type='%s'", 8U * row->size, row->type);
        if (row->group)
            text_printf(xml, " group='%s'", row->group);
        text_printf(xml, "/>");
    }
}

void registers_describe(uint64_t components, struct text *xml)
{
    text_printf(xml, "<?xml version='1.0'?><!DOCTYPE target SYSTEM 'gdb-target.dtd'><target>"
                     "<architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>");
    for (const struct feature *each = features; each < features + COUNT_OF(features); each++) {
        if (each->components & ~components)
            continue;
        text_printf(xml, "<feature name='org.gnu.gdb.i386.%s'>", each->name);
        if (each->has_vectors)
            describe_vector_types(xml);
        if (each->flags_type)
            describe_flags(each, xml);
        for (const struct row *row = each->rows; row->name; row++)
            describe_row(row, xml);
        text_printf(xml, "</feature>");
    }
    text_printf(xml, "</target>");
}

enum x87_tag {
    TAG_VALID,
    TAG_ZERO,
    TAG_SPECIAL,
    TAG_EMPTY
};

static enum x87_tag tag_of(const uint8_t *value)
{
    struct reader reader = { value, 10 };
    uint64_t fraction = read_le(&reader, 8), exponent = read_le(&reader, 2) & INT16_MAX;
    if (!exponent && !fraction)
        return TAG_ZERO;
    return exponent && exponent != INT16_MAX && fraction >> 63 ? TAG_VALID : TAG_SPECIAL;
}

/* FXSAVE keeps one bit for each register, and gdb wants the two that FSAVE would. */
static uint16_t full_tags(const uint8_t *legacy)
{
    unsigned top = legacy[X87_STATUS_AT + 1] >> 3 & 7, tags = 0;
    for (unsigned i = 0; i < 8; i++) {
        const uint8_t *value = legacy + X87_STACK_AT + 16 * ((i - top) & 7);
        tags |= (legacy[X87_TAGS_AT] >> i & 1 ? tag_of(value) : TAG_EMPTY) << 2 * i;
    }
    return (uint16_t)tags;
}

struct registers registers_shown(const struct replay_thread *thread)
{
    struct registers registers = thread->task.registers;
    if (thread->is_in_call)
        complete_exit(&thread->task.agent.exit, (uint64_t)-ENOSYS, 0, &registers.general);
    return registers;
}

void registers_get(struct replayer *replayer, struct replay_thread *thread,
                   struct register_file *file)
{
    *file = (struct register_file){
        registers_shown(thread),
        thread->is_in_call ? thread->task.registers.general.r[RAX] : UINT64_MAX,
        USER_CODE_SEGMENT,
        USER_DATA_SEGMENT,
    };
    replay_save_vectors(replayer, thread);
    struct reader reader = { thread->vectors.bytes, thread->vectors.size };
    const uint8_t *bytes = read_bytes(&reader, VECTORS_LEGACY_SIZE);
    uint64_t present = read_le(&reader, sizeof(present));
    if (bytes)
        memcpy(file->legacy, bytes, VECTORS_LEGACY_SIZE);
    for (size_t i = 0; i < COUNT_OF(stored_components); i++) {
        const struct component *each = &stored_components[i];
        if (present >> each->number & 1 && (bytes = read_bytes(&reader, each->size)))
            memcpy((uint8_t *)file + each->offset, bytes, each->size);
    }
    file->x87_tags = full_tags(file->legacy);
}

void registers_set(struct replayer *replayer, struct replay_thread *thread,
                   const struct register_file *file)
{
    struct vectors *vectors = &thread->vectors;
    uint64_t present = cache_config(replayer->cache)->xcr0 & (AVX | AVX512);
    uint64_t kept_flags = thread->task.registers.general.flags & ~(uint64_t)SETTABLE_FLAGS;
    thread->task.registers = file->registers;
    thread->task.registers.general.flags =
        kept_flags | (file->registers.general.flags & SETTABLE_FLAGS);
    memcpy(vectors->bytes, file->legacy, VECTORS_LEGACY_SIZE);
    vectors->bytes[X87_TAGS_AT] = 0;
    for (unsigned i = 0; i < 8; i++)
        if ((file->x87_tags >> 2 * i & 3) != TAG_EMPTY)
            vectors->bytes[X87_TAGS_AT] |= (uint8_t)(1U << i);
    memcpy(vectors->bytes + VECTORS_LEGACY_SIZE, &present, sizeof(present));
    vectors->size = VECTORS_LEGACY_SIZE + sizeof(present);
    for (size_t i = 0; i < COUNT_OF(stored_components); i++) {
        const struct component *each = &stored_components[i];
        if (!(present >> each->number & 1))
            continue;
        memcpy(vectors->bytes + vectors->size, (const uint8_t *)file + each->offset, each->size);
        vectors->size += each->size;
    }
    thread->host->loaded = NULL;
}
