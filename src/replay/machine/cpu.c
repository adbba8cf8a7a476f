#include "replay/machine/cpu.h"

#include <cpuid.h>
#include <string.h>

#include "process/vectors.h"

enum {
    EAX,
    EBX,
    ECX,
    EDX
};

#define EXTENDED 0x80000000
#define XSAVE_LEAF 0xd
#define XSAVE_LEGACY_SIZE 576
#define X87_AND_SSE_STATE 0x03
#define AVX_STATE 0x04
#define AVX512_STATE 0xe0
#define HINT 0 /* a level for what changes no instruction's effect */

static const struct feature_word {
    uint32_t leaf;
    uint8_t word;
    struct feature {
        const char *name;
        uint8_t level;
    } bits[32];
} feature_words[] = {
    { 1,
      EDX,
      {
          [0] = { "fpu", 1 },
          [4] = { "tsc", 1 },
          [8] = { "cx8", 1 },
          [15] = { "cmov", 1 },
          [19] = { "clflush", 1 },
          [23] = { "mmx", 1 },
          [24] = { "fxsr", 1 },
          [25] = { "sse", 1 },
          [26] = { "sse2", 1 },
          [28] = { "ht", HINT },
      } },
    { 1,
      ECX,
      {
          [0] = { "sse3", 2 },
          [1] = { "pclmulqdq", 4 },
          [9] = { "ssse3", 2 },
          [12] = { "fma", 3 },
          [13] = { "cx16", 2 },
          [19] = { "sse4_1", 2 },
          [20] = { "sse4_2", 2 },
          [22] = { "movbe", 3 },
          [23] = { "popcnt", 2 },
          [25] = { "aes", 4 },
          [26] = { "xsave", 3 },
          [27] = { "osxsave", 3 },
          [28] = { "avx", 3 },
          [29] = { "f16c", 3 },
          [30] = { "rdrand", HINT },
          [31] = { "hypervisor", HINT },
      } },
    { 7,
      EBX,
      {
          [0] = { "fsgsbase", 4 },
          [3] = { "bmi1", 3 },
          [5] = { "avx2", 3 },
          [8] = { "bmi2", 3 },
          [9] = { "erms", HINT },
          [16] = { "avx512f", 4 },
          [17] = { "avx512dq", 4 },
          [18] = { "rdseed", HINT },
          [19] = { "adx", 4 },
          [21] = { "avx512ifma", 4 },
          [23] = { "clflushopt", 4 },
          [24] = { "clwb", 4 },
          [28] = { "avx512cd", 4 },
          [29] = { "sha_ni", 4 },
          [30] = { "avx512bw", 4 },
          [31] = { "avx512vl", 4 },
      } },
    { 7,
      ECX,
      {
          [1] = { "avx512vbmi", 4 },
          [6] = { "avx512_vbmi2", 4 },
          [8] = { "gfni", 4 },
          [9] = { "vaes", 4 },
          [10] = { "vpclmulqdq", 4 },
          [11] = { "avx512_vnni", 4 },
          [12] = { "avx512_bitalg", 4 },
          [14] = { "avx512_vpopcntdq", 4 },
          [22] = { "rdpid", HINT },
      } },
    { 7, EDX, { [4] = { "fsrm", HINT } } },
    { EXTENDED + 1,
      ECX,
      {
          [0] = { "lahf_lm", 2 },
          [5] = { "abm", 3 },
          [6] = { "sse4a", 4 },
          [8] = { "3dnowprefetch", HINT },
          [22] = { "topoext", HINT },
      } },
    { EXTENDED + 1,
      EDX,
      {
          [11] = { "syscall", 1 },
          [20] = { "nx", HINT },
          [27] = { "rdtscp", HINT },
          [29] = { "lm", 1 },
      } },
};

/* Names, caches, topology and frequencies. All other leaves read as zeros. */
static const struct leaves {
    uint32_t first, last, subleaves;
} described[] = {
    { 0, 2, 0 },
    { 4, 4, 8 },
    { 7, 7, 1 },
    { 0xb, 0xb, 4 },
    { 0x15, 0x16, 0 },
    { EXTENDED, EXTENDED + 8, 0 },
    { EXTENDED + 0x1d, EXTENDED + 0x1d, 8 },
    { EXTENDED + 0x1e, EXTENDED + 0x1e, 0 },
};

static struct cpuid_row ask(uint32_t leaf, uint32_t subleaf)
{
    struct cpuid_row row = { leaf, subleaf };
    __get_cpuid_count(leaf, subleaf == ANY_SUBLEAF ? 0 : subleaf, &row.words[EAX], &row.words[EBX],
                      &row.words[ECX], &row.words[EDX]);
    return row;
}

static struct cpuid_row *find_row(struct agent_config *config, uint32_t leaf, uint32_t subleaf)
{
    for (struct cpuid_row *row = config->cpuid; row < config->cpuid + config->cpuid_count; row++)
        if (row->leaf == leaf && (row->subleaf == subleaf || row->subleaf == ANY_SUBLEAF))
            return row;
    return NULL;
}

