#include "net/config/words.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "base/suggest.h"

#define SPACES " \t\r"
#define MARKS ",()=[]"
#define WORD_ENDS SPACES MARKS "#\n"
#define MOST_CHOICES_LISTED 8

#define complain(words, ...) fail((words)->err, (words)->where, 0, __VA_ARGS__)

struct words words_start(struct arena *arena, struct srcpos line, const char *text,
                         struct error *err)
{
    line.line_text = text;
    line.column = 1;
    return (struct words){ arena, err, line, text };
}

bool words_left(struct words *words)
{
    words->at += strspn(words->at, SPACES);
    return *words->at && *words->at != '#' && *words->at != '\n';
}

static size_t next_length(struct words *words)
{
    if (!words_left(words))
        return 0;
    return strchr(MARKS, *words->at) ? 1 : strcspn(words->at, WORD_ENDS);
}

static void advance(struct words *words, size_t length)
{
    words->where.column = (uint32_t)(words->at - words->where.line_text) + 1;
    words->at += length;
}

bool words_skip(struct words *words, const char *word)
{
    size_t length = next_length(words);
    if (length != strlen(word) || strncmp(words->at, word, length) != 0)
        return false;
    advance(words, length);
    return true;
}

bool take_word(struct words *words, const char *what, const char **word)
{
    size_t length = next_length(words);
    *word = arena_strndup(words->arena, words->at, length);
    advance(words, length);
    return length || complain(words, "%s is missing", what);
}

bool words_end(struct words *words)
{
    const char *word;
    return !words_left(words) ||
           (take_word(words, "", &word) && complain(words, "'%s' does not belong here", word));
}

const char *words_rest(const struct words *words)
{
    size_t length = strcspn(words->at, "#\n");
    char *text = arena_alloc(words->arena, length + 1), *end = text;
    for (const char *at = words->at; at < words->at + length; at++) {
        if (strchr(SPACES, *at))
            continue;
        if (end > text && strchr(SPACES, at[-1]))
            *end++ = ' ';
        *end++ = *at;
    }
    return text;
}

bool take_keyword(struct words *words, const char *keyword)
{
    if (words_skip(words, keyword))
        return true;
    advance(words, 0);
    return complain(words, "expected '%s'", keyword);
}

bool take_choice(struct words *words, const char *what, const char *const *names, size_t count,
                 size_t stride, size_t *index)
{
    const char *word, *list = "";
    if (!take_word(words, what, &word))
        return false;
    struct suggestion suggestion = { .wanted = word };
    for (*index = 0; *index < count; ++*index)
        if (!strcmp(word, *(const char *const *)((const char *)names + *index * stride)))
            return true;
    for (size_t i = 0; i < count; i++) {
        const char *name = *(const char *const *)((const char *)names + i * stride);
        suggestion_offer(&suggestion, name);
        list = arena_printf(words->arena, "%s%s%s", list, i ? ", " : "", name);
    }
    if (suggestion.best && count > MOST_CHOICES_LISTED)
        return complain(words, "'%s' is not %s; did you mean '%s'?", word, what, suggestion.best);
    return complain(words, "'%s' is not %s; the choices are %s", word, what, list);
}

/* Gives the place after the number, or NULL. Too many digits give UINT64_MAX. */
static const char *read_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, strncmp(text, "0x", 2) ? 10 : 16);
    return isdigit((unsigned char)*text) ? end : NULL;
}

bool take_number(struct words *words, const char *what, uint32_t least, uint32_t most,
                 uint32_t *number)
{
    const char *word;
    uint64_t value;
    if (!take_word(words, what, &word))
        return false;
    const char *end = read_number(word, &value);
    if (!end || *end || value < least || value > most)
        return complain(words, "'%s' is not %s, which is from %u to %u", word, what, least, most);
    *number = (uint32_t)value;
    return true;
}

bool take_range(struct words *words, const char *what, uint32_t most, struct range *range)
{
    const char *word;
    if (!take_word(words, what, &word))
        return false;
    const char *end = read_number(word, &range->low);
    range->high = range->low;
    if (end && *end == '-')
        end = read_number(end + 1, &range->high);
    if (!end || *end || range->high > most)
        return complain(words, "'%s' is not %s, which is from 0 to %u", word, what, most);
    return range->low <= range->high || complain(words, "the range %s runs backwards", word);
}

bool take_mac(struct words *words, struct mac *mac)
{
    const char *word;
    if (!take_word(words, "a MAC address", &word))
        return false;
    for (size_t i = 0; i < MAC_SIZE; i++) {
        const char *pair = word + 3 * i;
        if (!isxdigit((unsigned char)pair[0]) || !isxdigit((unsigned char)pair[1]) ||
            pair[2] != (i + 1 < MAC_SIZE ? ':' : 0))
            return complain(words, "'%s' is not a MAC address, such as 02:00:00:00:00:0a", word);
        mac->bytes[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return true;
}

bool take_prefix(struct words *words, unsigned family, struct prefix *prefix)
{
    const char *word, *what = !family                 ? "an IP address"
                              : family == FAMILY_IPV4 ? "an IPv4 address"
                                                      : "an IPv6 address";
    if (!take_word(words, what, &word))
        return false;
    const char *slash = strchrnul(word, '/');
    const char *address = arena_strndup(words->arena, word, (size_t)(slash - word));
    if (!family)
        family = strchr(address, ':') ? FAMILY_IPV6 : FAMILY_IPV4;
    uint8_t bytes[16];
    if (inet_pton((int)family, address, bytes) != 1)
        return complain(words, "'%s' is not %s", address, what);
    *prefix = prefix_of(family, bytes);
    if (*slash) {
        uint64_t length;
        const char *end = read_number(slash + 1, &length);
        if (!end || *end || length > prefix->length)
            return complain(words, "the length in '%s' must be from 0 to %u", word, prefix->length);
        prefix->length = (uint8_t)length;
    }
    return true;
}

bool take_subnet(struct words *words, struct prefix *prefix)
{
    if (!take_prefix(words, 0, prefix))
        return false;
    struct prefix subnet = prefix_masked(*prefix, prefix->length);
    return !memcmp(subnet.address.bytes, prefix->address.bytes, sizeof(subnet.address)) ||
           complain(words, "%s has bits set past its length; did you mean %s?",
                    prefix_text(prefix).text, prefix_text(&subnet).text);
}

bool take_address(struct words *words, unsigned family, struct prefix *address)
{
    return take_prefix(words, family, address) &&
           (address->length == 8 * address_size(address->family) ||
            complain(words, "expected one address, not a prefix"));
}

bool take_identifier(struct words *words, const char *what, size_t size, const char **name)
{
    if (!take_word(words, what, name))
        return false;
    for (const char *at = *name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == *name || !strchr("-_.", *at)))
            return complain(
                words, "%s has letters and digits, with '-', '_' or '.' after the first", what);
    return strlen(*name) < size || complain(words, "%s has at most %zu characters", what, size - 1);
}
