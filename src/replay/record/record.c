#include "replay/record/record.h"

#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "base/file.h"
#include "replay/record/files.h"
#include "replay/record/recorder.h"
#include "replay/record/relay.h"

#define FLUSH_INTERVAL_NS (250 * NS_PER_MS)

void recorder_stop(struct recorder *recorder, const struct thread *thread, const char *format, ...)
{
    if (recorder->has_failed)
        return;
    recorder->has_failed = true;
    char reason[sizeof(recorder->err->text)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);

    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents name;
    if (thread && file_read(&arena, arena_printf(&arena, "/proc/%d/comm", thread->process),
                            PAGE_BYTES, &name, recorder->err))
        error_set(recorder->err, NOWHERE, 0, "pid %d (%.*s): %s", thread->process,
                  (int)strcspn(name.bytes, "\n"), name.bytes, reason);
    else
        error_set(recorder->err, NOWHERE, 0, "%s", reason);
    /* The event in hand may lack some of its effects, so the recording ends right here. */
    struct ending ending = { .is_early = true };
    log_put(recorder->log, ITEM_END, &ending, sizeof(ending), recorder->err->text,
            strlen(recorder->err->text));
    log_finish(recorder->log);
}

static void report_cut(struct recorder *recorder)
{
    const struct error *failure = log_writer_failure(recorder->log);
    if (!failure || recorder->has_warned)
        return;
    recorder->has_warned = true;
    warn_at(recorder->options->warner, NOWHERE,
            "the recording is cut short, and the command runs on: %s%s%s", failure->text,
            failure->cause ? ": " : "", failure->cause ? strerror(failure->cause) : "");
}

void recorder_tend(struct recorder *recorder)
{
    uint64_t now_ns = monotonic_ns();
    relay_tend(recorder, now_ns);
    if (now_ns - recorder->flushed_ns < FLUSH_INTERVAL_NS)
        return;
    recorder->flushed_ns = now_ns;
    log_flush(recorder->log);
    report_cut(recorder);
}

static void log_settings(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    const struct agent_config *config = cache_config(recorder->cache);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct settings settings = {
        .start_ns = (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec,
        .seed = options->seed,
        .flags = (options->has_checksums ? SETTING_CHECKSUMS : 0U) |
                 (options->is_chaotic ? SETTING_CHAOS : 0U),
        .cpu_number = config->cpu_number,
    };
    AUTO_FREE char *words = must_calloc(CHUNK_LIMIT, 1);
    size_t size = 0;
    for (char *const *word = options->command; *word && strlen(*word) < CHUNK_LIMIT - size; word++)
        size = (size_t)(stpcpy(words + size, *word) + 1 - words);
    log_put(recorder->log, ITEM_SETTINGS, &settings, sizeof(settings), words, size);
    log_put(recorder->log, ITEM_CPUID, NULL, 0, config->cpuid,
            config->cpuid_count * sizeof(config->cpuid[0]));
    log_flush(recorder->log);
}

static void kill_all(struct recorder *recorder)
{
    VEC_EACH (thread, &recorder->threads)
        if ((*thread)->state != THREAD_GONE &&
            !((*thread)->has_status && !WIFSTOPPED((*thread)->status)))
            kill((*thread)->process, SIGKILL);
    VEC_EACH (thread, &recorder->threads)
        tracee_resume((*thread)->task.host, PTRACE_CONT, 0);
    int status;
    for (pid_t tid; !recorder->root_has_ended && (tid = waitpid(-1, &status, __WALL)) != 0;) {
        if (tid > 0 && WIFSTOPPED(status))
            tracee_resume(tid, PTRACE_CONT, 0);
        else if (tid == recorder->root || (tid < 0 && kill(recorder->root, 0) != 0))
            return;
    }
}

static void follow(struct recorder *recorder)
{
    struct thread *first = thread_add(recorder, recorder->root, recorder->root);
    log_settings(recorder);
    recorder->flushed_ns = monotonic_ns();
    journal_event(recorder, first, EVENT_START, 0, (uint64_t)getpid());
    exec_log_image(recorder, first, recorder->root);
    for (struct thread *thread; (thread = schedule_next(recorder));)
        turn_run(recorder, thread);
    while (!recorder->has_failed && !recorder->root_has_ended)
        schedule_collect(recorder, true);
    if (recorder->has_failed) {
        kill_all(recorder);
        return;
    }
    struct ending ending = { .status = (uint32_t)recorder->root_status };
    LOG_PUT(recorder->log, ITEM_END, ending);
    log_finish(recorder->log);
    report_cut(recorder);
}

static bool start(struct recorder *recorder, struct record_outcome *outcome)
{
    unsigned cpu_number = surroundings_enter(&recorder->surroundings);
    recorder->cache = cache_open(false, recorder->err);
    if (!recorder->cache)
        return false;
    struct agent_config *config = cache_config(recorder->cache);
    config->cpu_number = cpu_number;
    if (!cpu_describe(recorder->options->cpu, config, recorder->err))
        return false;
    syscall_fill_rules(config->rules);
    output_find_streams(recorder);
    recorder->root =
        launch_command(recorder->options->command, &recorder->surroundings,
                       recorder->options->is_chaotic, &outcome->cannot_run, recorder->err);
    return recorder->root > 0;
}

bool record_run(const struct record_options *options, int fd, struct record_outcome *outcome,
                struct error *err)
{
    AUTO_FREE uint8_t *processes_seen = must_calloc(PID_LIMIT / 8, 1);
    struct recorder recorder = { .options = options,
                                 .processes_seen = processes_seen,
                                 .files = files_new(),
                                 .random = options->seed,
                                 .err = err };
    *outcome = (struct record_outcome){ 0 };
    recorder.has_failed = !start(&recorder, outcome);
    if (recorder.has_failed) {
        close(fd);
    } else {
        outcome->has_begun = true;
        relay_begin(recorder.root);
        own_log_note(&recorder, fd);
        recorder.log = log_writer_open(fd, options->size_limit);
        follow(&recorder);
        outcome->was_interrupted = relay_end();
        if (recorder.has_failed)
            error_wrap(err, "the recording has stopped");
    }
    outcome->status = recorder.root_status;
    VEC_EACH (thread, &recorder.threads)
        thread_free(*thread);
    files_free(recorder.files);
    log_writer_close(recorder.log);
    cache_close(recorder.cache);
    arena_free(&recorder.arena);
    surroundings_leave(&recorder.surroundings);
    return !recorder.has_failed;
}
