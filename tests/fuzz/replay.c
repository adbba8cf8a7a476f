/* Stands in for libFuzzer: gives a target each file under the directories named, once. */
#include <fts.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "target.h"

static bool replay(const char *path)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents file;
    struct error err;
    if (!file_read(&arena, path, 64 * MIB, &file, &err)) {
        error_print(&err, "replay", stderr);
        return false;
    }
    (void)fprintf(stderr, "%s\n", path);
    /* A copy with no NUL after it, so that ASan sees a read past the end. */
    AUTO_FREE uint8_t *bytes = must_calloc(MAX(file.size, 1), 1);
    memcpy(bytes, file.bytes, file.size);
    LLVMFuzzerTestOneInput(bytes, file.size);
    return true;
}

int main(int argc, char **argv)
{
    FTS *walk = argc > 1 ? fts_open(argv + 1, FTS_LOGICAL, NULL) : NULL;
    if (!walk) {
        (void)fputs("usage: NAME_fuzz PATH...\n", stderr);
        return 2;
    }
    size_t replayed = 0;
    bool ok = true;
    for (const FTSENT *entry; ok && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F) {
            ok = replay(entry->fts_path);
            replayed++;
        }
    }
    fts_close(walk);
    printf("replayed %zu inputs\n", replayed);
    return ok && replayed > 0 ? 0 : 1;
}
