/* Writes the relocatable object of dtrace -G, with no need of an assembler. */
#include <elf.h>

#include "base/table.h"
#include "symbols/usdt_note.h"
#include "usdt/products.h"

#define SEMAPHORE_SIZE 2
#define SEMAPHORES_ALIGNMENT 4096 /* macros.h.in says why */

enum section {
    NO_SECTION,
    GROUP,
    TYPES,
    SEMAPHORES,
    PROPERTIES,
    STACK,
    SYMBOLS,
    NAMES,
    SECTION_COUNT,
};

/* The local symbols; the semaphores follow. */
enum {
    NO_SYMBOL,
    GROUP_SYMBOL,
    FIRST_SEMAPHORE
};

static const struct {
    const char *name;
    Elf64_Shdr header;
} sections[SECTION_COUNT] = {
    [NO_SECTION] = { "" },
    [GROUP] = { ".group",
                { .sh_type = SHT_GROUP,
                  .sh_link = SYMBOLS,
                  .sh_info = GROUP_SYMBOL,
                  .sh_addralign = 4,
                  .sh_entsize = 4 } },
    [TYPES] = { TYPE_NOTE_SECTION,
                { .sh_type = SHT_NOTE, .sh_flags = SHF_GROUP, .sh_addralign = 4 } },
    [SEMAPHORES] = { ".probes",
                     { .sh_type = SHT_PROGBITS,
                       .sh_flags = SHF_ALLOC | SHF_WRITE,
                       .sh_addralign = SEMAPHORES_ALIGNMENT } },
    /* Without these two, a program would lose its shadow stack, and its stack become executable. */
    [PROPERTIES] = { ".note.gnu.property",
                     { .sh_type = SHT_NOTE, .sh_flags = SHF_ALLOC, .sh_addralign = 8 } },
    [STACK] = { ".note.GNU-stack", { .sh_type = SHT_PROGBITS, .sh_addralign = 1 } },
    [SYMBOLS] = { ".symtab",
                  { .sh_type = SHT_SYMTAB,
                    .sh_link = NAMES,
                    .sh_info = FIRST_SEMAPHORE,
                    .sh_addralign = 8,
                    .sh_entsize = sizeof(Elf64_Sym) } },
    [NAMES] = { ".strtab", { .sh_type = SHT_STRTAB, .sh_addralign = 1 } },
};

static const struct {
    Elf64_Nhdr header;
    char owner[sizeof(ELF_NOTE_GNU)];
    uint32_t property, size, features, padding;
} properties = {
    { sizeof(ELF_NOTE_GNU), 16, NT_GNU_PROPERTY_TYPE_0 },
    ELF_NOTE_GNU,
    GNU_PROPERTY_X86_FEATURE_1_AND,
    4,
    GNU_PROPERTY_X86_FEATURE_1_IBT | GNU_PROPERTY_X86_FEATURE_1_SHSTK,
};

struct object {
    struct arena arena;
    struct bytes contents[SECTION_COUNT];
};

static void append(struct object *object, enum section section, const void *data, size_t size)
{
    bytes_append(&object->arena, &object->contents[section], data, size);
}

static uint32_t add_name(struct object *object, const char *name)
{
    uint32_t offset = (uint32_t)object->contents[NAMES].count;
    append(object, NAMES, name, strlen(name) + 1);
    return offset;
}

static void add_symbol(struct object *object, const char *name, Elf64_Sym symbol)
{
    symbol.st_name = add_name(object, name);
    append(object, SYMBOLS, &symbol, sizeof(symbol));
}

/* Weak, so they give way to the header's, or the header's to them. */
static void add_semaphores(struct object *object, const struct provider_file *file)
{
    struct table seen = { 0 };
    VEC_EACH (provider, &file->providers)
        VEC_EACH (probe, &(*provider)->probes) {
            char *name =
                arena_printf(&object->arena, "%s_%s_semaphore", (*provider)->name, probe->name);
            if (table_get_text(&seen, name))
                continue;
            table_put_text(&object->arena, &seen, name, name);
            add_symbol(object, name,
                       (Elf64_Sym){ .st_info = ELF64_ST_INFO(STB_WEAK, STT_OBJECT),
                                    .st_other = STV_HIDDEN,
                                    .st_shndx = SEMAPHORES,
                                    .st_value = object->contents[SEMAPHORES].count,
                                    .st_size = SEMAPHORE_SIZE });
            append(object, SEMAPHORES, &(uint16_t){ 0 }, SEMAPHORE_SIZE);
        }
}

static void lay_out(FILE *out, struct object *object)
{
    Elf64_Shdr headers[SECTION_COUNT] = { 0 };
    for (size_t i = 1; i < SECTION_COUNT; i++) {
        headers[i] = sections[i].header;
        headers[i].sh_name = add_name(object, sections[i].name);
    }
    struct bytes body = { 0 };
    for (size_t i = 1; i < SECTION_COUNT; i++) {
        headers[i].sh_offset = sizeof(Elf64_Ehdr) + body.count;
        headers[i].sh_size = object->contents[i].count;
        bytes_append(&object->arena, &body, object->contents[i].items, object->contents[i].count);
        bytes_align(&object->arena, &body, 8);
    }
    Elf64_Ehdr header = {
        .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
        .e_type = ET_REL,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_shoff = sizeof(header) + body.count,
        .e_ehsize = sizeof(header),
        .e_shentsize = sizeof(headers[0]),
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = NAMES,
    };
    (void)fwrite(&header, sizeof(header), 1, out);
    (void)fwrite(body.items, 1, body.count, out);
    (void)fwrite(headers, sizeof(headers), 1, out);
}

void write_object(FILE *out, const struct provider_file *file, const struct type_note *note)
{
    struct object object = { 0 };
    append(&object, GROUP, (uint32_t[]){ GRP_COMDAT, TYPES }, 2 * sizeof(uint32_t));
    append(&object, TYPES, note->bytes.items, note->bytes.count);
    append(&object, PROPERTIES, &properties, sizeof(properties));
    add_symbol(&object, "", (Elf64_Sym){ 0 });
    add_symbol(&object, note->group, (Elf64_Sym){ .st_shndx = GROUP });
    add_semaphores(&object, file);
    lay_out(out, &object);
    arena_free(&object.arena);
}
