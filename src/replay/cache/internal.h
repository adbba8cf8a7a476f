/* What the files of the code cache share. */
#pragma once

#include "base/table.h"
#include "replay/cache/cache.h"
#include "x86/emit.h"

#define SOURCE_PAGE_SIZE 4096
#define SOURCE_PAGES 64
#define STUB_CODE_SIZE 16 /* a struct exit follows */

struct region {
    struct region_key key;
    uint32_t number;
    /* For each byte: 0, its translation, or the stub at which branches to it wait. */
    uint32_t *entries;
};

/* Below X86_REGISTER_COUNT, a piece's kind is the register that its instruction borrows. */
enum piece_kind {
    PIECE_PLAIN = X86_REGISTER_COUNT,
    PIECE_XSAVE, /* borrows rax, rcx and rdx */
    PIECE_TRAP,  /* its signal comes after it */
    PIECE_CHECK, /* compares the source of the next few pieces, or is an instrument's */
    PIECE_GLUE,
};

/* The translation of one instruction, or code between two. */
struct piece {
    uint16_t size;
    uint8_t source_size, kind;
};

/* Pieces that follow each other, both here and in the program. */
struct run {
    uint64_t pc;
    uint32_t address, first_piece;
};

struct zone {
    struct x86_code code, stubs, data;
    VEC(struct run) runs;
    VEC(struct piece) pieces;
};

struct source_page {
    const struct region *region;
    uint64_t address, translation;
    size_t size;
    uint8_t bytes[SOURCE_PAGE_SIZE + X86_MAX_LENGTH];
};

struct patch {
    uint64_t pc;
    uint32_t address;
    uint8_t original;
};

struct cache {
    int segment;
    uint8_t *memory; /* our view of RESERVED_START */
    bool keeps_flags, has_quick_loop;
    struct instrument instrument;
    uint64_t generation, translation_count;
    struct arena arena; /* emptied with the cache */
    struct table regions;
    struct zone main, careful;
    struct source_page pages[SOURCE_PAGES];
    struct arena lasting;
    VEC(uint64_t) breakpoints;
    VEC(struct patch) patches;
    bool mutes_breakpoints;
};

static inline void *cache_at(const struct cache *cache, uint64_t address)
{
    return cache->memory + (address - RESERVED_START);
}

static inline bool region_may_change(const struct region *region)
{
    return !region->key.file;
}

static inline bool region_holds(const struct region *region, uint64_t pc)
{
    return pc >= region->key.start && pc < region->key.end;
}

static inline uint32_t *region_entry(const struct region *region, uint64_t pc)
{
    return &region->entries[pc - region->key.start];
}

static inline bool is_translation(uint32_t entry)
{
    return entry >= CACHE_CODE;
}

/* A branch whose distance is filled in once the translation is over. */
struct link {
    uint64_t pc;
    uint32_t site;
    bool is_call;
};

#define LINK_LIMIT 4096

struct translator {
    struct cache *cache;
    struct region *region;
    struct code_source source;
    struct zone *zone;
    bool is_careful;
    uint64_t stop_pc;
    unsigned allowance; /* instructions that may still be translated */
    size_t piece_start;
    size_t link_count;
    struct link *links;
};

/* source.c */
const uint8_t *source_bytes(struct translator *translator, uint64_t pc, size_t *size);
enum x86_decoding source_decode(struct translator *translator, uint64_t pc,
                                struct x86_instruction *instruction);
/* Whether the code at `pc` is sure to overwrite the flags of a `dec` before it reads them. */
bool flags_are_dead(struct translator *translator, uint64_t pc);

/* sequences.c */
void end_piece(struct translator *translator, unsigned kind, size_t source_size);
uint32_t emit_stub(struct translator *translator, struct exit exit);
void emit_jump(struct translator *translator, uint64_t pc);
void emit_landing(struct translator *translator, uint64_t pc);
void emit_check(struct translator *translator, uint64_t pc, const uint8_t *bytes, size_t size);
/* False if the next instruction cannot be reached from this one. */
bool emit_instruction(struct translator *translator, const struct x86_instruction *instruction);

/* cache.c */
void zone_begin_run(struct cache *cache, struct zone *zone, uint64_t pc);
bool has_landing(const struct cache *cache, const struct region *region, uint64_t pc);
void add_landing(struct cache *cache, const struct region *region, uint64_t pc, uint64_t code);

/* places.c */
void plant_breakpoints(struct cache *cache, size_t first_run);
