/* Files that the build copies into the program, so that it needs none at run time. */
#pragma once

#include <stddef.h>

struct embedded_file {
    const char *name;  /* without its directory */
    const char *bytes; /* 8-aligned, with a NUL after the last byte */
    size_t size;
};

/* Each NAME.d of dlib/, sorted by name. Defined in the dlang library. */
extern const struct embedded_file dlib_files[];
extern const size_t dlib_file_count;

/* Each NAME.bpf.c of src/runtime/ as the ELF object NAME.bpf.o. Defined in the codegen library. */
extern const struct embedded_file runtime_objects[];
extern const size_t runtime_object_count;

/* A flame graph's style sheet, then its script. Defined in the consumer library. */
extern const struct embedded_file flame_assets[];
extern const size_t flame_asset_count;

/* One file: what every header of dtrace -h begins with. Defined in the usdt library. */
extern const struct embedded_file usdt_macros[];
extern const size_t usdt_macro_count;

/* The same for src/net/, ending with an entry that has no name. Defined in the net library. */
extern const struct embedded_file net_objects[];

/* One file: the image of src/inject/resident/. Defined in the inject library. */
extern const struct embedded_file resident_images[];

/* The bytes of src/replay/agent/, then of src/replay/script/stage/. In the replay library. */
extern const struct embedded_file agent_images[];

/* One file: src/trace/recorded/recorded.d. Defined in the trace library. */
extern const struct embedded_file recorded_libraries[];
