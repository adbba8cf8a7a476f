#include "net/client/capture.h"

#include <errno.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/arena.h"
#include "base/dynamic.h"
#include "net/host/control.h"

#define LONGEST_SNAP 262144
#define BUFFER_SIZE (32 << 20)
#define BATCH_MS 20

/* clang-format off */
#define PCAP_FUNCTIONS(X) \
    X(pcap_create) X(pcap_set_snaplen) X(pcap_set_buffer_size) X(pcap_set_timeout) \
    X(pcap_activate) X(pcap_compile) X(pcap_setfilter) X(pcap_freecode) \
    X(pcap_setnonblock) X(pcap_get_selectable_fd) X(pcap_dispatch) X(pcap_stats) \
    X(pcap_geterr) X(pcap_close) X(pcap_dump_open) X(pcap_dump) \
    X(pcap_dump_flush) X(pcap_dump_close)
/* clang-format on */
#define POINTER(function) DYNAMIC_POINTER(function);
#define WANTED(function) DYNAMIC_FUNCTION(library, function),

static struct {
    PCAP_FUNCTIONS(POINTER)
} library;

struct capture {
    pcap_t *source;
    pcap_dumper_t *file;
    uint64_t written;
};

static void close_capture(struct capture *capture)
{
    if (capture->file)
        library.pcap_dump_close(capture->file);
    if (capture->source)
        library.pcap_close(capture->source);
}

static bool open_capture(struct capture *capture, const char *device,
                         const struct capture_request *request, struct error *err)
{
    char problem[PCAP_ERRBUF_SIZE];
    pcap_t *source = capture->source = library.pcap_create(device, problem);
    if (!source)
        return fail(err, NOWHERE, 0, "cannot capture: %s", problem);
    library.pcap_set_snaplen(source,
                             request->snap_length ? (int)request->snap_length : LONGEST_SNAP);
    library.pcap_set_buffer_size(source, BUFFER_SIZE);
    library.pcap_set_timeout(source, BATCH_MS);
    if (library.pcap_activate(source) < 0 || library.pcap_setnonblock(source, 1, problem))
        return fail(err, NOWHERE, 0, "cannot capture: %s", library.pcap_geterr(source));
    struct bpf_program filter;
    if (library.pcap_compile(source, &filter, request->filter, 1, PCAP_NETMASK_UNKNOWN))
        return fail(err, NOWHERE, 0, "the filter '%s' is wrong: %s", request->filter,
                    library.pcap_geterr(source));
    int status = library.pcap_setfilter(source, &filter);
    library.pcap_freecode(&filter);
    capture->file = status ? NULL : library.pcap_dump_open(source, request->file);
    return capture->file || fail(err, NOWHERE, 0, "%s", library.pcap_geterr(source));
}

static bool copy_packets(struct capture *capture, const struct capture_request *request,
                         int connection, int signals, struct error *err)
{
    struct pollfd waits[] = { { library.pcap_get_selectable_fd(capture->source), POLLIN },
                              { connection, POLLIN },
                              { signals, POLLIN } };
    /* When it is time to stop, the kernel may still hold a batch that it has not handed over. */
    for (uint64_t end_ns = UINT64_MAX; monotonic_ns() < end_ns;) {
        bool is_ending = end_ns != UINT64_MAX;
        poll(waits, is_ending ? 1 : COUNT_OF(waits), is_ending ? BATCH_MS : -1);
        if (!is_ending && (waits[1].revents || waits[2].revents))
            end_ns = monotonic_ns() + 5 * BATCH_MS * NS_PER_MS;
        int most = request->count ? (int)(request->count - capture->written) : -1;
        int count = library.pcap_dispatch(capture->source, most, library.pcap_dump,
                                          (u_char *)capture->file);
        if (library.pcap_dump_flush(capture->file))
            return fail(err, NOWHERE, errno, "cannot write %s", request->file);
        capture->written += (uint64_t)MAX(count, 0);
        if (count < 0 || count == most)
            break;
    }
    return true;
}

bool capture_run(const struct capture_request *request, FILE *log, struct error *err)
{
    static const struct dynamic_function wanted[] = { PCAP_FUNCTIONS(WANTED) };
    if (!dynamic_load("libpcap.so.0.8", "libpcap0.8", wanted, COUNT_OF(wanted), err))
        return false;
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_CLOSE int connection = control_connect(NULL, err);
    const char *const words[] = { "capture", request->side, request->port };
    struct answer answer;
    if (connection < 0 ||
        !control_ask(&arena, connection, request->port ? 3 : 2, words, &answer, err))
        return false;
    if (!answer.succeeded) {
        const char *text = strchr(answer.messages, ':') + 2;
        return fail(err, NOWHERE, 0, "%.*s", (int)strcspn(text, "\n"), text);
    }

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    AUTO_CLOSE int signals = signalfd(-1, &set, SFD_CLOEXEC);
    __attribute__((cleanup(close_capture))) struct capture capture = { 0 };
    if (!open_capture(&capture, answer.output, request, err))
        return false;
    (void)fputs("unstir net: capturing\n", log);
    bool ok = copy_packets(&capture, request, connection, signals, err);
    if (poll(&(struct pollfd){ connection, POLLIN }, 1, 0) > 0)
        (void)fputs("unstir net: the port was removed, or the engine has stopped\n", log);
    struct pcap_stat counts = { 0 };
    library.pcap_stats(capture.source, &counts);
    (void)fprintf(log, "unstir net: %ju packets written, %u missed\n", (uintmax_t)capture.written,
                  counts.ps_drop);
    return ok;
}
