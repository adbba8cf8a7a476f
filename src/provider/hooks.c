#include "provider/hooks.h"

#include <asm/ptrace.h>
#include <string.h>

#include "kernel/features.h"

#define WORD 8
#define REGISTER_ARGUMENTS 6

static const uint16_t argument_registers[REGISTER_ARGUMENTS] = {
    offsetof(struct pt_regs, rdi), offsetof(struct pt_regs, rsi), offsetof(struct pt_regs, rdx),
    offsetof(struct pt_regs, rcx), offsetof(struct pt_regs, r8),  offsetof(struct pt_regs, r9),
};

bool hook_find(struct catalog *catalog, enum hook_kind kind, const char *name, struct hook *hook)
{
    return hook_find_in(catalog, NULL, kind, name, hook);
}

bool hook_find_in(struct catalog *catalog, const char *module, enum hook_kind kind,
                  const char *name, struct hook *hook)
{
    *hook = (struct hook){ kind, name };
    /* Trying is quicker than reading every symbol's name. */
    if (kind == HOOK_CLONE)
        return perf_event_type("kprobe") >= 0 &&
               try_attaching(&(struct event){ EVENT_KPROBE, name, .function = name },
                             &(struct error){ 0 });
    bool is_tracepoint = kind == HOOK_TRACEPOINT;
    if (!kernel_types_find(
            catalog->types, module, is_tracepoint ? BTF_NAME_TYPEDEF : BTF_NAME_FUNCTION,
            is_tracepoint ? arena_printf(catalog->arena, "btf_trace_%s", name) : name, &hook->btf))
        return false;
    const struct type *function = is_tracepoint ? hook->btf.type->target : hook->btf.type;
    if (!function || function->kind != TYPE_FUNCTION)
        return false;
    hook->result = function->target;
    hook->parameters = type_members(function);
    /* A tracepoint's first parameter is its listener's own data. */
    if (is_tracepoint && hook->parameters.count) {
        hook->parameters.items++;
        hook->parameters.count--;
    }
    return true;
}

const char *hook_spell_parameters(struct arena *arena, const struct hook *hook)
{
    const char *text = "";
    for (size_t i = 0; i < hook->parameters.count; i++)
        text = arena_printf(arena, "%s%s%s", text, i ? ", " : "",
                            type_spell(arena, hook->parameters.items[i].type));
    return text;
}

static bool parameter_matches(struct arena *arena, const struct type *type, const char *expected)
{
    return strcmp(expected, "_") == 0 || strcmp(expected, type_spell(arena, type)) == 0 ||
           (type_is_integer(type) && !strchr(expected, '*') && !strstr(expected, "struct "));
}

bool hook_has_parameters(struct arena *arena, const struct hook *hook, const char *expected)
{
    size_t index = 0;
    for (; *expected; index++) {
        size_t length = strcspn(expected, ",");
        const char *one = arena_strndup(arena, expected, length);
        if (strcmp(one, "...") == 0)
            return true;
        if (index == hook->parameters.count ||
            !parameter_matches(arena, hook->parameters.items[index].type, one))
            return false;
        expected += length + strspn(expected + length, ", ");
    }
    return index == hook->parameters.count;
}

void hook_signature(const struct hook *hook, struct probe_signature *signature)
{
    if (hook->kind == HOOK_RETURN) {
        uniform_signature(signature, hook->result->kind != TYPE_VOID, hook->result);
        return;
    }
    uniform_signature(signature, MIN(hook->parameters.count, PROBE_MAX_ARGUMENTS), NULL);
    for (size_t i = 0; i < signature->count; i++)
        signature->arguments[i].native = hook->parameters.items[i].type;
    size_t last = signature->count;
    if (hook->kind == HOOK_COMPLETION && hook->result->kind != TYPE_VOID &&
        last < PROBE_MAX_ARGUMENTS)
        signature->arguments[signature->count++] =
            (struct probe_argument){ .native = hook->result, .source = (unsigned)last };
}

/*
 * Every verifier lets a program load integers and pointers to structures. Other pointers are
 * copied, since some kernels refuse them by qualifiers that our types lack, as in `const void *`.
 */
static struct value_source typed_word(const struct type *type, size_t word)
{
    struct value_source source = { SOURCE_CONTEXT, (uint16_t)(word * WORD) };
    const struct type *target = type->kind == TYPE_POINTER ? type->target : NULL;
    if (target && target->kind == TYPE_STRUCT && target->size)
        source.type = target;
    else if (!type_is_integer(type))
        source.kind = SOURCE_CONTEXT_COPY;
    return source;
}

static size_t words_of(const struct hook *hook, size_t parameter)
{
    if (hook->kind == HOOK_TRACEPOINT || parameter >= hook->parameters.count)
        return 1;
    return (hook->parameters.items[parameter].type->size + WORD - 1) / WORD;
}

static bool is_at_return(const struct hook *hook)
{
    return hook->kind == HOOK_RETURN || hook->kind == HOOK_COMPLETION;
}

