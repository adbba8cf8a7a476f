/* Runs a script through the system's C preprocessor. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "dlang/state.h"

#define MAX_DIAGNOSTICS_SHOWN 900

/* A file with the script in it, under its own name, and without the #! line that cpp refuses. */
static int open_input(struct compiler *c, const struct source *source)
{
    const char *text = lexer_start(c->arena, source->name, source->text).at;
    if (strncmp(text, "#!", 2) == 0)
        text = strchrnul(text, '\n');
    char *name = arena_alloc(c->arena, 2 * strlen(source->name) + 1);
    char *out = name;
    for (const char *at = source->name; *at; at++) {
        if (*at == '"' || *at == '\\')
            *out++ = '\\';
        *out++ = (char)(*at == '\n' ? '?' : *at);
    }
    int fd = memfd_create("script", MFD_CLOEXEC);
    if (fd >= 0 && (dprintf(fd, "#line 1 \"%s\"\n%s\n", name, text) < 0 || lseek(fd, 0, SEEK_SET)))
        close_fd(&fd);
    return fd;
}

static char *const *command_line(struct compiler *c, const struct source *source)
{
    /* As C99 without __GNUC__, system headers use no attributes. `unix` is a module name. */
    static const char *const fixed[] = {
        "-xc",          "-std=gnu99",      "-w",
        "-U__GNUC__",   "-Ulinux",         "-Uunix",
        "-D__SUNW_D=1", "-D__SUNW_D_64=1", "-D__SUNW_D_VERSION=0x02000000",
    };
    const struct options *options = c->options;
    text_list words = { 0 };
    VEC_PUSH(c->arena, &words, options->cpppath);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (!c->host.reads_provider_files || strcmp(fixed[i], "-U__GNUC__") != 0)
            VEC_PUSH(c->arena, &words, fixed[i]);
    /* <assert.h> gives this name only from C11 on. */
    if (c->host.reads_provider_files)
        VEC_PUSH(c->arena, &words, "-Dstatic_assert=_Static_assert");
    const char *slash = strrchr(source->name, '/');
    if (slash)
        VEC_PUSH(c->arena, &words,
                 arena_printf(c->arena, "-iquote%.*s/", (int)(slash - source->name), source->name));
    if (options->cpphdrs)
        VEC_PUSH(c->arena, &words, "-H");
    VEC_EACH (argument, &options->cpp_arguments)
        VEC_PUSH(c->arena, &words, *argument);
    VEC_PUSH(c->arena, &words, "-");
    VEC_PUSH(c->arena, &words, NULL);
    return arena_copy(c->arena, (const void *)words.items, words.count * sizeof(char *));
}

/* Gives an errno value. `streams` become the child's first three descriptors. */
static int spawn(char *const *words, const int streams[3], pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause)
        return cause;
    for (int i = 0; i < 3 && !cause; i++)
        cause = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!cause)
        cause = posix_spawnp(child, words[0], &actions, NULL, words, environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static bool report_failure(struct compiler *c, const struct source *source, int diagnostics)
{
    char text[MAX_DIAGNOSTICS_SHOWN];
    ssize_t length = pread(diagnostics, text, sizeof(text), 0);
    while (length > 0 && text[length - 1] == '\n')
        length--;
    return refuse(c, NOWHERE, "the preprocessor failed on %s%s%.*s", source->name,
                  length > 0 ? ":\n" : "", (int)MAX(length, 0), text);
}

bool preprocess(struct compiler *c, struct source *source)
{
    if (c->host.is_sealed)
        return refuse(c, NOWHERE, "the preprocessor is not available here");
    AUTO_CLOSE int input = open_input(c, source);
    AUTO_CLOSE int diagnostics = memfd_create("diagnostics", MFD_CLOEXEC);
    int ends[2];
    if (input < 0 || diagnostics < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return fail(c->err, NOWHERE, errno, "cannot prepare to run the preprocessor");
    AUTO_CLOSE int output = ends[0];

    pid_t child = 0;
    /* The list of headers that -H asks for comes on standard error. */
    const int streams[] = { input, ends[1], c->options->cpphdrs ? STDERR_FILENO : diagnostics };
    int cause = spawn(command_line(c, source), streams, &child);
    close_fd(&ends[1]);
    if (cause)
        return fail(c->err, NOWHERE, cause,
                    "cannot run the preprocessor '%s' (install cpp, or set the option cpppath)",
                    c->options->cpppath);

    struct file_contents contents;
    bool was_read = file_read_fd(c->arena, output, "the preprocessor's output",
                                 COMPILER_MAX_SOURCE_SIZE, &contents, c->err);
    close_fd(&output);
    if (!was_read)
        (void)kill(child, SIGKILL);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!was_read)
        return false;
    if (status != 0)
        return report_failure(c, source, diagnostics);
    source->text = contents.bytes;
    source->size = contents.size;
    return true;
}
