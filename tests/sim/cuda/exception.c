/* What libcuda does about a fault before any call returns it, and its core dumps' settings. */
#undef _FORTIFY_SOURCE /* the real one prints with plain vfprintf */
#include "sim.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define ASSERTING_THREADS 3

#if CUDA_VERSION < 12010
typedef int CUcoredumpSettings;
#endif
#if CUDA_VERSION < 13000 /* these came one by one during CUDA 12 */
#define CU_COREDUMP_ENABLE_ON_EXCEPTION 1
#define CU_COREDUMP_TRIGGER_HOST 2
#define CU_COREDUMP_LIGHTWEIGHT 3
#define CU_COREDUMP_ENABLE_USER_TRIGGER 4
#define CU_COREDUMP_FILE 5
#define CU_COREDUMP_GENERATION_FLAGS 7
#define CU_COREDUMP_SKIP_ABORT 16
#endif

#define CTX_COREDUMP_ENABLE 0x20

static struct dump_settings global;
static bool on_is_locked, file_is_locked; /* by a variable */

__attribute__((constructor)) static void read_variables(void)
{
    const char *on = getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION"),
               *file = getenv("CUDA_COREDUMP_FILE"),
               *flags = getenv("CUDA_COREDUMP_GENERATION_FLAGS");

    global.on = on ? *on == '1' : file != NULL;
    global.user_trigger = getenv("CUDA_ENABLE_USER_TRIGGERED_COREDUMP");
    global.flags = flags && strstr(flags, "skip_abort") ? CU_COREDUMP_SKIP_ABORT : 0;
    global.trigger_host = true;
    on_is_locked = on;
    file_is_locked = file;
    snprintf(global.file, sizeof global.file, "%s", file ? file : "");
}

static void *setting_at(struct dump_settings *dump, CUcoredumpSettings setting, size_t *size)
{
    *size = sizeof(bool);
    switch (setting) {
    case CU_COREDUMP_ENABLE_ON_EXCEPTION:
        return &dump->on;
    case CU_COREDUMP_ENABLE_USER_TRIGGER:
        return &dump->user_trigger;
    case CU_COREDUMP_FILE:
        *size = sizeof dump->file;
        return dump->file;
    case CU_COREDUMP_GENERATION_FLAGS:
        *size = sizeof dump->flags;
        return settings.version && settings.version < 12050 ? NULL : &dump->flags;
    case CU_COREDUMP_TRIGGER_HOST:
        return &dump->trigger_host;
    case CU_COREDUMP_LIGHTWEIGHT:
        return &dump->lightweight;
    default:
        return NULL;
    }
}

static CUresult get(struct dump_settings *dump, CUcoredumpSettings setting, void *value,
                    const size_t *size)
{
    size_t room;
    const void *kept = setting_at(dump, setting, &room);

    if (!kept || !value || !size || *size != room)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(value, kept, room);
    return CUDA_SUCCESS;
}

static CUresult set(struct dump_settings *dump, CUcoredumpSettings setting, const void *value,
                    const size_t *size)
{
    size_t room;
    void *kept = setting_at(dump, setting, &room);

    if (!kept || !value || !size || (kept == dump->file ? *size >= room : *size != room) ||
        (kept == &dump->on && on_is_locked) || (kept == dump->file && file_is_locked))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(memset(kept, 0, room), value, *size);
    if (kept == &dump->on && !dump->on)
        contexts_lose_dumps(dump == &global ? NULL : context_current());
    return CUDA_SUCCESS;
}

#define SETTING_CALL(symbol, needs, action, dump)                                       \
    CALL(symbol, 12010, needs, (CUcoredumpSettings setting, void *value, size_t *size), \
         (setting, value, size))                                                        \
    {                                                                                   \
        return action(dump, setting, value, size);                                      \
    }

SETTING_CALL(cuCoredumpGetAttributeGlobal, INIT, get, &global)
SETTING_CALL(cuCoredumpSetAttributeGlobal, INIT, set, &global)
SETTING_CALL(cuCoredumpGetAttribute, CONTEXT, get, &context_current()->dump)
SETTING_CALL(cuCoredumpSetAttribute, CONTEXT, set, &context_current()->dump)

bool flags_ask_for_dump(unsigned context_flags)
{
    return context_flags & CTX_COREDUMP_ENABLE;
}

