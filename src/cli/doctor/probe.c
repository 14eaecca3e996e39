#include "cli/doctor/probe.h"

#include "cli/command.h"
#include "record/names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_MICROSECONDS 2000

static int open_in(const char *folder, const char *name, int flags)
{
    char *path = fl_format("%s/%s", folder, name);
    int fd = open(path, O_RDWR | O_CREAT | flags, 0600);

    free(path);
    return fd;
}

static _Noreturn void become_child(enum faultline_platform platform, int gpu, const char *folder,
                                   int output)
{
    /* By its own name, which a debugger or valgrind also knows. */
    char *self = realpath("/proc/self/exe", NULL);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup2(open_in(folder, "facts", 0), FL_PROBE_FACTS);
    fl_setenv("FAULTLINE_DIR", folder);
    fl_setenv("FAULTLINE_ENABLE", "on");
    if (gpu < 0)
        fl_setenv("FAULTLINE_EXACT", "on");
    fl_setenv("FAULTLINE_RANKS", "all");
    fl_setenv("FAULTLINE_LOG", "off");
    unsetenv("FAULTLINE_LOG_FILE");
    if (self)
        execl(self, "faultline", "probe", fl_platform_name(platform),
              gpu < 0 ? NULL : fl_format("%d", gpu), NULL);
    perror("cannot start the probe");
    _exit(FL_PROBE_FAILED);
}

/* Returns false if time ran out. A child that is stuck in the kernel may outlive even SIGKILL, so
 * nothing waits for it after that.
 */
static bool wait_for(pid_t child, unsigned seconds, int *status)
{
    uint64_t deadline = fl_now() + seconds * UINT64_C(1000000000);

    while (waitpid(child, status, WNOHANG) == 0) {
        if (fl_now() > deadline) {
            kill(child, SIGKILL);
            return false;
        }
        usleep(POLL_MICROSECONDS);
    }
    return true;
}

static void read_last_line(struct fl_probe *probe, int output)
{
    FILE *file = fl_need(fdopen(output, "r"));

    rewind(file);
    for (char line[sizeof probe->last_line]; fgets(line, sizeof line, file);)
        if (*line != '\n')
            snprintf(probe->last_line, sizeof probe->last_line, "%.*s", (int)strcspn(line, "\n"),
                     line);
    fclose(file);
}

static void read_facts(struct fl_probe_facts *facts, const char *folder)
{
    int fd = open_in(folder, "facts", O_CLOEXEC);

    if (fd < 0 || read(fd, facts, sizeof *facts) != sizeof *facts)
        *facts = (struct fl_probe_facts){0};
    facts->faultless_name[sizeof facts->faultless_name - 1] = '\0';
    if (fd >= 0)
        close(fd);
}

static FL_PRINTF(2, 3) void fail(struct fl_probe *probe, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(probe->last_line, sizeof probe->last_line, format, args);
    va_end(args);
    probe->outcome = FL_PROBE_FAILED;
}

static void run_child(struct fl_probe *probe, enum faultline_platform platform, int gpu,
                      const char *folder, unsigned seconds)
{
    int output = open_in(folder, "output", O_CLOEXEC), status = 0;
    pid_t child = output < 0 ? -1 : fork();
    bool ended;

    if (child == 0)
        become_child(platform, gpu, folder, output);
    if (child < 0) {
        fail(probe, "cannot start the probe: %s", strerror(errno));
        return;
    }
    ended = wait_for(child, seconds, &status);
    read_last_line(probe, output);
    read_facts(&probe->facts, folder);
    probe->outcome = WEXITSTATUS(status);
    if (!ended)
        fail(probe, "the driver did not answer within %u s", seconds);
    else if (WIFSIGNALED(status))
        fail(probe, "the probe crashed: %s", strsignal(WTERMSIG(status)));
    else if (probe->outcome &&
             (probe->outcome < FL_PROBE_NO_LAYER || probe->outcome > FL_PROBE_FAILED))
        fail(probe, "the probe exited with status %d", WEXITSTATUS(status));
}

/* Opens the probe's record and removes all files. An open record stays readable without its file.
 */
static void empty_folder(struct fl_probe *probe, const char *folder)
{
    DIR *entries = opendir(folder);

    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char *path = fl_format("%s/%s", folder, entry->d_name);
        struct fl_text why = {0};
        struct fl_record record;

        if (!probe->record.header && fl_is_record_name(path) && fl_record_open(&record, path, &why))
            probe->record = record;
        probe->record.path = NULL;
        unlink(path);
        fl_text_free(&why);
        free(path);
    }
    closedir(entries);
}

void fl_probe_run(struct fl_probe *probe, enum faultline_platform platform, int gpu,
                  unsigned seconds)
{
    char *folder = fl_temporary("faultline-doctor", true);

    *probe = (struct fl_probe){0};
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to wait for */
    run_child(probe, platform, gpu, folder, seconds);
    empty_folder(probe, folder);
    rmdir(folder);
    free(folder);
}

void fl_probe_close(struct fl_probe *probe)
{
    if (probe->record.header)
        fl_record_close(&probe->record);
}
