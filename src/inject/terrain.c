#include "inject/terrain.h"

#include "inject/indirect_jumps.h"
#include "symbols/eh_frame.h"
#include "symbols/elf_symbols.h"
#include "x86/survey_decode.h"

#define LONGEST_INSTRUCTION 15
#define LONGEST_PADDING 64
#define LEAST_ALIGNMENT 4
#define LARGEST_NAMELESS_CODE (64 * KIB)
#define INT3 0xcc
#define KNOWN (MARK_STARTS | MARK_CONTINUES)

struct extent {
    uint64_t start, end;
};

bool terrain_load(struct terrain *terrain, struct arena *arena, struct elf_file *file)
{
    terrain->file = file;
    if (!image_load(&terrain->image, arena, file))
        return false;
    terrain->marks = arena_alloc(arena, terrain->image.code_end - terrain->image.code_start);
    return true;
}

static bool decode(const struct terrain *terrain, uint64_t address, struct surveyed *one)
{
    struct reader bytes = image_at(&terrain->image, address);
    return bytes.left && survey_decode(bytes.at, bytes.left, address, one);
}

bool terrain_instruction_at(const struct terrain *terrain, uint64_t address, struct surveyed *one)
{
    return terrain_has(terrain, address, MARK_STARTS) && decode(terrain, address, one);
}

bool terrain_instruction_before(const struct terrain *terrain, uint64_t address,
                                struct surveyed *one)
{
    uint64_t start = address - 1;
    while (terrain_has(terrain, start, MARK_CONTINUES))
        start--;
    return terrain_instruction_at(terrain, start, one) && start + one->length == address;
}

bool terrain_is_dead(const struct terrain *terrain, uint64_t address)
{
    if (!terrain_has(terrain, address, MARK_PADDING))
        return false;
    for (; terrain_has(terrain, address, MARK_PADDING); address--)
        if (terrain_may_land(terrain, address) || terrain_has(terrain, address, MARK_FIXED))
            return false;
    return true;
}

/* Whatever follows a ret or a jump, and any padding, can only be reached by landing on it. */
static void mark_what_follows(struct terrain *terrain, uint64_t start)
{
    uint64_t end = start;
    struct surveyed one;
    while (end - start < LONGEST_PADDING && !image_refers_to(&terrain->image, end) &&
           decode(terrain, end, &one) && (one.is_nop || *image_at(&terrain->image, end).at == INT3))
        end += one.length;
    if (end % LEAST_ALIGNMENT == 0)
        terrain_mark(terrain, start, MIN(end - start, LONGEST_PADDING), MARK_PADDING);
    else
        terrain_mark(terrain, start, 1, MARK_LANDING);
    terrain_mark(terrain, end, 1, MARK_LANDING);
}

/* Unwinders and debuggers know a signal's frame by these bytes at its return address. */
static void fix_signal_restorer(struct terrain *terrain, const struct surveyed *system_call)
{
    static const uint8_t restorer[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
    uint64_t start = system_call->address + system_call->length - sizeof(restorer);
    struct reader bytes = image_at(&terrain->image, start);
    if (bytes.left >= sizeof(restorer) && !memcmp(bytes.at, restorer, sizeof(restorer)))
        terrain_mark(terrain, start, sizeof(restorer), MARK_FIXED);
}

static void mark_instruction(struct terrain *terrain, const struct surveyed *one)
{
    uint64_t next = one->address + one->length;
    /* Two readings of the same bytes disagree. */
    bool overlaps = terrain_has(terrain, one->address, MARK_CONTINUES);
    for (uint64_t at = one->address + 1; at < next; at++)
        overlaps |= terrain_has(terrain, at, MARK_STARTS);
    terrain_mark(terrain, one->address, overlaps ? one->length : 0, MARK_FIXED);
    terrain_mark(terrain, one->address, 1, MARK_STARTS);
    terrain_mark(terrain, one->address + 1, one->length - 1U, MARK_CONTINUES);

    if (one->target)
        terrain_mark(terrain, one->target, 1,
                     one->flow == FLOW_ONWARD ? MARK_MAY_LAND : MARK_LANDING);
    if (one->flow == FLOW_CALL || one->flow == FLOW_TRAP || one->enters_kernel)
        terrain_mark(terrain, next, 1, MARK_LANDING);
    else if (!flow_goes_on(one->flow))
        mark_what_follows(terrain, next);
    if (one->enters_kernel)
        fix_signal_restorer(terrain, one);
}

/* A branch over a lock prefix makes two instructions share bytes, and a survey has only one. */
static void fix_if_unsurveyed(struct terrain *terrain, struct extent extent, uint64_t address)
{
    struct surveyed one;
    if (address >= extent.start && address < extent.end &&
        !terrain_has(terrain, address, MARK_STARTS))
        terrain_mark(terrain, address,
                     decode(terrain, address, &one) ? one.length : LONGEST_INSTRUCTION, MARK_FIXED);
}

static void survey_extent(struct terrain *terrain, struct extent extent, uint64_t entry)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct reader bytes = image_at(&terrain->image, extent.start);
    if (entry - extent.start >= bytes.left)
        return;
    extent.end = extent.start + MIN(extent.end - extent.start, bytes.left);
    struct survey code = survey_code(&arena, bytes.at, extent.end - extent.start, extent.start,
                                     entry - extent.start);
    VEC_EACH (one, &code)
        mark_instruction(terrain, one);
    VEC_EACH (one, &code) {
        if (flow_goes_on(one->flow))
            fix_if_unsurveyed(terrain, extent, one->address + one->length);
        if (one->flow == FLOW_BRANCH || one->flow == FLOW_JUMP)
            fix_if_unsurveyed(terrain, extent, one->target);
    }
    if (mark_indirect_jumps(terrain, &code))
        return;
    for (uint64_t at = extent.start; at < extent.end; at++)
        if (!terrain_has(terrain, at, MARK_CONTINUES))
            terrain_mark(terrain, at, 1, MARK_MAY_LAND);
}

