#include "cli/run/sanitizer.h"

#include "base/options.h"
#include "cli/command.h"
#include "cli/log/scanner.h"
#include "cli/run/child.h"
#include "cli/run/gate.h"
#include "cli/verbs.h"
#include "record/allocators.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMAND "compute-sanitizer"

/* The tool handles each bad access of each thread, long after it has stopped printing them. So the
 * run ends when the log is full of them, or soon after the first.
 */
#define ENOUGH_LOG (256 * FL_KIB)
#define SECONDS_AFTER_A_BUG 5

static char *folder, *log_path;

struct command {
    char **words;
    size_t count;
};

static void add_word(struct command *command, const char *word)
{
    command->words = fl_grow(command->words, command->count, sizeof word);
    command->words[command->count++] = (char *)word;
}

static char *find_command(void)
{
    char *folders = fl_format("%s:%s/bin:/usr/local/cuda/bin", getenv("PATH") ?: "/usr/bin",
                              getenv("CUDA_HOME") ?: "/usr/local/cuda");

    for (char *rest = folders, *place; (place = strsep(&rest, ":"));) {
        char *path = fl_format("%s/" COMMAND, *place ? place : ".");
        struct stat status;

        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0) {
            free(folders);
            return path;
        }
        free(path);
    }
    fl_die("--sanitizer needs " COMMAND ", which is not on PATH, in $CUDA_HOME/bin or in "
           "/usr/local/cuda/bin; it comes with the CUDA toolkit");
}

/* To the tool, a cache's segment is one allocation, which its first tensor has initialized. */
static void turn_off_caches(void)
{
    struct fl_text said = {0};

    for (const struct fl_allocator *known = fl_allocators; known->title; known++) {
        if (known->variable && !getenv(known->variable)) {
            fl_setenv(known->variable, known->value);
            fl_text_add(&said, " %s=%s", known->variable, known->value);
        }
    }
    if (said.length)
        fl_say("--sanitizer set%s", fl_need_text(&said));
    fl_text_free(&said);
}

/* Both the tool and the layer expand percent signs in a path. */
static char *as_pattern(const char *path)
{
    struct fl_text pattern = {0};

    for (; *path; path++) {
        fl_text_raw(&pattern, "%", *path == '%');
        fl_text_raw(&pattern, path, 1);
    }
    return fl_need_text(&pattern);
}

char **fl_sanitizer_prepare(const char *tool, char **program)
{
    /* clang-format off */
    static const char *const settings[] = {
        "--quiet",
        "--require-cuda-init", "no",
        "--check-exit-code", "no",
        "--launch-timeout", "0",     /* importing a framework can take minutes */
        "--report-api-errors", "no", /* frameworks probe with calls that fail */
        "--print-limit", "10000",    /* more than ENOUGH_LOG holds */
        "--target-processes", "all",
        "--strip-paths", "no",
    };
    /* clang-format on */
    struct command command = {0};
    char *path, *pattern;

    if (!strstr("|" FL_SANITIZER_TOOLS "|", pattern = fl_format("|%s|", tool)) || strchr(tool, '|'))
        fl_usage_error("bad value '%.64s' for --sanitizer: it takes " FL_SANITIZER_TOOLS, tool);
    free(pattern);
    path = find_command();
    folder = fl_temporary("faultline-sanitizer", true);
    log_path = fl_format("%s/log", folder);
    pattern = as_pattern(folder);
    fl_setenv(FL_OPTION_PREFIX "DIR", getenv(FL_OPTION_PREFIX "DIR") ?: pattern);
    free(pattern);
    /* The tool takes the GPU's exceptions itself, and knows their addresses better. */
    fl_setenv(FL_OPTION_PREFIX "EXACT", "off");
    fl_setenv(FL_OPTION_PREFIX "FAULT_ADDRESS", "off");
    if (strcmp(tool, "memcheck") == 0 || strcmp(tool, "initcheck") == 0)
        turn_off_caches();

    add_word(&command, path);
    add_word(&command, "--tool");
    add_word(&command, tool);
    add_word(&command, "--log-file");
    add_word(&command, as_pattern(log_path));
    for (size_t i = 0; i < FL_COUNT(settings); i++)
        add_word(&command, settings[i]);
    do
        add_word(&command, *program);
    while (*program++);
    return command.words;
}

