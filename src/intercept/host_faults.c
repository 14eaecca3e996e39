#include "intercept/host_faults.h"

#include "intercept/hook.h"
#include "process/lock.h"
#include "stack/python.h"
#include "track/traps.h"
#include "writer/stacks.h"
#include "writer/writer.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_SIZE (512 * FL_KIB)
#define MAX_WAIT UINT64_C(100000000) /* nanoseconds, for another thread to meet the trap */

void fl_call_on_stack(const void *argument, void (*function)(const void *), void *top);

void fl_host_touches(const struct fl_host_access *access)
{
    struct fl_site site;
    bool was_inside;

    if (fl_lock_depth) {
        fl_traps_abandon();
        return;
    }
    was_inside = fl_thread_enter();
    if (access->caller && !was_inside)
        site = (struct fl_site){fl_now(), fl_writer_string(access->function),
                                fl_stack_capture(access->caller)};
    fl_traps_touch(access->address, access->size, access->writes,
                   access->caller && !was_inside ? &site : NULL);
    fl_thread_leave(was_inside);
}

FL_UNSANITIZED void fl_host_lift(uint64_t address, uint64_t size)
{
    if (fl_traps_cover(address, size))
        fl_host_touches(&(struct fl_host_access){address, size, .writes = true});
}

/* A framework shares a large loop among its threads, and only the one that called it has the user's
 * line. So the others let that one meet the trap.
 */
static void meet_trap(const void *data)
{
    const struct fl_host_access *access = data;

    if (!fl_lock_depth && fl_python_interpreter() && !fl_python_hash())
        for (uint64_t began = fl_now();
             fl_traps_cover(access->address, 1) && fl_now() - began < MAX_WAIT;)
            usleep(100);
    fl_host_touches(access);
}

/* The program's stack for signals may be too small for a stack to be captured on. */
static void leave_signal_stack(uint64_t address, const ucontext_t *context)
{
#ifdef __x86_64__
    uintptr_t instruction = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#else
    uintptr_t instruction = context->uc_mcontext.pc;
#endif
    struct fl_host_access access = {address, 1, true, .caller = (const void *)(instruction + 1)};
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    sigset_t all;

    /* Another handler would start at the top of that stack again. The return restores the mask. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    if (stack == MAP_FAILED) {
        fl_traps_abandon();
        return;
    }
    fl_call_on_stack(&access, meet_trap, stack + STACK_SIZE);
    munmap(stack, STACK_SIZE);
}

static bool was_trap(const siginfo_t *info, const ucontext_t *context)
{
    static FL_PER_THREAD uint64_t lifted;
    uint64_t before = lifted;
    int error = errno;

    if (!info || info->si_code != SEGV_ACCERR)
        return false;
    if (fl_traps_cover((uintptr_t)info->si_addr, 1))
        leave_signal_stack((uintptr_t)info->si_addr, context);
    errno = error;
    /* Another thread may have lifted the trap meanwhile. If not, the fault will come again. */
    lifted = fl_traps_lifted();
    return lifted != before;
}

static void pass_on(const struct sigaction *action, siginfo_t *info, void *context)
{
    bool sent = !info || info->si_code <= 0;
    bool handled = action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;

    if (action->sa_handler == SIG_IGN && sent)
        return;
    if (!handled || (action->sa_flags & SA_RESETHAND))
        signal(SIGSEGV, SIG_DFL);
    if (handled && (action->sa_flags & SA_SIGINFO))
        action->sa_sigaction(SIGSEGV, info, context);
    else if (handled)
        action->sa_handler(SIGSEGV);
    else if (sent)
        raise(SIGSEGV);
}

/* A program's handler may pass signals on to the one that it found, which may be the layer's. So
 * each has its own in front of it, and no chain leads in a circle.
 */
#define FRONTS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define NAME(number) front_##number,
#define DEFINE(number)                                                               \
    static void front_##number(int signal FL_UNUSED, siginfo_t *info, void *context) \
    {                                                                                \
        if (!was_trap(info, context))                                                \
            pass_on(&behind[number], info, context);                                 \
    }

static struct sigaction behind[8];
static size_t behind_count;

FRONTS(DEFINE)

static void (*const fronts[FL_COUNT(behind)])(int, siginfo_t *, void *) = {FRONTS(NAME)};

void fl_host_faults_hide(struct sigaction *action)
{
    for (size_t i = 0; i < FL_COUNT(fronts); i++)
        if (action->sa_sigaction == fronts[i])
            *action = behind[i];
}

bool fl_host_faults_catch(void)
{
    size_t count = fl_min(FL_ACQUIRE(behind_count), FL_COUNT(behind)), at = 0;
    struct sigaction action;

    if (sigaction(SIGSEGV, NULL, &action) != 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if (action.sa_sigaction == fronts[i])
            return true;
    while (at < count &&
           (behind[at].sa_handler != action.sa_handler || behind[at].sa_flags != action.sa_flags))
        at++;
    if (at == count && (at = FL_ADD(behind_count, 1)) >= FL_COUNT(behind))
        return false;
    behind[at] = action;
    action.sa_sigaction = fronts[at];
    action.sa_flags = (int)((unsigned)(action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    return sigaction(SIGSEGV, &action, NULL) == 0;
}
