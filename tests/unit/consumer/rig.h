/* A consumer with hand-made shared memory and schema, and the means to play the clauses' part. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include "consumer/chars.h"
#include "consumer/consumer.h"
#include "types/construct.h"

#define RIG_CPUS 2
#define RIG_SLOTS 4
#define RIG_CAPACITY (32 * KIB)

enum {
    PROBE_READ_ENTRY = PROBE_ID_ERROR + 1,
    PROBE_READ_RETURN,
    PROBE_VFS_ENTRY,
    PROBE_VFS_RETURN,
    PROBE_HOSTILE, /* its name holds an escape character */
};

/* Addresses that have names. Functions are 0x100 bytes long. */
enum {
    AT_VFS_READ = 0x1000,
    AT_VFS_WRITE = 0x1100,
    AT_NAMELESS = 0x1200, /* in a module, but in no function */
    AT_HOSTILE = 0x1300,
    AT_USER_MAIN = 0x2000,
};

extern const struct type string_type, kernel_stack_type, user_stack_type, function_type,
    module_type, user_address_type;

/* A field together with what a clause would store in it. */
struct datum {
    struct field field;
    uint64_t word;
    const void *bytes;
    size_t size;
};

struct data {
    const struct datum *items;
    size_t count;
};

#define DATA(...)                                    \
    ((struct data){ (struct datum[]){ __VA_ARGS__ }, \
                    sizeof((struct datum[]){ __VA_ARGS__ }) / sizeof(struct datum) })
#define NO_DATA ((struct data){ 0 })

struct datum scalar(const struct type *type, int64_t value);
struct datum integer(int value);
struct datum traced(const char *text);
struct datum literal(const char *text);
struct datum fixed(const struct type *type, const void *bytes, size_t size);
struct datum counted(const struct type *type, const void *bytes, size_t size);
struct datum probe_part(uint32_t id, enum probe_part part);

struct rig {
    struct arena arena;
    struct program program;
    struct schema schema;
    struct options options; /* quiet at first */
    struct control control;
    struct cpu_memory cpus[RIG_CPUS];
    struct shared_memory memory;
    struct consumer_host host;
    struct consumer *consumer;
    const char *directory, *path;
    size_t output_seen;
    struct chars warnings;
    size_t output_size_at_warning;
    uint32_t keyless_end;

    /* The record being built, and where it will go. A time of 0 stands for the present. */
    struct chars body;
    uint32_t cpu, probe_id;
    uint64_t time_ns;
};

int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

/* Declare every aggregation before the first pass. `keys` gives the types only. */
struct aggregation *rig_aggregation(struct rig *rig, struct aggregation model, struct data keys);

/* These add to the schema, and return the index. */
uint64_t rig_define_action(struct rig *rig, struct action action, const char *format,
                           struct data operands);
uint32_t rig_define_shape(struct rig *rig, const struct aggregation *aggregation, struct data keys);

/* These add an action to the record being built. */
void rig_action(struct rig *rig, enum action_kind kind, const char *format, struct data operands);
void rig_act_on(struct rig *rig, enum action_kind kind, const struct aggregation *aggregation,
                struct data operands);
/* The list of aggregations ends with NULL. */
void rig_printa(struct rig *rig, const char *format, ...);

/* Puts a header before the body, which then is one whole record. */
void rig_wrap(struct rig *rig, uint32_t clause);
/* Moves the body to the buffer. */
void rig_submit(struct rig *rig);
/* Both of the above. */
void rig_fire(struct rig *rig);
/* Fires a record that prints this text. */
void rig_say(struct rig *rig, const char *text);

/* Room in the active half, or NULL after counting a drop. It follows runtime/layout.h. */
uint8_t *rig_reserve(struct rig *rig, uint32_t cpu, enum buffer_kind kind, size_t size);

/* Store one more value. A histogram is given a bucket and an increment instead. */
void rig_update(struct rig *rig, const struct aggregation *aggregation, struct data keys,
                int64_t value);
void rig_count_in(struct rig *rig, const struct aggregation *aggregation, struct data keys,
                  size_t bucket, int64_t increment);

struct consumer *rig_consumer(struct rig *rig);
/* Each runs a pass, which must succeed, and returns what it printed. */
const char *rig_poll(struct rig *rig);
const char *rig_drain(struct rig *rig);
const char *rig_finish(struct rig *rig);
/* Fires the record being built, and polls. */
const char *rig_show(struct rig *rig);

/* Those since the last call, a line each. */
const char *rig_warnings(struct rig *rig);
const char *rig_read_file(struct rig *rig, const char *path);