struct dump_settings dump_settings_for(unsigned context_flags)
{
    struct dump_settings dump;

    if (settings.beside_a_tool)
        global.on = false;
    dump = global;
    dump.on |= flags_ask_for_dump(context_flags);
    return dump;
}

__attribute__((format(printf, 1, 2))) static void print(const char *format, ...)
{
    /* Through a pointer, so that the compiler cannot choose another function. */
    int (*volatile function)(FILE *, const char *, va_list) = vfprintf;
    va_list args;

    va_start(args, format);
    function(stderr, format, args);
    va_end(args);
}

void assertion_print(CUcontext context)
{
    for (int thread = 0; context->assertion_line && thread < ASSERTING_THREADS; thread++) {
        print("%s", getenv("SIM_CUDA_ASSERTION_FILE") ?: "/src/lookup.cu");
        print(":%u", context->assertion_line);
        print(": %s", "void ops::lookup(T *, long) [with T = float]");
        print(": block: [%d", 7);
        print(",%d,%d], thread: [%d", 1, 0, 32 + thread);
        print(",%d,%d] Assertion `%s", 0, 2, "index < rows && \"100% wrong: [1]\"");
        print("%s", "` failed.\n");
    }
    if (context->assertion_line)
        fflush(stderr);
    context->assertion_line = 0;
}

static void read_errors(CUcontext context, uint32_t channel)
{
    static struct rm_errors errors;

    for (uint32_t first = 0; first < MULTIPROCESSORS; first += RM_ERRORS_AT_ONCE) {
        uint32_t left = MULTIPROCESSORS - first;

        errors = (struct rm_errors){.channel = channel,
                                    .first = first,
                                    .count = left < RM_ERRORS_AT_ONCE ? left : RM_ERRORS_AT_ONCE};
        context_control(context, !channel, RM_READ_ERRORS, &errors, sizeof errors);
    }
}

static void write_dump(CUcontext context)
{
    context->stuck = !dump_write(context);
    if (context->dump.trigger_host && !(context->dump.flags & CU_COREDUMP_SKIP_ABORT))
        abort();
}

static void *examine(void *argument)
{
    CUcontext context = argument;
    bool dumps = context->dump.on && context->exception != COPY_FAULT;

    sim_kernel_enter_libcuda(true);
    if (context->stage == UNNOTICED && dumps) {
        contexts_attach_dump(context);
        read_errors(context, 0);
        print("%s", "Starting GPU coredump generation\n");
        context->stage = DUMPING;
        context->calls_left = settings.slow_dump;
        if (context->calls_left)
            return NULL;
    }
    if (!settings.late_assertions)
        assertion_print(context);
    if (dumps)
        write_dump(context);
    context->stage = HANDLED;
    if (context->exception == ASSERTION && !dumps)
        return NULL;
    context_control(context, false, RM_READ_ECC_STATUS, NULL, 0);
    if (context->exception == COPY_FAULT)
        return NULL;
    read_errors(context, context->objects);
    context_control(context, false, RM_CLEAR_ERRORS, NULL, 0);
    return NULL;
}

static void *examine_later(void *context)
{
    usleep(settings.late_sign_ms * 1000);
    sim_lock();
    ((CUcontext)context)->calls_left = 0;
    exception_examine(context);
    sim_unlock();
    return NULL;
}

void exception_raise(CUcontext context, bool dumps)
{
    pthread_t thread;

    context->stage = UNNOTICED;
    context->calls_left = dumps && settings.late_sign_ms ? ULONG_MAX : 0;
    if (context->calls_left && pthread_create(&thread, NULL, examine_later, context) == 0)
        pthread_detach(thread);
}

/* The real one has a thread of its own for this, though a call that waits may get there first. */
void exception_examine(CUcontext context)
{
    pthread_t thread;

    if (context->stage == HANDLED || (context->calls_left && --context->calls_left))
        return;
    if (pthread_create(&thread, NULL, examine, context) == 0)
        pthread_join(thread, NULL);
    else
        examine(context);
}

void exception_hang_if_stuck(CUcontext context)
{
    while (context->stage != HANDLED) {
        context->calls_left = 0;
        exception_examine(context);
    }
    while (context->stuck)
        pause();
}
