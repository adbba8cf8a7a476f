#include "dlang/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"

#define MAX_BUFFER_SIZE (KIB * KIB * MIB)
#define NO_FIELD SIZE_MAX

enum option_kind {
    OPTION_FLAG,
    OPTION_NUMBER, /* may end in k, m, g or t */
    OPTION_RATE,
    OPTION_CPU,
    OPTION_POLICY,
    OPTION_FORMAT,
    OPTION_INPROCESS,
    OPTION_TEXT,
    OPTION_LIST,  /* each use appends `prefix` and the value */
    OPTION_WORDS, /* each use appends the blank-separated words of the value */
    OPTION_ANYTHING,
};

struct option {
    const char *name;
    size_t field; /* offset in struct options; NO_FIELD if it means nothing on Linux */
    uint64_t least, most;
    const char *prefix;
    enum option_kind kind;
    bool is_dynamic;
};

#define STORED(name_, kind_, member) \
    .name = (name_), .kind = (kind_), .field = offsetof(struct options, member)
#define FLAG(member) STORED(#member, OPTION_FLAG, member)
#define NUMBER(member, least_, most_) \
    STORED(#member, OPTION_NUMBER, member), .least = (least_), .most = (most_)
#define IGNORED(name_, kind_) \
    .name = (name_), .kind = (kind_), .field = NO_FIELD, .most = UINT64_MAX

static const struct option known_options[] = {
    { FLAG(agghist), .is_dynamic = true },
    { FLAG(aggpack), .is_dynamic = true },
    { FLAG(aggsortkey), .is_dynamic = true },
    { FLAG(aggsortrev), .is_dynamic = true },
    { FLAG(aggzoom), .is_dynamic = true },
    { FLAG(argref) },
    { FLAG(bpflog) },
    { FLAG(cpp) },
    { FLAG(cpphdrs) },
    { FLAG(defaultargs) },
    { FLAG(destructive) },
    { FLAG(dispatch) },
    { FLAG(droptags) },
    { FLAG(echo) },
    { FLAG(flowindent), .is_dynamic = true },
    { FLAG(nolibs) },
    { FLAG(noresolve) },
    { FLAG(quiet), .is_dynamic = true },
    { FLAG(rawbytes), .is_dynamic = true },
    { FLAG(rawstrings) },
    { FLAG(temporal) },
    { FLAG(verbose) },
    { FLAG(zdefs) },
    { NUMBER(aggsize, 0, MAX_BUFFER_SIZE) },
    { NUMBER(aggsortkeypos, 0, INT32_MAX), .is_dynamic = true },
    { NUMBER(aggsortpos, 0, INT32_MAX), .is_dynamic = true },
    { NUMBER(bufsize, 0, MAX_BUFFER_SIZE) },
    { NUMBER(dynvarsize, 0, MAX_BUFFER_SIZE) },
    { NUMBER(latesize, 0, 128 * MIB) },
    { NUMBER(nspec, 0, 64 * KIB) },
    { NUMBER(scratchsize, 0, MAX_BUFFER_SIZE) },
    { NUMBER(specsize, 0, MAX_BUFFER_SIZE) },
    { NUMBER(stackframes, 1, OPTION_MAX_FRAMES) },
    { NUMBER(stackindent, 0, KIB), .is_dynamic = true },
    { NUMBER(strsize, 1, OPTION_MAX_STRSIZE) },
    { NUMBER(ustackframes, 1, OPTION_MAX_FRAMES) },
    { STORED("switchrate", OPTION_RATE, switchrate_ns), .is_dynamic = true },
    { STORED("cpu", OPTION_CPU, cpu), .most = INT32_MAX },
    { STORED("bufpolicy", OPTION_POLICY, bufpolicy) },
    { STORED("oformat", OPTION_FORMAT, oformat) },
    { STORED("inprocess", OPTION_INPROCESS, inprocess) },
    { STORED("cpppath", OPTION_TEXT, cpppath) },
    { STORED("cppargs", OPTION_WORDS, cpp_arguments) },
    { STORED("define", OPTION_LIST, cpp_arguments), .prefix = "-D" },
    { STORED("undef", OPTION_LIST, cpp_arguments), .prefix = "-U" },
    { STORED("incdir", OPTION_LIST, cpp_arguments), .prefix = "-I" },
    { STORED("libdir", OPTION_LIST, library_directories), .prefix = "" },
    { STORED("syslibdir", OPTION_LIST, library_directories), .prefix = "" },
    { IGNORED("aggrate", OPTION_RATE), .is_dynamic = true },
    { IGNORED("cleanrate", OPTION_RATE) },
    { IGNORED("statusrate", OPTION_RATE) },
    { IGNORED("bpflogsize", OPTION_NUMBER) },
    { IGNORED("iregs", OPTION_NUMBER) },
    { IGNORED("jstackframes", OPTION_NUMBER) },
    { IGNORED("jstackstrsize", OPTION_NUMBER) },
    { IGNORED("maxframes", OPTION_NUMBER) },
    { IGNORED("pcapsize", OPTION_NUMBER) },
    { IGNORED("pgmax", OPTION_NUMBER) },
    { IGNORED("preallocate", OPTION_NUMBER) },
    { IGNORED("printsize", OPTION_NUMBER) },
    { IGNORED("tregs", OPTION_NUMBER) },
    { IGNORED("aggpercpu", OPTION_ANYTHING) },
    { IGNORED("amin", OPTION_ANYTHING) },
    { IGNORED("bufresize", OPTION_ANYTHING) },
    { IGNORED("core", OPTION_ANYTHING) },
    { IGNORED("ctfpath", OPTION_ANYTHING) },
    { IGNORED("ctypes", OPTION_ANYTHING) },
    { IGNORED("debug", OPTION_ANYTHING) },
    { IGNORED("debugassert", OPTION_ANYTHING) },
    { IGNORED("disasm", OPTION_ANYTHING) },
    { IGNORED("dofstashpath", OPTION_ANYTHING) },
    { IGNORED("dtypes", OPTION_ANYTHING) },
    { IGNORED("empty", OPTION_ANYTHING) },
    { IGNORED("encoding", OPTION_ANYTHING) },
    { IGNORED("errtags", OPTION_ANYTHING) },
    { IGNORED("evaltime", OPTION_ANYTHING) },
    { IGNORED("grabanon", OPTION_ANYTHING) },
    { IGNORED("kdefs", OPTION_ANYTHING) },
    { IGNORED("knodefs", OPTION_ANYTHING) },
    { IGNORED("late", OPTION_ANYTHING) },
    { IGNORED("lazyload", OPTION_ANYTHING) },
    { IGNORED("ldpath", OPTION_ANYTHING) },
    { IGNORED("linkmode", OPTION_ANYTHING) },
    { IGNORED("linknommap", OPTION_ANYTHING) },
    { IGNORED("linktype", OPTION_ANYTHING) },
    { IGNORED("lockmem", OPTION_ANYTHING) },
    { IGNORED("modpath", OPTION_ANYTHING) },
    { IGNORED("procfspath", OPTION_ANYTHING) },
    { IGNORED("pspec", OPTION_ANYTHING) },
    { IGNORED("quietresize", OPTION_ANYTHING) },
    { IGNORED("stdc", OPTION_ANYTHING) },
    { IGNORED("strip", OPTION_ANYTHING) },
    { IGNORED("sysslice", OPTION_ANYTHING) },
    { IGNORED("tree", OPTION_ANYTHING) },
    { IGNORED("udefs", OPTION_ANYTHING) },
    { IGNORED("unodefs", OPTION_ANYTHING) },
    { IGNORED("useruid", OPTION_ANYTHING) },
    { IGNORED("version", OPTION_ANYTHING) },
};

/* A word and what it stands for. Lists of them end with a NULL word. */
struct meaning {
    const char *word;
    uint64_t value;
};

static const struct meaning truths[] = {
    { "yes", 1 },     { "true", 1 }, { "on", 1 },    { "set", 1 }, { "enable", 1 },
    { "1", 1 },       { "no", 0 },   { "false", 0 }, { "off", 0 }, { "unset", 0 },
    { "disable", 0 }, { "0", 0 },    { NULL, 0 },
};
static const struct meaning policies[] = {
    { "switch", BUFFER_SWITCH }, { "fill", BUFFER_FILL }, { "ring", BUFFER_RING }, { NULL, 0 }
};
static const struct meaning formats[] = {
    { "text", OUTPUT_TEXT },
    { "json", OUTPUT_JSON },
    { "folded", OUTPUT_FOLDED },
    { "flamegraph", OUTPUT_FLAMEGRAPH },
    { NULL, 0 },
};
static const struct meaning inprocess_choices[] = {
    { "auto", INPROCESS_AUTO }, { "on", INPROCESS_ON }, { "off", INPROCESS_OFF }, { NULL, 0 }
};
static const struct meaning size_units[] = {
    { "", 1 },   { "k", KIB }, { "m", MIB }, { "g", UINT64_C(1) << 30 }, { "t", UINT64_C(1) << 40 },
    { NULL, 0 },
};
static const struct meaning time_units[] = {
    { "ns", 1 },
    { "nsec", 1 },
    { "us", 1000 },
    { "usec", 1000 },
    { "ms", NS_PER_MS },
    { "msec", NS_PER_MS },
    { "s", NS_PER_S },
    { "sec", NS_PER_S },
    { "m", 60 * NS_PER_S },
    { "min", 60 * NS_PER_S },
    { "h", 3600 * NS_PER_S },
    { "hour", 3600 * NS_PER_S },
    { "d", 86400 * NS_PER_S },
    { "day", 86400 * NS_PER_S },
    { NULL, 0 },
};

static bool look_up(const struct meaning *meanings, const char *word, uint64_t *value)
{
    for (; meanings->word; meanings++) {
        if (strcasecmp(meanings->word, word) == 0) {
            *value = meanings->value;
            return true;
        }
    }
    return false;
}

/* Gives what follows the digits, or NULL. */
static const char *read_digits(const char *text, int base, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, base);
    return isdigit((unsigned char)text[0]) && errno == 0 ? end : NULL;
}

