/* Reads the words of one line of configuration, or of one command. Errors point at the word. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "net/engine/address.h"

#define LARGEST_VNI 0xffffff

/* Words end at spaces and commas. A parenthesis is a word, and # starts a comment. */
struct words {
    struct arena *arena;
    struct error *err;
    struct srcpos where; /* of the word last taken */
    const char *at;
};

struct range {
    uint64_t low, high;
};

struct words words_start(struct arena *arena, struct srcpos line, const char *text,
                         struct error *err);
bool words_left(struct words *words);
/* Fails if any are left. */
bool words_end(struct words *words);
/* Takes the next word, or a comma, if it is this one. */
bool words_skip(struct words *words, const char *word);
/* All that is left, with single spaces. Takes nothing. */
const char *words_rest(const struct words *words);

/* `what` names the thing expected, with its article: "a priority". */
bool take_word(struct words *words, const char *what, const char **word);
bool take_keyword(struct words *words, const char *keyword);
/* One of `count` names, which lie `stride` bytes apart, as in a table of structures. */
bool take_choice(struct words *words, const char *what, const char *const *names, size_t count,
                 size_t stride, size_t *index);
#define TAKE_NAME(words, what, names, index) \
    take_choice(words, what, names, COUNT_OF(names), sizeof((names)[0]), index)
#define TAKE_ROW(words, what, rows, index) \
    take_choice(words, what, &(rows)[0].name, COUNT_OF(rows), sizeof((rows)[0]), index)
bool take_number(struct words *words, const char *what, uint32_t least, uint32_t most,
                 uint32_t *number);
/* NUMBER or LOW-HIGH. */
bool take_range(struct words *words, const char *what, uint32_t most, struct range *range);
bool take_mac(struct words *words, struct mac *mac);
/* ADDRESS or ADDRESS/LENGTH. A family of 0 allows either. */
bool take_prefix(struct words *words, unsigned family, struct prefix *prefix);
/* The same, with no bit set past the length. */
bool take_subnet(struct words *words, struct prefix *prefix);
bool take_address(struct words *words, unsigned family, struct prefix *address);
/* Letters, digits and "-_.", in fewer than `size` bytes. */
bool take_identifier(struct words *words, const char *what, size_t size, const char **name);
