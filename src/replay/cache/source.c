/* Reading the program's code, a page at a time. */
#include "replay/cache/internal.h"

#define LOOKAHEAD 12

const uint8_t *source_bytes(struct translator *translator, uint64_t pc, size_t *size)
{
    struct cache *cache = translator->cache;
    const struct region *region = translator->region;
    size_t offset = pc % SOURCE_PAGE_SIZE;
    struct source_page *page = &cache->pages[pc / SOURCE_PAGE_SIZE % SOURCE_PAGES];
    if (page->region != region || page->address != pc - offset ||
        (region_may_change(region) && page->translation != cache->translation_count)) {
        page->region = region;
        page->address = pc - offset;
        page->translation = cache->translation_count;
        page->size = translator->source.read(translator->source.context, page->address, page->bytes,
                                             sizeof(page->bytes));
    }
    *size = page->size > offset ? MIN(page->size - offset, X86_MAX_LENGTH) : 0;
    return page->bytes + offset;
}

enum x86_decoding source_decode(struct translator *translator, uint64_t pc,
                                struct x86_instruction *instruction)
{
    size_t size;
    const uint8_t *bytes = source_bytes(translator, pc, &size);
    enum x86_depth depth = region_may_change(translator->region) ? X86_WITH_OPERANDS : X86_QUICK;
    return x86_decode(bytes, size, pc, depth, instruction);
}

bool flags_are_dead(struct translator *translator, uint64_t pc)
{
    if (translator->cache->keeps_flags || region_may_change(translator->region))
        return false;
    for (int i = 0; i < LOOKAHEAD && region_holds(translator->region, pc); i++) {
        struct x86_instruction instruction;
        if (source_decode(translator, pc, &instruction) != X86_DECODED || instruction.reads_flags)
            return false;
        if (instruction.sets_flags)
            return true;
        if (instruction.kind == X86_JUMP || instruction.kind == X86_CALL)
            pc = instruction.target;
        else if (instruction.kind == X86_PLAIN)
            pc += instruction.length;
        else
            return false;
    }
    return false;
}
