#include "replay/gdb/link.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#define CONTROL_C 3
#define ESCAPE '}'
#define ESCAPE_BIT 0x20
#define POLL_INTERVAL_NS (5 * NS_PER_MS)

static const char hex_digits[] = "0123456789abcdef";

static char *make_room(struct text *text, size_t size)
{
    if (text->size + size >= text->capacity) {
        text->capacity = 2 * (text->size + size) + 64;
        text->bytes = must_realloc(text->bytes, text->capacity);
    }
    text->size += size;
    text->bytes[text->size] = '\0';
    return text->bytes + text->size - size;
}

void text_add(struct text *text, const void *bytes, size_t size)
{
    memcpy(make_room(text, size), bytes, size);
}

void text_printf(struct text *text, const char *format, ...)
{
    AUTO_FREE char *formatted = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&formatted, format, arguments);
    va_end(arguments);
    if (size < 0)
        formatted = NULL;
    else
        text_add(text, formatted, (size_t)size);
}

void text_add_hex(struct text *text, const void *bytes, size_t size)
{
    char *out = make_room(text, 2 * size);
    for (const uint8_t *at = bytes; size--; at++) {
        *out++ = hex_digits[*at >> 4];
        *out++ = hex_digits[*at & 15];
    }
}

void text_add_xml(struct text *text, const char *plain)
{
    for (const unsigned char *at = (const unsigned char *)plain; *at; at++) {
        if (strchr("<>&\"'", *at))
            text_printf(text, "&#%d;", *at);
        else
            text_add(text, *at < ' ' ? "?" : (const char *)at, 1);
    }
}

static bool fill(struct link *link, int flags)
{
    while (link->start == link->end && !link->is_closed) {
        ssize_t count = recv(link->fd, link->input, sizeof(link->input), flags);
        if (count < 0 && errno == EAGAIN)
            return false;
        link->is_closed = count == 0 || (count < 0 && errno != EINTR);
        link->start = 0;
        link->end = (size_t)MAX(count, 0);
    }
    return link->start < link->end;
}

static int next_byte(struct link *link)
{
    return fill(link, 0) ? (uint8_t)link->input[link->start++] : EOF;
}

static void send_all(struct link *link, const char *bytes, size_t size)
{
    while (size && !link->is_closed) {
        ssize_t count = send(link->fd, bytes, size, MSG_NOSIGNAL);
        link->is_closed = count < 0 && errno != EINTR;
        bytes += MAX(count, 0);
        size -= (size_t)MAX(count, 0);
    }
}

/* Gives whether its checksum is right. */
static bool read_packet(struct link *link, struct text *packet)
{
    uint8_t sum = 0, flip = 0, stated = 0;
    bool is_too_long = false;
    packet->size = 0;
    for (int byte; (byte = next_byte(link)) != '#' && byte != EOF; sum += (uint8_t)byte) {
        is_too_long |= packet->size > PACKET_LIMIT;
        if (byte != ESCAPE && !is_too_long)
            *make_room(packet, 1) = (char)(byte ^ flip);
        flip = byte == ESCAPE ? ESCAPE_BIT : 0;
    }
    if (is_too_long)
        packet->size = 0;
    make_room(packet, 0);
    uint8_t digits[2];
    for (size_t i = 0; i < sizeof(digits); i++)
        digits[i] = (uint8_t)next_byte(link);
    return take_hex_bytes(&(struct reader){ digits, sizeof(digits) }, &stated, 1) && stated == sum;
}

bool link_receive(struct link *link, struct text *packet)
{
    for (int byte; (byte = next_byte(link)) != EOF;) {
        if (byte == '-' && !link->skips_acks)
            send_all(link, link->sent.bytes, link->sent.size);
        if (byte != '$')
            continue;
        bool is_whole = read_packet(link, packet);
        if (!link->skips_acks)
            send_all(link, is_whole ? "+" : "-", 1);
        if (is_whole)
            return true;
    }
    return false;
}

void link_send(struct link *link, const struct text *packet)
{
    struct text *framed = &link->sent;
    uint8_t sum = 0;
    framed->size = 0;
    text_add(framed, "$", 1);
    for (size_t i = 0; i < packet->size; i++) {
        char byte = packet->bytes[i];
        if (byte == '$' || byte == '#' || byte == '*' || byte == ESCAPE) {
            *make_room(framed, 1) = ESCAPE;
            byte ^= ESCAPE_BIT;
            sum += ESCAPE;
        }
        *make_room(framed, 1) = byte;
        sum += (uint8_t)byte;
    }
    text_add(framed, "#", 1);
    text_add_hex(framed, &sum, 1);
    send_all(link, framed->bytes, framed->size);
}

bool link_is_interrupted(struct link *link)
{
    uint64_t now_ns = monotonic_ns();
    if (now_ns - link->polled_ns < POLL_INTERVAL_NS)
        return false;
    link->polled_ns = now_ns;
    while (fill(link, MSG_DONTWAIT) && link->input[link->start] != '$')
        if (link->input[link->start++] == CONTROL_C)
            return true;
    return link->is_closed;
}

static int digit_at(const struct reader *reader, size_t index)
{
    int byte = index < reader->left && !reader->truncated ? reader->at[index] : 0;
    const char *found = byte >= '0' ? strchr(hex_digits, byte | 0x20) : NULL;
    return found ? (int)(found - hex_digits) : -1;
}

uint64_t take_hex(struct reader *reader)
{
    uint64_t value = 0;
    reader->truncated |= digit_at(reader, 0) < 0;
    for (int digit; (digit = digit_at(reader, 0)) >= 0; read_bytes(reader, 1)) {
        reader->truncated |= value >> 60;
        value = value << 4 | (unsigned)digit;
    }
    return value;
}

bool take_text(struct reader *reader, const char *text)
{
    size_t size = strlen(text);
    return reader->left >= size && !memcmp(reader->at, text, size) && read_bytes(reader, size);
}

void expect_text(struct reader *reader, const char *text)
{
    reader->truncated |= !take_text(reader, text);
}

size_t take_hex_bytes(struct reader *reader, void *bytes, size_t size)
{
    size_t count = 0;
    for (; count < size && digit_at(reader, 0) >= 0 && digit_at(reader, 1) >= 0; count++) {
        ((uint8_t *)bytes)[count] = (uint8_t)(digit_at(reader, 0) * 16 + digit_at(reader, 1));
        read_bytes(reader, 2);
    }
    return count;
}
