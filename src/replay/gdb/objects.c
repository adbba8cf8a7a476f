/* What gdb reads with qXfer. */
#include "replay/gdb/registers.h"
#include "replay/gdb/server.h"
#include "replay/timeline/landmarks.h"

static void describe_threads(struct server *server, struct text *xml)
{
    text_printf(xml, "<threads>");
    VEC_EACH (each, &server->replayer->threads) {
        const struct replay_thread *thread = *each;
        char name[THREAD_NAME_SIZE] = "";
        if (!is_attached(server, thread->process))
            continue;
        /* The kernel cuts a name anywhere, and gdb rejects the list if it is not UTF-8. */
        for (size_t i = 0; thread->name[i]; i++)
            name[i] = (char)((unsigned char)thread->name[i] < 0x80 ? thread->name[i] : '?');
        text_printf(xml, "<thread id='");
        if (server->session.has_multiprocess)
            text_printf(xml, "p%x.", thread->process);
        text_printf(xml, "%x' name='", thread->id);
        text_add_xml(xml, name);
        text_printf(xml, "'/>");
    }
    text_printf(xml, "</threads>");
}

static void add_siginfo(struct server *server, const struct replay_thread *thread, struct text *out)
{
    struct replayer *replayer = server->replayer;
    siginfo_t info = { 0 };
    if (server->has_copy_run && server->session.halt.kind == HALT_SIGNAL) {
        info.si_signo = replayer->fault;
        info.si_addr = (void *)replayer->fault_address;
    } else if (thread == replayer->current && replay_is_at_event(replayer)) {
        landmark_siginfo(replayer->log, &info);
    }
    text_add(out, &info, sizeof(info));
}

/* Takes the request up to the colon before the offset. False if there is no such object. */
static bool make_object(struct server *server, struct reader *request, struct text *out)
{
    const struct replay_thread *thread = find_thread(server, server->session.general);
    if (take_text(request, "features:read:target.xml")) {
        registers_describe(cache_config(server->replayer->cache)->xcr0, out);
    } else if (take_text(request, "threads:read:")) {
        describe_threads(server, out);
    } else if (thread && take_text(request, "auxv:read:")) {
        add_auxiliary_vector(server, thread, out);
    } else if (thread && take_text(request, "libraries-svr4:read:")) {
        describe_libraries(server, thread, out);
    } else if (thread && take_text(request, "siginfo:read:")) {
        add_siginfo(server, thread, out);
    } else if (take_text(request, "exec-file:read:")) {
        if (request->left && *request->at != ':')
            thread = replay_find_process(server->replayer, take_hex(request));
        const char *path = thread ? program_path(server, thread) : NULL;
        if (path)
            text_add(out, path, strlen(path));
    }
    return out->size;
}

void on_transfer(struct server *server, struct reader *request)
{
    struct text object = { 0 };
    /* gdb puts it back after a call, which has not changed it. */
    if (take_text(request, "siginfo:write::")) {
        take_hex(request);
        expect_text(request, ":");
        text_printf(&server->reply, "%zx", request->left);
        return;
    }
    request->truncated |= !make_object(server, request, &object);
    expect_text(request, ":");
    uint64_t offset = take_hex(request);
    expect_text(request, ",");
    uint64_t size = take_hex(request);
    offset = MIN(offset, object.size);
    size = MIN(MIN(size, PACKET_LIMIT / 2 - 1), object.size - offset);
    reply_text(server, offset + size < object.size ? "m" : "l");
    if (size)
        text_add(&server->reply, object.bytes + offset, size);
    free(object.bytes);
}
