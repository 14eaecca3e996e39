#include "cli/run/child.h"

#include "cli/command.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t child;

/* A signal does not tell whether it went to the whole process group, in which case the child has it
 * already. A second Ctrl-C or SIGTERM would cut its cleanup short. So an idle member of the group
 * is asked whether it got the signal too.
 */
static struct {
    pid_t pid;
    int socket;
} bystander;

static bool take_pending(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    return sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
}

static pid_t fork_or_die(void)
{
    pid_t parent = getpid(), pid = fork();

    if (pid < 0)
        fl_die("cannot start a process: %s", strerror(errno));
    /* SIGKILL cannot be passed on. */
    if (!pid && (prctl(PR_SET_PDEATHSIG, SIGKILL), getppid() != parent))
        raise(SIGKILL);
    return pid;
}

static void start_bystander(void)
{
    unsigned char number;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        fl_die("cannot make a socket: %s", strerror(errno));
    bystander.socket = ends[0];
    bystander.pid = fork_or_die();
    close(ends[bystander.pid != 0]);
    if (bystander.pid)
        return;
    prctl(PR_SET_NAME, "bystander"); /* or killall would signal it too */
    while (read(ends[1], &number, 1) == 1 && write(ends[1], &(bool){take_pending(number)}, 1) == 1)
        ;
    _exit(0);
}

static bool went_to_group(int number)
{
    bool answer;

    return send(bystander.socket, &(unsigned char){(unsigned char)number}, 1, MSG_NOSIGNAL) == 1 &&
           read(bystander.socket, &answer, 1) == 1 && answer;
}

pid_t fl_child_fork(void)
{
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    child = fork_or_die();
    if (!child) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        return 0;
    }
    /* The other end of a pipe must notice when the program closes its own. */
    close(STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    start_bystander();
    return child;
}

static void raise_with_default_action(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

static void pass_on(const siginfo_t *info)
{
    int number = info->si_signo;

    if (number == SIGCONT) {
        /* The bystander may be stopped too, and could not answer. */
        kill(bystander.pid, SIGCONT);
        kill(child, SIGCONT);
    } else if (number != SIGCHLD && info->si_pid != getpid() && !went_to_group(number)) {
        kill(child, number);
    }
}

bool fl_child_wait(int *status, int milliseconds)
{
    struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    siginfo_t info;
    sigset_t all;

    sigfillset(&all);
    do {
        if (sigtimedwait(&all, &info, milliseconds < 0 ? NULL : &limit) > 0)
            pass_on(&info);
        if (waitpid(child, status, WNOHANG | WUNTRACED) != child)
            continue;
        if (!WIFSTOPPED(*status)) {
            kill(bystander.pid, SIGKILL);
            waitpid(bystander.pid, NULL, 0);
            return true;
        }
        /* A shell must see its job stop. But whoever sent SIGSTOP would continue only the child. */
        if (WSTOPSIG(*status) != SIGSTOP)
            raise_with_default_action(WSTOPSIG(*status));
    } while (milliseconds < 0);
    return false;
}

/* They share our process group with whoever started us, so they are found one by one. */
static void kill_children(void)
{
    glob_t found = {0};

    glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "re");
        char line[256], *name_end;

        if (!file)
            continue;
        /* PID (NAME) STATE PARENT */
        if (fgets(line, sizeof line, file) && (name_end = strrchr(line, ')')) &&
            strlen(name_end) > 4 && strtol(name_end + 4, NULL, 10) == getpid())
            kill((pid_t)strtol(line, NULL, 10), SIGKILL);
        fclose(file);
    }
    globfree(&found);
}

void fl_child_kill_all(void)
{
    /* Each generation then becomes our children in turn. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    do
        kill_children();
    while (wait(NULL) > 0);
}

void fl_child_imitate(int status)
{
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); /* a core of ours would replace the program's */
        raise_with_default_action(WTERMSIG(status));
    }
    exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
