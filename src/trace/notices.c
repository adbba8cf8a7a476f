#include "trace/notices.h"

#include "trace/backlog.h"

#define REMEMBERED_TICKETS (UINT64_C(1) << 21)
#define MOST_WAITING 1024

struct kept_ticket {
    uint32_t lap; /* from 1 */
    uint32_t answer;
};

struct notices {
    struct backlog *backlog;
    struct notice waiting[MOST_WAITING];
    size_t waiting_count;

    struct kept_ticket *tickets;
    struct arena arena;
    struct table answers_by_bytes; /* each value points to an index */
    VEC(struct answer) answers;
};

static bool take_record(void *context, const void *bytes, size_t size)
{
    struct notices *notices = context;
    const struct unwind_piece *piece = bytes;
    if (!piece->address && size == sizeof(struct unwind_notice)) {
        notices->waiting[notices->waiting_count++] =
            (struct notice){ *(const struct unwind_notice *)bytes };
        return notices->waiting_count < MOST_WAITING / 2;
    }
    for (size_t i = notices->waiting_count; i-- > 0;) {
        struct notice *notice = &notices->waiting[i];
        if (notice->head.ticket != piece->ticket)
            continue;
        size -= sizeof(*piece);
        const uint8_t *copy = arena_copy(&notice->arena, piece + 1, size);
        VEC_PUSH(&notice->arena, &notice->pieces,
                 (struct stack_piece){ piece->address, copy, size });
        break;
    }
    return true;
}

struct notices *notices_open(int map_fd, struct error *err)
{
    struct notices *notices = must_calloc(1, sizeof(*notices));
    notices->tickets = must_calloc(REMEMBERED_TICKETS, sizeof(struct kept_ticket));
    notices->backlog = backlog_open(map_fd, err);
    if (notices->backlog)
        return notices;
    notices_close(notices);
    return NULL;
}

void notices_close(struct notices *notices)
{
    if (!notices)
        return;
    backlog_close(notices->backlog);
    for (size_t i = 0; i < notices->waiting_count; i++)
        arena_free(&notices->waiting[i].arena);
    arena_free(&notices->arena);
    free(notices->tickets);
    free(notices);
}

int notices_fd(const struct notices *notices)
{
    return backlog_fd(notices->backlog);
}

void notices_gather(struct notices *notices)
{
    if (notices->waiting_count < MOST_WAITING)
        backlog_read(notices->backlog, take_record, notices);
}

static void keep(struct notices *notices, uint64_t ticket, struct answer answer)
{
    size_t size = sizeof(answer.owner) + answer.size;
    AUTO_FREE uint8_t *bytes = must_realloc(NULL, size);
    memcpy(bytes, &answer.owner, sizeof(answer.owner));
    memcpy(bytes + sizeof(answer.owner), answer.frames, answer.size);
    struct table_entry *slot = table_slot(&notices->arena, &notices->answers_by_bytes, bytes, size);
    if (!slot->value) {
        uint32_t index = (uint32_t)notices->answers.count;
        slot->value = arena_copy(&notices->arena, &index, sizeof(index));
        answer.frames = (const uint8_t *)slot->key + sizeof(answer.owner);
        VEC_PUSH(&notices->arena, &notices->answers, answer);
    }
    notices->tickets[ticket % REMEMBERED_TICKETS] =
        (struct kept_ticket){ (uint32_t)(ticket / REMEMBERED_TICKETS + 1),
                              *(const uint32_t *)slot->value };
}

void notices_answer(struct notices *notices,
                    struct answer (*answer)(void *context, const struct notice *notice),
                    void *context)
{
    size_t kept = 0;
    bool is_full = notices->waiting_count == MOST_WAITING;
    for (size_t i = 0; i < notices->waiting_count; i++) {
        struct notice *notice = &notices->waiting[i];
        if (notice->pieces.count < notice->head.piece_count && !is_full) {
            notices->waiting[kept++] = *notice;
            continue;
        }
        keep(notices, notice->head.ticket, answer(context, notice));
        arena_free(&notice->arena);
    }
    notices->waiting_count = kept;
}

bool notices_find(const struct notices *notices, uint64_t ticket, struct answer *answer)
{
    struct kept_ticket kept = notices->tickets[ticket % REMEMBERED_TICKETS];
    if (kept.lap != ticket / REMEMBERED_TICKETS + 1)
        return false;
    *answer = notices->answers.items[kept.answer];
    return true;
}