bool parse_interval_ns(const char *text, uint64_t *interval_ns)
{
    uint64_t number;
    const char *unit = read_digits(text, 10, &number);
    if (!unit || number == 0)
        return false;
    if (!unit[0] || strcasecmp(unit, "hz") == 0) {
        *interval_ns = NS_PER_S / number;
        return *interval_ns != 0;
    }
    uint64_t scale;
    return look_up(time_units, unit, &scale) &&
           !__builtin_mul_overflow(number, scale, interval_ns) && *interval_ns <= INT64_MAX;
}

static bool parse_size(const char *text, uint64_t *size)
{
    uint64_t number;
    uint64_t scale;
    const char *unit = read_digits(text, 0, &number);
    return unit && look_up(size_units, unit, &scale) &&
           !__builtin_mul_overflow(number, scale, size);
}

struct options options_default(void)
{
    return (struct options){
        .temporal = true,
        .strsize = 256,
        .nspec = 1,
        .stackframes = 20,
        .ustackframes = 100,
        .stackindent = 14,
        .cpu = OPTION_ANY_CPU,
        .bufpolicy = BUFFER_SWITCH,
        .cpppath = "cpp",
    };
}

static const struct option *find_option(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known_options); i++)
        if (strcmp(known_options[i].name, name) == 0)
            return &known_options[i];
    return NULL;
}

