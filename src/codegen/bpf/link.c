/*
 * The routines are ELF objects that the build made and embedded, so they are trusted, and are read
 * in place. Only the functions that a program reaches are copied, as the verifier demands.
 */
#include "codegen/bpf/link.h"

#include <assert.h>
#include <elf.h>
#include <string.h>

#include "base/embedded.h"
#include "codegen/bpf/rounds.h"

static const char *const routine_symbols[] = {
#define X(name, operands) "rt_" #name,
    RUNTIME_ROUTINES(X) RUNTIME_BARE_ROUTINES(X)
#undef X
};

static const char *const setting_symbols[] = {
#define X(name) "setting_" #name,
    RUNTIME_SETTINGS(X)
#undef X
};

static const char *const map_symbols[] = {
#define X(name) "map_" #name,
    RUNTIME_MAPS(X)
#undef X
};

struct object {
    const struct bpf_insn *code;
    const Elf64_Sym *symbols;
    const Elf64_Rel *relocations;
    size_t symbol_count, relocation_count;
    const char *names;
};

/* A function of an object, or the handler if it has no symbol. */
struct function {
    struct object object;
    const Elf64_Sym *symbol;
    uint32_t type_id;
    size_t position;
};

struct reference {
    size_t position, function;
};

struct linker {
    struct arena *arena;
    const struct link_input *input;
    struct linked_program *program;
    VEC(struct function) functions;
    VEC(struct reference) references;
    struct error *err;
};

static struct object open_object(const struct embedded_file *file)
{
    const Elf64_Ehdr *header = (const void *)file->bytes;
    const Elf64_Shdr *sections = (const void *)(file->bytes + header->e_shoff);
    struct object object = { 0 };
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const void *contents = file->bytes + section->sh_offset;
        if (section->sh_flags & SHF_EXECINSTR) {
            object.code = contents;
        } else if (section->sh_type == SHT_SYMTAB) {
            object.symbols = contents;
            object.symbol_count = section->sh_size / sizeof(Elf64_Sym);
            object.names = file->bytes + sections[section->sh_link].sh_offset;
        } else if (section->sh_type == SHT_REL &&
                   sections[section->sh_info].sh_flags & SHF_EXECINSTR) {
            object.relocations = contents;
            object.relocation_count = section->sh_size / sizeof(Elf64_Rel);
        }
    }
    return object;
}

static void refer(struct linker *linker, size_t position, struct function callee)
{
    size_t index = 0;
    while (index < linker->functions.count &&
           linker->functions.items[index].symbol != callee.symbol)
        index++;
    if (index == linker->functions.count)
        VEC_PUSH(linker->arena, &linker->functions, callee);
    VEC_PUSH(linker->arena, &linker->references, (struct reference){ position, index });
}

static struct function find_callee(const struct linker *linker, uint32_t callee)
{
    struct function function = { .type_id = linker->input->types->callee_ids[callee] };
    for (size_t i = 0; callee != CALLEE_HANDLER && i < runtime_object_count; i++) {
        struct object object = open_object(&runtime_objects[i]);
        for (size_t j = 0; j < object.symbol_count; j++)
            if (strcmp(object.names + object.symbols[j].st_name, routine_symbols[callee]) == 0)
                return (struct function){ object, &object.symbols[j], function.type_id, 0 };
    }
    assert(callee == CALLEE_HANDLER);
    return function;
}

static void refer_to_local(struct linker *linker, size_t position, struct object object,
                           uint64_t offset)
{
    const Elf64_Sym *symbol = object.symbols;
    while (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_value != offset)
        symbol++;
    refer(linker, position,
          (struct function){ object, symbol, linker->input->types->local_function_id, 0 });
}

static bool is_local_call(const struct bpf_insn *instruction)
{
    return instruction->code == (BPF_JMP | BPF_CALL) && instruction->src_reg == BPF_PSEUDO_CALL;
}

static bool add_generated(struct linker *linker, const struct ir_function *function)
{
    bpf_code *code = &linker->program->code;
    size_t start = code->count;
    if (!assemble(linker->arena, function, code, linker->err))
        return false;
    for (size_t i = start; i < code->count; i++)
        if (is_local_call(&code->items[i]))
            refer(linker, i, find_callee(linker, (uint32_t)code->items[i].imm));
    return true;
}

static size_t index_of(const char *const *names, size_t count, const char *name)
{
    size_t index = 0;
    while (index < count && strcmp(names[index], name) != 0)
        index++;
    return index;
}

