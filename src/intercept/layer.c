#include "intercept/layer.h"

#include "announce/announce.h"
#include "announce/call.h"
#include "announce/gate.h"
#include "base/json.h"
#include "process/image.h"
#include "process/io.h"
#include "process/log.h"
#include "writer/settings.h"
#include "writer/stacks.h"
#include "writer/writer.h"

#include <sys/prctl.h>
#include <unistd.h>

static void log_start(void)
{
    struct fl_entry entry = fl_log_begin(FL_LOG_INFO, "start");
    const char *path = fl_writer_view().path;

    if (entry.json) {
        fl_json_string(&entry.text, "version", PACKAGE_VERSION);
        fl_json_string(&entry.text, "record", path);
    } else {
        fl_text_add(&entry.text, "version " PACKAGE_VERSION " started; record: %s\n",
                    path ? path : "in memory");
    }
    fl_log_end(&entry);
}

/* The mirror is an orphan, so such a process would find it among its own children. */
static bool adopts_orphans(void)
{
    int is_subreaper = 0;

    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper);
}

/* It is for readers on other hosts, since those on this one find the local file by themselves. */
static void start_mirror(void)
{
    char *argv[] = {NULL, "mirror", (char *)fl_writer_local_path(), (char *)fl_writer_view().path,
                    NULL};
    struct fl_text nothing = {0};

    if (!fl_writer_local_path())
        return;
    fl_writer_save();
    if (*fl_options()->dir || !adopts_orphans())
        fl_announce_ask(argv, &nothing, &nothing);
    fl_text_free(&nothing);
}

bool fl_layer_start(void)
{
    struct fl_quiet quiet;
    bool started;

    fl_quiet_begin(&quiet);
    fl_images_guard_fork();
    fl_log_start();
    started = fl_writer_start();
    if (started) {
        fl_stacks_forget();
        fl_settings_record();
        fl_announce_start();
        fl_findings_start();
        fl_gate_start();
        start_mirror();
    }
    if (!started)
        fl_log(FL_LOG_WARN, "out of memory at the start; calls will only be forwarded");
    else if (fl_log_wants(FL_LOG_INFO))
        log_start();
    fl_quiet_end(&quiet);
    return started;
}

/* A shared AddressSanitizer refuses to start unless it comes first, which a preload prevents. */
FL_EXPORT const char *__asan_default_options(void);

FL_UNSANITIZED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
