#include "symbols/elf_file.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>

#include "base/reader.h"
#include "symbols/dwarf_types.h"

#define PAGE_BYTES 4096
#define MAX_NOTE_SEGMENT_SIZE (64 * KIB)

static const uint8_t *read_at(const struct elf_file *file, struct arena *arena, uint64_t offset,
                              uint64_t size)
{
    if (offset > file->size || size > file->size - offset)
        return NULL;
    if (file->fd < 0)
        return arena_copy(arena, elf_rawfile(file->elf, NULL) + offset, size);
    uint8_t *bytes = arena_alloc(arena, size);
    for (uint64_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, bytes + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return NULL;
        done += (uint64_t)got;
    }
    return bytes;
}

static void find_build_id(struct elf_file *file, struct reader notes)
{
    while (notes.at && notes.left && !notes.truncated) {
        uint64_t name_size = read_le(&notes, 4), size = read_le(&notes, 4);
        uint64_t type = read_le(&notes, 4);
        const uint8_t *name = read_bytes(&notes, round_up(name_size, 4));
        const uint8_t *bytes = read_bytes(&notes, round_up(size, 4));
        if (bytes && size && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
            !memcmp(name, ELF_NOTE_GNU, name_size)) {
            file->build_id = bytes;
            file->build_id_size = size;
        }
    }
}

static void read_build_id(struct elf_file *file)
{
    /* The segments of a debug file describe the program, not the debug file. */
    struct elf_section section;
    if (elf_file_section(file, ".note.gnu.build-id", &section))
        find_build_id(file, (struct reader){ section.bytes, section.size });
    size_t budget = MAX_NOTE_SEGMENT_SIZE;
    VEC_EACH (segment, &file->segments) {
        if (file->build_id || segment->type != PT_NOTE || segment->file_size > budget)
            continue;
        budget -= segment->file_size;
        const uint8_t *bytes = read_at(file, &file->arena, segment->offset, segment->file_size);
        find_build_id(file, (struct reader){ bytes, segment->file_size });
    }
}

static bool read_headers(struct elf_file *file, struct error *err)
{
    GElf_Ehdr header;
    if (!file->elf || !gelf_getehdr(file->elf, &header))
        return fail(err, NOWHERE, ENOEXEC, "%s is not an ELF file", file->path);
    if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(err, NOWHERE, 0, "%s is not for x86-64", file->path);
    file->entry = header.e_entry;

    size_t count = 0;
    if (elf_getphdrnum(file->elf, &count) != 0)
        return fail(err, NOWHERE, 0, "%s has damaged program headers", file->path);
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr each;
        if (!gelf_getphdr(file->elf, (int)i, &each))
            return fail(err, NOWHERE, 0, "%s has damaged program headers", file->path);
        VEC_PUSH(&file->arena, &file->segments,
                 (struct elf_segment){ each.p_vaddr, each.p_offset, each.p_filesz, each.p_memsz,
                                       each.p_type, each.p_flags });
    }
    read_build_id(file);
    return true;
}

static struct elf_file *create(int fd, const char *path, int root, struct warner warner)
{
    elf_version(EV_CURRENT);
    struct elf_file *file = must_calloc(1, sizeof(*file));
    *file = (struct elf_file){ .fd = fd, .root = root, .warner = warner };
    file->path = arena_strdup(&file->arena, path);
    return file;
}

static struct elf_file *finish(struct elf_file *file, struct error *err)
{
    if (read_headers(file, err))
        return file;
    elf_file_close(file);
    return NULL;
}

struct elf_file *elf_file_open(int fd, const char *path, int root, struct warner warner,
                               struct error *err)
{
    struct elf_file *file = create(fd, path, root, warner);
    struct stat status;
    if (fstat(fd, &status) == 0) {
        file->size = (uint64_t)status.st_size;
        file->elf = elf_begin(fd, ELF_C_READ, NULL);
    }
    return finish(file, err);
}

struct elf_file *elf_file_from_memory(const void *bytes, size_t size, const char *name,
                                      struct warner warner, struct error *err)
{
    struct elf_file *file = create(-1, name, -1, warner);
    file->size = size;
    file->elf = elf_memory(arena_copy(&file->arena, bytes, size), size);
    return finish(file, err);
}

void elf_file_close(struct elf_file *file)
{
    while (file) {
        struct elf_file *debug_file = file->debug_file;
        dwarf_types_close(file->dwarf_types);
        elf_end(file->elf);
        close_fd(&file->fd);
        close_fd(&file->root);
        arena_free(&file->arena);
        free(file);
        file = debug_file;
    }
}

bool elf_file_section(struct elf_file *file, const char *name, struct elf_section *section)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return false;
    for (Elf_Scn *each = NULL; (each = elf_nextscn(file->elf, each));) {
        GElf_Shdr header;
        const char *its_name =
            gelf_getshdr(each, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        if (!its_name || strcmp(its_name, name) != 0)
            continue;
        *section = (struct elf_section){ .address = header.sh_addr };
        if (header.sh_type == SHT_NOBITS || header.sh_size == 0)
            return true;
        Elf_Data *data = elf_rawdata(each, NULL);
        if (!data || !data->d_buf) {
            warn_at(file->warner, NOWHERE, "%s: section %s is damaged: %s", file->path, name,
                    elf_errmsg(-1));
            return false;
        }
        section->bytes = data->d_buf;
        section->size = data->d_size;
        return true;
    }
    return false;
}

uint64_t elf_file_section_end(const struct elf_file *file, uint64_t address)
{
    GElf_Shdr header;
    for (Elf_Scn *each = NULL; (each = elf_nextscn(file->elf, each));)
        if (gelf_getshdr(each, &header) && header.sh_flags & SHF_EXECINSTR &&
            address - header.sh_addr < header.sh_size)
            return header.sh_addr + header.sh_size;
    return UINT64_MAX;
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    VEC_EACH (segment, &file->segments)
        if (segment->type == type)
            return segment;
    return NULL;
}

static const struct elf_segment *segment_at(const struct elf_file *file, uint64_t address)
{
    VEC_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD && address - segment->address < segment->file_size)
            return segment;
    return NULL;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    const struct elf_segment *segment = segment_at(file, address);
    if (segment)
        *offset = address - segment->address + segment->offset;
    return segment != NULL;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    VEC_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD && offset - segment->offset < segment->file_size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    return false;
}

bool elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t offset, uint64_t *bias)
{
    /* Segments may share a page of the file, so only an executable one will do. */
    VEC_EACH (segment, &file->segments) {
        uint64_t lead = segment->offset % PAGE_BYTES;
        if (segment->type == PT_LOAD && (segment->flags & PF_X) &&
            offset - (segment->offset - lead) < segment->file_size + lead) {
            *bias = start - (offset - segment->offset + segment->address);
            return true;
        }
    }
    return false;
}

const uint8_t *elf_file_read(const struct elf_file *file, struct arena *arena, uint64_t address,
                             uint64_t size)
{
    const struct elf_segment *segment = segment_at(file, address);
    if (!segment || size > segment->file_size - (address - segment->address))
        return NULL;
    return read_at(file, arena, address - segment->address + segment->offset, size);
}