/* offset_STRUCTURE__MEMBER, optional_STRUCTURE__MEMBER or size_STRUCTURE. */
static bool kernel_layout(struct linker *linker, const char *symbol, uint64_t *value)
{
    char *structure = arena_strdup(linker->arena, strchr(symbol, '_') + 1);
    char *separator = strstr(structure, "__");
    const struct type *type;
    int32_t offset;
    if (!separator) {
        if (!target_structure(linker->input->target, structure, &type, linker->err))
            return false;
        *value = type->size;
        return true;
    }
    *separator = '\0';
    if (!target_offset(linker->input->target, structure, separator + 2, &offset, linker->err))
        return false;
    *value = (uint64_t)offset;
    return true;
}

static bool resolve(struct linker *linker, const char *symbol, struct bpf_insn wide[2])
{
    size_t setting = index_of(setting_symbols, COUNT_OF(setting_symbols), symbol);
    uint64_t value = index_of(map_symbols, COUNT_OF(map_symbols), symbol);
    if (value < COUNT_OF(map_symbols)) {
        wide->src_reg = BPF_PSEUDO_MAP_IDX;
    } else if (strcmp(symbol, "region_state") == 0) {
        wide->src_reg = BPF_PSEUDO_MAP_IDX_VALUE;
        value = MAP_state;
    } else if (setting < COUNT_OF(setting_symbols)) {
        value = linker->input->settings[setting];
    } else if (!kernel_layout(linker, symbol, &value)) {
        if (strncmp(symbol, "optional_", strlen("optional_")) != 0)
            return false;
        value = 0;
    }
    wide[0].imm = (int32_t)value;
    wide[1].imm = (int32_t)(value >> 32);
    return true;
}

static bool add_routine(struct linker *linker, struct function function)
{
    bpf_code *code = &linker->program->code;
    struct object object = function.object;
    size_t first = function.symbol->st_value / sizeof(struct bpf_insn);
    size_t count = function.symbol->st_size / sizeof(struct bpf_insn);
    for (size_t i = first; i < first + count; i++) {
        if (is_local_call(&object.code[i]))
            refer_to_local(linker, code->count, object,
                           (i + 1 + (size_t)object.code[i].imm) * sizeof(struct bpf_insn));
        VEC_PUSH(linker->arena, code, object.code[i]);
    }
    for (size_t i = 0; i < object.relocation_count; i++) {
        size_t inside = object.relocations[i].r_offset / sizeof(struct bpf_insn) - first;
        if (inside >= count)
            continue;
        const Elf64_Sym *symbol = &object.symbols[ELF64_R_SYM(object.relocations[i].r_info)];
        struct bpf_insn *wide = &code->items[function.position + inside];
        if (symbol->st_shndx != SHN_UNDEF) {
            wide->src_reg = BPF_PSEUDO_FUNC;
            refer_to_local(linker, function.position + inside, object,
                           symbol->st_value + (uint64_t)wide->imm);
        } else if (!resolve(linker, object.names + symbol->st_name, wide)) {
            return false;
        }
    }
    return true;
}

static void begin_function(struct linker *linker, uint32_t type_id)
{
    struct bpf_func_info info = { (uint32_t)linker->program->code.count, type_id };
    VEC_PUSH(linker->arena, &linker->program->functions, info);
}

bool link_program(struct arena *arena, const struct link_input *input,
                  const struct ir_function *main, struct linked_program *program, struct error *err)
{
    *program = (struct linked_program){ 0 };
    struct linker linker = { .arena = arena, .input = input, .program = program, .err = err };
    begin_function(&linker, input->types->local_function_id);
    if (input->has_rounds) {
        assemble_rounds(arena, &program->code);
        begin_function(&linker, input->types->local_function_id);
    }
    if (!add_generated(&linker, main))
        return false;
    for (size_t i = 0; i < linker.functions.count; i++) {
        linker.functions.items[i].position = program->code.count;
        struct function function = linker.functions.items[i];
        begin_function(&linker, function.type_id);
        if (!(function.symbol ? add_routine(&linker, function)
                              : add_generated(&linker, input->handler)))
            return false;
    }
    VEC_EACH (reference, &linker.references) {
        size_t target = linker.functions.items[reference->function].position;
        program->code.items[reference->position].imm = (int32_t)(target - reference->position - 1);
    }
    return true;
}
