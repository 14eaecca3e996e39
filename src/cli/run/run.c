/* faultline run: turns flags into the layer's variables, and becomes the program. */
#include "base/options.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/preload.h"
#include "cli/run/child.h"
#include "cli/run/gate.h"
#include "cli/run/sanitizer.h"
#include "cli/suppressions.h"
#include "cli/verbs.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* What getopt returns for a row of the option table is one of these plus its index. */
enum {
    FLAG_ERROR_EXITCODE = 'e', /* these two are not in the table */
    FLAG_SANITIZER = 's',
    FLAG_SET = 0x100,
    FLAG_CLEAR = 0x200,
};

/* "log-file" for LOG_FILE. */
static struct fl_words flag_name(const char *prefix, const struct fl_option *option)
{
    struct fl_words name;

    snprintf(name.s, sizeof name.s, "%s%s", prefix, option->name);
    for (char *c = name.s; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower(*c));
    return name;
}

static void option_help(const struct fl_option *option)
{
    static const char *const values[] = {
        [FL_OPTION_SWITCH] = "",   [FL_OPTION_NUMBER] = "N",  [FL_OPTION_ALIGNMENT] = "N",
        [FL_OPTION_SIZE] = "SIZE", [FL_OPTION_PATH] = "PATH", [FL_OPTION_RANKS] = "LIST"};

    if (option->type == FL_OPTION_SWITCH)
        printf("  --%s, --%s", flag_name("", option).s, flag_name("no-", option).s);
    else
        printf("  --%s=%s", flag_name("", option).s,
               option->choices ? option->choices : values[option->type]);
    if (*option->fallback)
        printf("  (default: %s)", option->fallback);
    printf("\n      %s\n", option->help);
}

static int help(void)
{
    puts("Usage: faultline run [OPTION...] [--] PROGRAM [ARG...]\n"
         "\n"
         "Runs PROGRAM with the layer preloaded. A GPU page fault is then reported on\n"
         "stderr, and leaves a record for 'faultline explain'. With a launcher, put the\n"
         "launcher first: mpirun -n 8 faultline run --dir records -- ./app\n"
         "\n"
         "  --error-exitcode=N\n"
         "      exit with N if the program ends with 0, but it or a descendant had a fault\n"
         "      or a finding\n"
         "  --sanitizer=" FL_SANITIZER_TOOLS "\n"
         "      run under that tool of compute-sanitizer, stop soon after its first bug, and\n"
         "      add the tensor and your lines to each\n"
         "\n"
         "Each other option sets a variable, such as FAULTLINE_LOG_FILE for --log-file:");
    for (size_t i = 0; i < fl_option_count; i++)
        option_help(&fl_option_table[i]);
    puts("\n"
         "A SIZE is like 512K or 8M, and a LIST like 0,8-15. In a PATH, %h is the host,\n"
         "%j the job, %p the pid and %r the rank. Without --dir, records go to\n"
         "$TMPDIR/faultline-UID, and a process that ends well removes its own.\n"
         "\n"
         "The exit status is the program's; 127 if it was not found, 126 if it could not\n"
         "be run, and 2 for bad usage.");
    return 0;
}

/* Lists up to two flags for each option, then three others and the end. `names` keeps their names.
 */
static void list_flags(struct option *flags, struct fl_words *names)
{
    for (int i = 0; i < (int)fl_option_count; i++) {
        const struct fl_option *option = &fl_option_table[i];
        bool is_switch = option->type == FL_OPTION_SWITCH;

        *names = flag_name("", option);
        *flags++ = (struct option){names++->s, is_switch ? optional_argument : required_argument,
                                   NULL, FLAG_SET + i};
        *names = flag_name("no-", option);
        if (is_switch)
            *flags++ = (struct option){names++->s, no_argument, NULL, FLAG_CLEAR + i};
    }
    *flags++ = (struct option){"error-exitcode", required_argument, NULL, FLAG_ERROR_EXITCODE};
    *flags++ = (struct option){"sanitizer", required_argument, NULL, FLAG_SANITIZER};
    *flags++ = (struct option){"help", no_argument, NULL, 'h'};
    *flags = (struct option){0};
}

