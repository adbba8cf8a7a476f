#include "doctor/doctor.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "doctor/patient.h"
#include "kernel/tracefs.h"

/* The file reads "none [integrity] confidentiality". Many machines do not mount it. */
static const char *describe_lockdown(struct arena *arena)
{
    struct file_contents text;
    struct error ignored;
    const char *mode = file_read(arena, "/sys/kernel/security/lockdown", KIB, &text, &ignored)
                           ? strchr(text.bytes, '[')
                           : NULL;
    return mode ? arena_printf(arena, ", lockdown: %.*s", (int)strcspn(mode + 1, "]"), mode + 1)
                : "";
}

bool doctor_report(FILE *out)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_CLOSE int events_fd = tracefs_open_events();
    struct patient patient = { &arena, kernel_types_open("/sys/kernel/btf"), .events_fd = events_fd,
                               .out = out };
    struct utsname system;
    uname(&system);
    (void)fprintf(out, "Linux %s on %s%s\n\nFeatures\n", system.release, system.machine,
                  describe_lockdown(&arena));
    bool can_trace = report_features(&patient);
    if (patient.can_load) {
        (void)fputs("\nProviders\n", out);
        report_providers(&patient);
    } else {
        (void)fputs("\nRun this as root to try the rest, and to see the providers.\n", out);
    }
    kernel_types_close(patient.types);
    return can_trace;
}