bool option_is_dynamic(const char *name)
{
    const struct option *option = find_option(name);
    return option && option->is_dynamic;
}

static bool refuse_unknown(const char *name, struct srcpos where, struct error *err)
{
    struct suggestion suggestion = { .wanted = name };
    for (size_t i = 0; i < COUNT_OF(known_options); i++)
        suggestion_offer(&suggestion, known_options[i].name);
    if (suggestion.best)
        return fail(err, where, 0, "unknown option '%s'; did you mean '%s'?", name,
                    suggestion.best);
    return fail(err, where, 0, "unknown option '%s'", name);
}

/* Gives what the value should have been, or NULL if it is good. */
static const char *parse_value(const struct option *option, const char *value, uint64_t *number)
{
    switch (option->kind) {
    case OPTION_FLAG:
        return look_up(truths, value, number) ? NULL : "true or false";
    case OPTION_CPU:
    case OPTION_NUMBER:
        return parse_size(value, number) ? NULL : "a number, which may end in k, m, g or t";
    case OPTION_RATE:
        return strcmp(value, "0") == 0 || parse_interval_ns(value, number)
                   ? NULL
                   : "a rate or an interval, such as 10hz or 100ms";
    case OPTION_POLICY:
        return look_up(policies, value, number) ? NULL : "switch, fill or ring";
    case OPTION_FORMAT:
        return look_up(formats, value, number) ? NULL : "text, json, folded or flamegraph";
    case OPTION_INPROCESS:
        return look_up(inprocess_choices, value, number) ? NULL : "auto, on or off";
    case OPTION_TEXT:
    case OPTION_LIST:
    case OPTION_WORDS:
    case OPTION_ANYTHING:
        break;
    }
    return NULL;
}