static void check_value(struct fl_options *options, const struct fl_option *option,
                        const char *value)
{
    struct fl_text valid = {0};

    if (strcmp(value, "--") != 0 && fl_option_set(options, option, value))
        return;
    fl_option_describe(&valid, option);
    fl_usage_error("bad value '%.64s' for --%s: it takes %s", value, flag_name("", option).s,
                   fl_need_text(&valid));
}

static void set_variable(const struct fl_option *option, const char *value)
{
    struct fl_options options;
    char *name = fl_format(FL_OPTION_PREFIX "%s", option->name);

    check_value(&options, option, value);
    fl_setenv(name, value);
    free(name);
}

/* The program and its children may change folder before they first use a path. */
static void anchor_path(const struct fl_option *option)
{
    char *name = fl_format(FL_OPTION_PREFIX "%s", option->name);
    struct fl_options options;
    const char *path = (const char *)&options + option->offset;
    struct fl_text anchored = {0};

    if (fl_option_set(&options, option, getenv(name) ?: "") && *path &&
        strcmp(path, FL_STDOUT) != 0) {
        fl_path_anchor(&anchored, path);
        if (*fl_need_text(&anchored) != '/')
            fl_die("cannot find the current folder, which %s is in", path);
        set_variable(option, anchored.data);
    }
    fl_text_free(&anchored);
    free(name);
}

/* A `faultline run` inside another, as under a test runner, is part of the outer run. */
static void mark_run(void)
{
    char *now = fl_format("%" PRIu64, fl_clock(CLOCK_REALTIME));

    if (!getenv(FL_RUN_VARIABLE))
        fl_setenv(FL_RUN_VARIABLE, now);
    free(now);
}

/* Opens the file that execvp() will choose, or returns -1. */
static int open_program(const char *name)
{
    const char *search = getenv("PATH");
    int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK, fd = -1;
    char *folders;

    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? open(name, flags) : -1;
    folders = fl_format("%s", search ? search : "/bin:/usr/bin");
    for (char *rest = folders, *folder; fd < 0 && (folder = strsep(&rest, ":"));) {
        char *path = fl_format("%s/%s", *folder ? folder : ".", name);

        fd = open_program(path);
        free(path);
    }
    free(folders);
    return fd;
}

static bool is_static(int fd)
{
    Elf64_Ehdr file;
    Elf64_Phdr segment;

    if (pread(fd, &file, sizeof file, 0) != sizeof file ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    for (size_t i = 0; i < file.e_phnum; i++) {
        off_t at = (off_t)(file.e_phoff + i * sizeof segment);

        if (pread(fd, &segment, sizeof segment, at) != sizeof segment ||
            segment.p_type == PT_INTERP)
            return false;
    }
    return true;
}

static bool changes_identity(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
            ((status.st_mode & S_ISGID) && status.st_gid != getgid()));
}

static void warn_if_out_of_reach(const char *name)
{
    /* The loader has no interpreter either, but it does preload. */
    bool is_loader = strncmp(basename(name), "ld-", 3) == 0 || strcmp(basename(name), "ld.so") == 0;
    int fd = open_program(name);

    if (fd < 0)
        return;
    if (!is_loader && is_static(fd))
        fl_say("warning: %s is statically linked, so the layer cannot be loaded into it", name);
    else if (changes_identity(fd))
        fl_say("warning: %s is set-user-ID or set-group-ID, so the layer will not be loaded", name);
    close(fd);
}

/* This goes into a job's log, so it leaves out what looks like an argument or a variable's value.
 */
static void say_why_not(const char *name, int error)
{
    int length = error == ENOENT ? (int)strcspn(name, "= \t\n") : (int)strlen(name);

    if (name[length] == '=')
        fl_say("cannot run %.*s=...: set a variable before 'faultline run', not after it", length,
               name);
    else if (name[length])
        fl_say("cannot run '%.*s ...': no program has that name; if it is a whole command, leave "
               "out the quotes around it",
               length, name);
    else
        fl_say("cannot run %s: %s", name,
               error == ENOENT && !strchr(name, '/') ? "command not found" : strerror(error));
}