static void read_context(const struct hook *hook, struct event_access *access)
{
    size_t word = 0;
    for (size_t i = 0; i < hook->parameters.count; word += words_of(hook, i++))
        if (i < PROBE_MAX_ARGUMENTS && hook->kind != HOOK_RETURN)
            access->arguments[i] = typed_word(hook->parameters.items[i].type, word);
    size_t result_at = hook->kind == HOOK_RETURN ? 0 : hook->parameters.count;
    if (is_at_return(hook) && hook->result->kind != TYPE_VOID && result_at < PROBE_MAX_ARGUMENTS)
        access->arguments[result_at] = typed_word(hook->result, word);
}

/* It goes on past the last parameter, for functions that take any number. */
void hook_read_registers(const struct hook *hook, struct event_access *access)
{
    if (hook->kind == HOOK_RETURN) {
        access->arguments[0] =
            (struct value_source){ SOURCE_CONTEXT, offsetof(struct pt_regs, rax) };
        return;
    }
    size_t registers = 0;
    size_t stack_words = 1; /* the return address */
    for (size_t i = 0; i < PROBE_MAX_ARGUMENTS; i++) {
        size_t words = words_of(hook, i);
        if (words <= 2 && registers + MAX(words, 1) <= REGISTER_ARGUMENTS) {
            access->arguments[i] =
                (struct value_source){ SOURCE_CONTEXT, argument_registers[registers] };
            registers += words;
        } else {
            access->arguments[i] =
                (struct value_source){ SOURCE_STACK, offsetof(struct pt_regs, rsp),
                                       (uint16_t)(stack_words * WORD) };
            stack_words += words;
        }
    }
}

/* What the oldest supported kernel's trampolines can pass on. */
static bool suits_fentry(const struct hook *hook)
{
    for (size_t i = 0; i < hook->parameters.count; i++)
        if (!type_is_scalar(hook->parameters.items[i].type))
            return false;
    return hook->parameters.count <= REGISTER_ARGUMENTS &&
           (hook->result->kind == TYPE_VOID || type_is_scalar(hook->result));
}

/* The kernel has its own objections: to any number of arguments, and to a list of functions. */
static bool takes_fentry(struct catalog *catalog, const struct hook *hook)
{
    struct event event = { is_at_return(hook) ? EVENT_FEXIT : EVENT_FENTRY, hook->name,
                           .btf_id = hook->btf.id, .module = hook->btf.module };
    struct error ignored;
    return suits_fentry(hook) && kernel_allows_fentry(&catalog->features, catalog->types) &&
           try_loading(&event, &ignored);
}

bool hook_plan(struct catalog *catalog, const struct hook *hook, bool allows_fentry,
               struct site *site, struct error *err)
{
    static const char *const spellings[] = {
        [EVENT_RAW_TRACEPOINT] = "the raw tracepoint",
        [EVENT_FENTRY] = "fentry on",
        [EVENT_FEXIT] = "fexit on",
        [EVENT_KPROBE] = "a kprobe on",
        [EVENT_KRETPROBE] = "a kretprobe on",
    };
    bool at_return = is_at_return(hook);
    enum event_kind kind = EVENT_RAW_TRACEPOINT;
    if (hook->kind != HOOK_TRACEPOINT) {
        if (allows_fentry && hook->kind != HOOK_CLONE && takes_fentry(catalog, hook))
            kind = at_return ? EVENT_FEXIT : EVENT_FENTRY;
        else if (hook->kind == HOOK_COMPLETION)
            return fail(err, NOWHERE, 0,
                        "it needs fexit on the kernel function %s, which this kernel refuses",
                        hook->name);
        else if (perf_event_type("kprobe") >= 0)
            kind = at_return ? EVENT_KRETPROBE : EVENT_KPROBE;
        else
            return fail(err, NOWHERE, 0,
                        "it needs a probe on the kernel function %s, and this kernel %s no kprobes",
                        hook->name, allows_fentry ? "refuses fentry and has" : "has");
    }
    bool in_registers = kind == EVENT_KPROBE || kind == EVENT_KRETPROBE;
    site->event = (struct event){
        .kind = kind,
        .name = arena_printf(catalog->arena, "%s %s", spellings[kind], hook->name),
        .btf_id = in_registers ? 0 : hook->btf.id,
        .module = hook->btf.module,
        .function = hook->name,
    };
    if (in_registers)
        hook_read_registers(hook, &site->access);
    else
        read_context(hook, &site->access);
    hook_signature(hook, &site->event_signature);
    return true;
}

bool plan_raw_tracepoint(struct catalog *catalog, const char *name, struct site *site,
                         struct error *err)
{
    struct hook hook;
    if (!kernel_types_load(catalog->types, err))
        return false;
    if (!hook_find(catalog, HOOK_TRACEPOINT, name, &hook))
        return fail(err, NOWHERE, 0,
                    "this kernel has no tracepoint %s; use one built with CONFIG_BPF_EVENTS", name);
    return hook_plan(catalog, &hook, false, site, err);
}
