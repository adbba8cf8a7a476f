/* The packets of gdb's remote protocol, on a socket. */
#pragma once

#include "base/reader.h"
#include "base/util.h"

#define PACKET_LIMIT 0x20000

/* Text that grows. A zeroed struct is empty; free() its bytes. */
struct text {
    char *bytes; /* with a NUL after them */
    size_t size, capacity;
};

void text_add(struct text *text, const void *bytes, size_t size);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_add_hex(struct text *text, const void *bytes, size_t size);
void text_add_xml(struct text *text, const char *plain);

struct link {
    int fd;
    bool skips_acks, is_closed;
    uint64_t polled_ns;
    size_t start, end; /* of what has been read and not yet taken */
    char input[4096];
    struct text sent; /* the last packet, should it be asked for again */
};

/* The next packet, unescaped. False once the other end has gone. One too long comes empty. */
bool link_receive(struct link *link, struct text *packet);
void link_send(struct link *link, const struct text *packet);
/* Whether Ctrl-C has come, or the other end has gone. It is cheap enough to ask very often. */
bool link_is_interrupted(struct link *link);

/* For the insides of a packet. A failure sets `truncated`. */
uint64_t take_hex(struct reader *reader);
bool take_text(struct reader *reader,
               const char *text); /* false, and no failure, if it is absent */
void expect_text(struct reader *reader, const char *text);
/* Pairs of hex digits, as many as there are, up to `size`. Gives how many. */
size_t take_hex_bytes(struct reader *reader, void *bytes, size_t size);