static int exec_program(char **command)
{
    struct fl_text why = {0};
    char *layer = fl_layer_find(&why);
    int error;

    if (!layer || !fl_layer_preload(layer, &why))
        fl_die("%s", fl_need_text(&why));
    free(layer);
    warn_if_out_of_reach(command[0]);
    execvp(command[0], command);
    error = errno;
    say_why_not(command[0], error);
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int supervise(char **command, int error_status, const char *sanitizer)
{
    pid_t child;
    int status;

    if (sanitizer)
        command = fl_sanitizer_prepare(sanitizer, command);
    fl_gate_open(error_status);
    child = fl_child_fork();
    if (!child)
        return exec_program(command);
    if (sanitizer)
        status = fl_sanitizer_watch(error_status);
    else
        fl_child_wait(&status, -1);
    fl_child_imitate(fl_gate_close(child, status));
}

static int status_in(const char *value)
{
    static const struct fl_option row = {"ERROR_EXITCODE", FL_OPTION_NUMBER, .fallback = "",
                                         .max = 255};
    struct fl_options scratch;
    uint64_t status;

    check_value(&scratch, &row, value);
    memcpy(&status, &scratch, sizeof status);
    return (int)status;
}

/* The layer could only complain, once in each process, and go on. */
static void check_suppressions(void)
{
    struct fl_suppressions suppressions = {0};

    fl_suppressions_load(&suppressions, NULL);
    fl_suppressions_free(&suppressions);
}

/* In "--guard on prog" the value would be run, since a switch takes one only after "=". "true" and
 * "yes" are programs too, and count as such if they are the last word.
 */
static bool is_loose_value(const struct fl_option *option, char **words)
{
    struct fl_options options;
    int program;

    if (!words[0] || !*words[0] || !fl_option_set(&options, option, words[0]))
        return false;
    program = words[1] ? -1 : open_program(words[0]);
    if (program >= 0)
        close(program);
    return program < 0;
}

static void refuse_loose_value(const struct fl_option *option, char **words)
{
    struct fl_words name = flag_name("", option);

    if (is_loose_value(option, words))
        fl_usage_error("--%s takes its value after '=': write --%s=%s, or just --%s or --no-%s",
                       name.s, name.s, words[0], name.s, name.s);
}

static bool is_deep(void)
{
    struct fl_options options;

    fl_options_load(&options, environ);
    return options.deep;
}

int fl_run_main(int argc, char **argv)
{
    struct option flags[2 * fl_option_count + 4];
    struct fl_words names[2 * fl_option_count];
    const char *sanitizer = NULL;
    int error_status = 0;

    list_flags(flags, names);
    for (int flag; (flag = fl_next_flag(argc, argv, "+:h", flags)) != -1;) {
        bool clears = flag >= FLAG_CLEAR;
        const struct fl_option *option;

        if (flag == FLAG_ERROR_EXITCODE) {
            error_status = status_in(optarg ?: "");
            continue;
        }
        if (flag == FLAG_SANITIZER) {
            sanitizer = optarg;
            continue;
        }
        if (flag < FLAG_SET)
            return help();
        option = &fl_option_table[flag - (clears ? FLAG_CLEAR : FLAG_SET)];
        if (!optarg)
            refuse_loose_value(option, argv + optind);
        set_variable(option, clears ? "off" : optarg ?: "on");
    }
    if (optind == argc)
        fl_usage_error("no program to run");
    if (sanitizer && is_deep())
        fl_usage_error("--deep and --sanitizer would both take the GPU's exceptions: choose one");
    for (size_t i = 0; i < fl_option_count; i++)
        if (fl_option_table[i].type == FL_OPTION_PATH)
            anchor_path(&fl_option_table[i]);
    check_suppressions();
    mark_run();
    if (error_status || sanitizer)
        return supervise(argv + optind, error_status, sanitizer);
    return exec_program(argv + optind);
}
