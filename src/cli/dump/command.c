/* faultline dump [NAME PID SINCE]: reads the core dump that a process's driver has written, for the
 * layer, which links no libelf. NAME is the driver's setting, and SINCE is when the process
 * started, in seconds. Without them the dump is on stdin. The answer is a struct fl_dump_answer.
 */
#include "cli/command.h"
#include "cli/dump/dump.h"
#include "cli/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_NAME "core_%t_%h_%p.nvcudmp"

/* In a name, the driver replaces %p by the pid, %h by the host and %t by the time. */
static void add_pattern(struct fl_text *pattern, const char *name, const char *pid)
{
    for (; *name; name++) {
        if (name[0] == '%' && name[1] && strchr("pht", name[1])) {
            const char *part = *++name == 'p' ? pid : "*";

            fl_text_raw(pattern, part, strlen(part));
            continue;
        }
        if (strchr("*?[\\", *name))
            fl_text_raw(pattern, "\\", 1);
        fl_text_raw(pattern, name, 1);
    }
}

/* Opens the latest regular file that fits. A pipe is left to its own reader. */
static int open_latest(const char *pattern, time_t since)
{
    const char *latest = NULL;
    glob_t found = {0};
    int fd = -1;

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;

        if (stat(found.gl_pathv[i], &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_mtime >= since) {
            latest = found.gl_pathv[i];
            since = status.st_mtime;
        }
    }
    errno = ENOENT;
    if (latest)
        fd = open(latest, O_RDONLY | O_CLOEXEC);
    globfree(&found);
    return fd;
}

int fl_dump_main(int argc, char **argv)
{
    struct fl_text pattern = {0}, answer = {0};
    int fd = STDIN_FILENO;

    if (argc == 4) {
        add_pattern(&pattern, *argv[1] ? argv[1] : DEFAULT_NAME, argv[2]);
        /* A file's time comes from a coarser clock. */
        fd = open_latest(fl_need_text(&pattern), strtoll(argv[3], NULL, 10) - 1);
    } else if (argc != 1) {
        fl_die("dump is for the layer's own use, and takes a name, a pid and a time");
    }
    if (fd < 0) {
        fl_dump_fail(errno == ENOENT ? "no file was written" : strerror(errno), &answer);
    } else {
        Elf *dump;

        elf_version(EV_CURRENT);
        dump = elf_begin(fd, ELF_C_READ, NULL);
        fl_dump_read(dump, &answer);
        elf_end(dump);
        close(fd);
    }
    fwrite(fl_need_text(&answer), 1, answer.length, stdout);
    fl_text_free(&pattern);
    fl_text_free(&answer);
    return 0;
}
