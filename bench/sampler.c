/* See sampler.h. */
#include "base/util.h"

#include "bench.h"
#include "sampler.h"

#include <execinfo.h>
#include <signal.h>
#include <ucontext.h>

static uintptr_t samples[1 << 16];
static size_t sample_count;

static timer_t timers[8];
static size_t timer_count;

static void note_place(int signal FL_UNUSED, siginfo_t *info FL_UNUSED, void *context)
{
    const mcontext_t *registers = &((const ucontext_t *)context)->uc_mcontext;

#ifdef __x86_64__
    samples[FL_ADD(sample_count, 1) % COUNT(samples)] = (uintptr_t)registers->gregs[REG_RIP];
#else
    samples[FL_ADD(sample_count, 1) % COUNT(samples)] = registers->pc;
#endif
}

/* The innermost of the layer's functions that is under way, for time in the driver; or 0. */
static void note_caller(int signal FL_UNUSED, siginfo_t *info FL_UNUSED, void *context FL_UNUSED)
{
    extern char __ehdr_start[] __attribute__((visibility("hidden")));
    extern char __etext[] __attribute__((visibility("hidden")));
    void *frames[24];
    uintptr_t found = 0;

    for (int i = backtrace(frames, COUNT(frames)); i-- > 1;)
        if ((uintptr_t)frames[i] - (uintptr_t)__ehdr_start < (uintptr_t)(__etext - __ehdr_start))
            found = (uintptr_t)frames[i];
    samples[FL_ADD(sample_count, 1) % COUNT(samples)] = found;
}

/* By the wall clock, since timers on CPU time fire only at the kernel's tick. */
void bench_sample_thread(int thread, long period_ns, bool by_caller)
{
    struct sigaction action = {.sa_sigaction = by_caller ? note_caller : note_place,
                               .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    struct itimerspec period = {{0, period_ns}, {0, period_ns}};

    backtrace(&(void *){NULL}, 1); /* its first call loads a library */
    event._sigev_un._tid = thread;
    REQUIRE(timer_count < COUNT(timers) && sigaction(SIGPROF, &action, NULL) == 0);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timers[timer_count]) == 0);
    REQUIRE(timer_settime(timers[timer_count++], 0, &period, NULL) == 0);
}

void bench_stop_sampling(void)
{
    while (timer_count)
        timer_delete(timers[--timer_count]);
}

size_t bench_take_samples(const uintptr_t **addresses)
{
    *addresses = samples;
    return fl_min(__atomic_exchange_n(&sample_count, 0, __ATOMIC_RELAXED), COUNT(samples));
}
