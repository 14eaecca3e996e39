#include "intercept/ze/kernel_log.h"

#include "announce/fault.h"
#include "diagnose/intel_lines.h"
#include "process/io.h"
#include "process/process.h"
#include "writer/work.h"
#include "writer/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_MESSAGE (8 * FL_KIB)
#define MAX_ANONYMOUS 8 /* of the latest lines without a pid */
#define MAX_LOG (4 * FL_MIB)

/* The kernel's clock drifts from ours a little. */
#define CLOCK_SLACK UINT64_C(1000000000)

/* A message is "priority,sequence,microseconds,flags;text", with "\x0a" for a newline in the text.
 */
static void add_message(struct fl_text *log, const char *message)
{
    const char *time = strchr(message, ','), *text = strchr(message, ';');

    time = time ? strchr(time + 1, ',') : NULL;
    if (time && text && time < text) {
        if (strtoull(time + 1, NULL, 10) * 1000 + CLOCK_SLACK < fl_writer_view().header->started)
            return;
        message = text + 1;
    }
    for (const char *at = message; *at; at++) {
        char byte = *at;

        if (at[0] == '\\' && at[1] == 'x' && at[2] && at[3]) {
            byte = (char)strtoul((char[]){at[2], at[3], '\0'}, NULL, 16);
            at += 3;
        }
        fl_text_raw(log, &byte, 1);
    }
}

static void read_log(struct fl_text *log)
{
    int fd = fl_open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
    char *message = fd < 0 ? NULL : malloc(MAX_MESSAGE + 1);

    while (message && log->length < MAX_LOG) {
        ssize_t size = read(fd, message, MAX_MESSAGE);

        /* EPIPE only says that messages were overwritten while we read. */
        if (size == 0 || (size < 0 && errno != EPIPE && errno != EINTR))
            break;
        message[size < 0 ? 0 : size] = '\0';
        add_message(log, message);
    }
    free(message);
    if (fd >= 0)
        close(fd);
}

/* Each try leaves a scene in the record, so lines are tried again only after a change. */
static bool has_changed(const struct fl_text *log)
{
    static uint64_t last FL_PER_PROCESS;
    uint64_t hash = fl_mix(fl_hash_bytes(log->data, log->length), fl_work_submissions());
    bool is_new = hash != last;

    last = hash;
    return is_new;
}

bool fl_kernel_log_fault(struct fl_fault *fault)
{
    struct fl_fault anonymous[MAX_ANONYMOUS];
    struct fl_text log = {0};
    struct fl_fault logged;
    int32_t pid;
    struct fl_quiet quiet;
    size_t count = 0;
    bool found = false;

    fl_quiet_begin(&quiet);
    read_log(&log);
    for (struct fl_span text = {log.data, log.data ? log.data + log.length : NULL};
         fl_intel_fault_find(&text, &fl_intel_kernel_format, &logged, &pid);) {
        if (!pid)
            anonymous[count++ % MAX_ANONYMOUS] = logged;
        if (pid == fl_self.pid) {
            *fault = logged;
            found = true;
        }
    }
    if (count && !has_changed(&log))
        count = 0;
    for (size_t age = 1; !found && age <= fl_min(count, MAX_ANONYMOUS); age++) {
        found = fl_fault_fits_work(anonymous[(count - age) % MAX_ANONYMOUS]);
        if (found)
            *fault = anonymous[(count - age) % MAX_ANONYMOUS];
    }
    fl_text_free(&log);
    fl_quiet_end(&quiet);
    return found;
}