static uint32_t usable_state(void)
{
    uint32_t low = 0, high;
    if (ask(1, 0).words[ECX] & bit_OSXSAVE)
        __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static void add_name(char *list, size_t size, const char *name)
{
    size_t length = strlen(list);
    (void)snprintf(list + length, size - length, "%s%s", length ? ", " : "", name);
}

static void describe_xsave(enum cpu_level level, struct agent_config *config)
{
    if (level < CPU_V3)
        return;
    uint32_t state = X87_AND_SSE_STATE | AVX_STATE | (level == CPU_NATIVE ? AVX512_STATE : 0);
    uint32_t size = XSAVE_LEGACY_SIZE;
    state &= usable_state();
    for (uint32_t i = 2; state >> i; i++) {
        if (state >> i & 1) {
            struct cpuid_row row = config->cpuid[config->cpuid_count++] = ask(XSAVE_LEAF, i);
            size = MAX(size, row.words[EAX] + row.words[EBX]);
        }
    }
    config->cpuid[config->cpuid_count++] =
        (struct cpuid_row){ XSAVE_LEAF, 0, { state, size, size } };
}

static void derive_state_masks(struct agent_config *config)
{
    const struct cpuid_row *row = find_row(config, XSAVE_LEAF, 0);
    config->xcr0 = X87_AND_SSE_STATE | (row ? row->words[EAX] & (AVX_STATE | AVX512_STATE) : 0);
    for (size_t i = 0; i < COUNT_OF(config->xsave_masks); i++)
        config->xsave_masks[i] = (uint8_t)(i & config->xcr0);
}

bool cpu_describe(enum cpu_level level, struct agent_config *config, struct error *err)
{
    for (const struct leaves *each = described; each < described + COUNT_OF(described); each++)
        for (uint32_t leaf = each->first; leaf <= each->last; leaf++)
            for (uint32_t i = 0; i < MAX(each->subleaves, 1); i++)
                config->cpuid[config->cpuid_count++] = ask(leaf, each->subleaves ? i : ANY_SUBLEAF);
    find_row(config, 7, 0)->words[EAX] = 0;
    find_row(config, EXTENDED + 8, 0)->words[EBX] = 0;

    char missing[256] = "";
    for (size_t i = 0; i < COUNT_OF(feature_words); i++) {
        uint32_t *word = &find_row(config, feature_words[i].leaf, 0)->words[feature_words[i].word];
        for (unsigned bit = 0; bit < 32; bit++) {
            const struct feature *feature = &feature_words[i].bits[bit];
            if (!feature->name || feature->level > level)
                *word &= ~(1U << bit);
            else if (level != CPU_NATIVE && feature->level != HINT && !(*word >> bit & 1))
                add_name(missing, sizeof(missing), feature->name);
        }
    }
    if (missing[0])
        return fail(err, NOWHERE, 0, "this CPU is below x86-64-v%d: it lacks %s", level, missing);
    describe_xsave(level, config);
    derive_state_masks(config);
    return true;
}

bool cpu_adopt(const void *rows, size_t size, struct agent_config *config, struct error *err)
{
    if (size > sizeof(config->cpuid) || size % sizeof(config->cpuid[0]))
        return fail(err, NOWHERE, 0, "the recording's description of its CPU is malformed");
    memcpy(config->cpuid, rows, size);
    config->cpuid_count = (uint32_t)(size / sizeof(config->cpuid[0]));
    derive_state_masks(config);

    char missing[512] = "";
    for (const struct feature_word *each = feature_words;
         each < feature_words + COUNT_OF(feature_words); each++) {
        const struct cpuid_row *row = find_row(config, each->leaf, 0);
        uint32_t lacking = row ? row->words[each->word] & ~ask(each->leaf, 0).words[each->word] : 0;
        for (unsigned bit = 0; bit < 32; bit++)
            if (lacking >> bit & 1 && !each->bits[bit].name)
                add_name(missing, sizeof(missing), "one that this unstir does not know");
            else if (lacking >> bit & 1 && each->bits[bit].level != HINT)
                add_name(missing, sizeof(missing), each->bits[bit].name);
    }
    for (unsigned i = 2; !missing[0] && config->xcr0 >> i; i++) {
        const struct cpuid_row *row = find_row(config, XSAVE_LEAF, i);
        if (row && (!(usable_state() >> i & 1) || row->words[EBX] != vectors_offset(i)))
            add_name(missing, sizeof(missing), "the same layout of saved vector registers");
    }
    if (missing[0])
        return fail(err, NOWHERE, 0,
                    "the program saw CPU features that this CPU lacks: %s (record with --cpu "
                    "x86-64-v2 or x86-64-v3 to replay on other machines)",
                    missing);
    return true;
}
