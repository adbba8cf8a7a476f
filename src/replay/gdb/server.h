/* What the files of the gdb server share. */
#pragma once

#include "replay/gdb/debugger.h"
#include "replay/gdb/link.h"
#include "replay/timeline/timeline.h"

/* A thread as the protocol names it. Each part is 0 for any or all. */
struct thread_name {
    uint32_t process, id;
};

enum tls_symbol {
    TLS_MODULE_FIELD,
    TLS_OFFSET_FIELD,
    TLS_SYMBOL_COUNT
};

/* What our hooks have gdb do after its current command. */
enum sequel {
    SEQUEL_NONE,
    SEQUEL_FORGET,
    SEQUEL_ARRIVE
};

/* What the debugger at the other end has been told, and has asked for. */
struct session {
    struct link link;
    bool has_multiprocess, has_exec_events, has_no_resumed, has_swbreak;
    bool has_hooks;                      /* it has read our script */
    bool has_ended;                      /* by a kill or a detach */
    struct thread_name general, resumed; /* of the packets Hg and Hc */
    struct thread_name mentioned;        /* the last, by either side */
    struct halt halt;                    /* the last that was reported */
    struct halt deferred;                /* one that came while its thread was to stay still */
    struct image image;                  /* the program that it believes the process runs */
    bool stays;                          /* the next order to resume only reports where we are */
    VEC(uint32_t) attached;              /* processes, beside the timeline's */
    VEC(int) descriptors;                /* of vFile */
    uint64_t tls_symbols[TLS_SYMBOL_COUNT];
    struct arena arena;
};

struct server {
    const struct debugger_options *options;
    struct timeline *timeline;
    struct replayer *replayer;
    struct arena arena;
    const char *folder;       /* of the recording */
    const char *workspace;    /* private, for the socket, scripts for gdb, and extracted files */
    struct table local_paths; /* by file number */
    struct table served;      /* the local paths, by the names that gdb may ask for */
    struct instant start;
    uint32_t start_process;
    bool is_starting;
    enum sequel sequel;
    struct replay_thread *copy;
    bool has_copy_run;
    struct session session;
    struct text packet, reply;
};

/* Each handler gets what follows its prefix, and fills server->reply. */
typedef void handler(struct server *server, struct reader *request);

/* server.c */
void serve(struct server *server, int fd);
void reply_text(struct server *server, const char *text);
void reply_thread(struct server *server, const struct replay_thread *thread);
struct thread_name take_thread(struct reader *request);
/* Prints on gdb's console. Only while it waits for a halt, or for a monitor command. */
void say(struct server *server, const char *format, ...) PRINTF_LIKE(2, 3);
void say_error(struct server *server, const struct error *err);
/* The thread, or else one of its process, or of the timeline's. NULL if its process is gone. */
struct replay_thread *find_thread(const struct server *server, struct thread_name name);
bool is_attached(const struct server *server, uint32_t process);

/* state.c: registers, memory and the copy. These see the copy where there is one. */
handler on_read_registers, on_read_register, on_write_registers, on_write_register;
handler on_read_memory, on_write_memory;
struct replay_thread *shown_thread(const struct server *server, struct replay_thread *thread);
size_t read_memory(const struct server *server, const struct replay_thread *thread,
                   uint64_t address, void *bytes, size_t size);
uint64_t read_word(const struct server *server, const struct replay_thread *thread,
                   uint64_t address);
void add_register(struct server *server, struct replay_thread *thread, uint64_t number);
bool accepts_condition(void *context, const void *condition, struct replay_thread *thread);
/* Whether the copy stands where its thread does, as it does once a call is over. */
bool copy_is_at_home(const struct server *server);
void discard_copy(struct server *server);

/* resume.c */
handler on_resume, on_continue, on_step, on_continue_back, on_step_back, on_halt_reason, on_run;
/* Takes the debugger to an instant, or fails and stays. With a process, that must exist there. */
bool jump_to(struct server *server, struct instant instant, uint32_t process, struct error *err);

/* reports.c */
void reply_halt(struct server *server, struct halt halt);
void say_why_it_ends(struct server *server);
uint64_t signal_from_gdb(uint64_t number);

/* objects.c */
handler on_transfer;

/* loader.c: what the dynamic loader knows. */
handler on_symbol, on_tls_address;
void add_auxiliary_vector(const struct server *server, const struct replay_thread *thread,
                          struct text *out);
void describe_libraries(struct server *server, const struct replay_thread *thread,
                        struct text *xml);
/* Where gdb can read the thread's program, or NULL. */
const char *program_path(struct server *server, const struct replay_thread *thread);
/* Whether the dynamic loader that the program names is another file by now. */
bool loader_has_changed(struct server *server, const struct replay_thread *thread);

/* files.c */
handler on_file;
/* A file here that is the same as the one mapped at the address: `name` if it is. Or NULL. */
const char *local_path(struct server *server, const struct replay_thread *thread, uint64_t address,
                       const char *name);

/* monitor.c */
handler on_monitor;

/* scripts.c: commands for gdb itself. */
#define INIT_SCRIPT "gdbinit"
bool write_init_script(struct server *server, const char *address, struct error *err);
void set_sequel(struct server *server, enum sequel sequel);