static void push_words(struct arena *arena, text_list *list, const char *text)
{
    for (text += strspn(text, " \t"); *text; text += strspn(text, " \t")) {
        size_t length = strcspn(text, " \t");
        VEC_PUSH(arena, list, arena_strndup(arena, text, length));
        text += length;
    }
}

static void store(const struct option *option, void *field, struct arena *arena, const char *value,
                  uint64_t number)
{
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)field = number != 0;
        break;
    case OPTION_NUMBER:
    case OPTION_RATE:
    case OPTION_CPU:
        *(uint64_t *)field = number;
        break;
    case OPTION_POLICY:
        *(enum buffer_policy *)field = (enum buffer_policy)number;
        break;
    case OPTION_FORMAT:
        *(enum output_format *)field = (enum output_format)number;
        break;
    case OPTION_INPROCESS:
        *(enum inprocess_choice *)field = (enum inprocess_choice)number;
        break;
    case OPTION_TEXT:
        *(const char **)field = arena_strdup(arena, value);
        break;
    case OPTION_LIST:
        VEC_PUSH(arena, (text_list *)field, arena_printf(arena, "%s%s", option->prefix, value));
        break;
    case OPTION_WORDS:
        push_words(arena, field, value);
        break;
    case OPTION_ANYTHING:
        break;
    }
}

bool options_set(struct options *options, struct arena *arena, const char *name, const char *value,
                 struct srcpos where, struct error *err)
{
    const struct option *option = find_option(name);
    if (!option)
        return refuse_unknown(name, where, err);
    if (!value || !value[0]) {
        if (option->kind != OPTION_FLAG && option->kind != OPTION_ANYTHING)
            return fail(err, where, 0, "option '%s' needs a value: %s=VALUE", name, name);
        value = "true";
    }
    uint64_t number = 0;
    const char *expected = parse_value(option, value, &number);
    if (expected)
        return fail(err, where, 0, "option '%s' must be %s, not '%s'", name, expected, value);
    bool has_range = option->kind == OPTION_NUMBER || option->kind == OPTION_CPU;
    if (has_range && (number < option->least || number > option->most))
        return fail(err, where, 0, "option '%s' must be from %" PRIu64 " to %" PRIu64 ", not %s",
                    name, option->least, option->most, value);
    if (option->field != NO_FIELD)
        store(option, (char *)options + option->field, arena, value, number);
    return true;
}