/* Empty if neither the unwind tables nor the symbols know of a function there. */
static struct extent function_around(const struct terrain *terrain, uint64_t address)
{
    const struct frame_description *frame = eh_frame_at(terrain->file, address);
    /* That of a signal's frame starts a byte early, in the middle of a nop. */
    if (frame && !frame->family->is_signal_frame)
        return (struct extent){ frame->start, MIN(frame->end, terrain->image.code_end) };
    const struct elf_symbol *symbol = elf_symbol_at(terrain->file, address);
    if (!symbol || symbol->kind == ELF_VARIABLE)
        return (struct extent){ address, address };
    uint64_t size = MIN(symbol->size, terrain->image.code_end - symbol->address);
    return (struct extent){ symbol->address, symbol->address + size };
}

static void explore_function(struct terrain *terrain, uint64_t address)
{
    struct extent function = function_around(terrain, address);
    if (function.start < function.end && image_is_code(&terrain->image, function.start)) {
        survey_extent(terrain, function, function.start);
        terrain_mark(terrain, function.start, function.end - function.start, MARK_EXPLORED);
    }
    terrain_mark(terrain, address, 1, MARK_EXPLORED);
}

/* For a site that control reaches in some way that its function's start does not show. */
static void explore_from(struct terrain *terrain, uint64_t site)
{
    struct extent extent = function_around(terrain, site);
    if (extent.end <= site) {
        const struct frame_description *next = eh_frame_from(terrain->file, site);
        extent = (struct extent){ site, site + LARGEST_NAMELESS_CODE };
        if (next)
            extent.end = MIN(extent.end, next->start > site ? next->start : next->end);
    }
    survey_extent(terrain, extent, site);
}

/* Bytes that were not decoded may be code all the same. */
static void guess_short_branch(struct terrain *terrain, uint64_t address)
{
    struct reader bytes = image_at(&terrain->image, address);
    uint64_t opcode = read_le(&bytes, 1);
    int8_t distance = (int8_t)read_le(&bytes, 1);
    if (!bytes.truncated && ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0 || opcode == 0xeb))
        terrain_mark(terrain, address + 2 + (uint64_t)distance, 1, MARK_MAY_LAND);
}

void terrain_explore(struct terrain *terrain, uint64_t site)
{
    const struct image *image = &terrain->image;
    uint64_t start = site - MIN(site - image->code_start, TERRAIN_REACH);
    uint64_t end = MIN(site + TERRAIN_REACH, image->code_end);
    const uint8_t *marks = terrain->marks + (start - image->code_start);
    for (uint64_t i = 0; i < end - start; i++)
        if (!(marks[i] & MARK_EXPLORED))
            explore_function(terrain, start + i);
    if (!terrain_has(terrain, site, KNOWN | MARK_PADDING))
        explore_from(terrain, site);
    for (uint64_t i = 0; i < end - start; i++)
        if (!(marks[i] & (KNOWN | MARK_PADDING)))
            guess_short_branch(terrain, start + i);
}