/* Reads on in the log, up to ENOUGH_LOG. Returns whether there was more. */
static bool read_log(struct fl_text *log)
{
    int fd = open(log_path, O_RDONLY | O_CLOEXEC);
    size_t before = log->length;
    char bytes[16 * FL_KIB];

    for (ssize_t size; fd >= 0 && log->length < ENOUGH_LOG &&
                       (size = pread(fd, bytes, sizeof bytes, (off_t)log->length)) > 0;) {
        fl_text_raw(log, bytes, (size_t)size);
        fl_need_text(log);
    }
    if (fd >= 0)
        close(fd);
    return log->length > before;
}

static bool has_bug(const struct fl_text *log)
{
    struct fl_events events = {0};
    struct fl_scanner *scanner = fl_scanner_new(&events);
    bool found;

    fl_scanner_feed(scanner, log->data, log->length);
    fl_scanner_finish(scanner);
    found = events.count;
    fl_events_free(&events);
    return found;
}

/* The last report of a tool that was stopped may lack its stack, and would pass for another bug. */
static void drop_unfinished_report(const struct fl_text *log)
{
    const char *end = NULL;

    /* Each ends in a line with only the prefix. */
    for (const char *at = log->data; (at = strstr(at, "\n="));) {
        at += 1 + strspn(at + 1, "= ");
        end = *at == '\n' ? at + 1 : end;
    }
    if (end && truncate(log_path, end - log->data) != 0)
        fl_say("cannot shorten %s: %s", log_path, strerror(errno));
}

/* It is given this run's records alone, since other runs get the same addresses. */
static void explain(void)
{
    struct command command = {0};
    const char *record;

    add_word(&command, "explain");
    if (strcasecmp(getenv(FL_OPTION_PREFIX "LOG_FORMAT") ?: "", "json") == 0)
        add_word(&command, "--json");
    add_word(&command, log_path);
    add_word(&command, folder);
    for (size_t position = 0; (record = fl_gate_next_record(&position));)
        add_word(&command, record);
    add_word(&command, NULL);
    optind = 0;
    fl_explain_main((int)command.count - 1, command.words);
    fl_flush();
    fl_say(COMMAND "'s own output is in %s", log_path);
    free(command.words);
}

static void quote(struct fl_text *log)
{
    char *rest = log->data;

    for (int lines = 0; lines < 10 && rest && *rest; lines++)
        fl_say(COMMAND " said: %s", strsep(&rest, "\n"));
    if (rest && *rest)
        fl_say("the rest is in %s", log_path);
}

static int remove_entry(const char *path, const struct stat *status FL_UNUSED, int type FL_UNUSED,
                        struct FTW *place FL_UNUSED)
{
    return remove(path);
}

int fl_sanitizer_watch(int error_status)
{
    struct fl_text log = {0};
    uint64_t deadline = 0;
    bool ended;
    int status;

    do {
        ended = fl_child_wait(&status, 100);
        if (read_log(&log) && !deadline && has_bug(&log))
            deadline = fl_now() + SECONDS_AFTER_A_BUG * UINT64_C(1000000000);
    } while (!ended && !(deadline && (log.length >= ENOUGH_LOG || fl_now() > deadline)));

    if (!ended) {
        fl_child_kill_all();
        read_log(&log);
        drop_unfinished_report(&log);
        fl_say("stopped the program early, since " COMMAND " has found a bug");
    }
    if (deadline) {
        explain();
        if (!ended || !status)
            status = W_EXITCODE(error_status ?: EXIT_FAILURE, 0);
    } else if (log.length) {
        /* It can exit with 0 although it could not run the program, or check it. */
        if (!status && strcasestr(log.data, "error"))
            status = W_EXITCODE(FL_EXIT_TROUBLE, 0);
        quote(&log);
    } else if (!status && fl_gate_is_clean()) {
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
    fl_text_free(&log);
    return status;
}
