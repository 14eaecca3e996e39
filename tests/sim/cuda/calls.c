/* The table of entry points: what every call has in common, and looking them up by name. */
#include "sim.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#define DRIVER_VERSION 13000
#define QUEUE_DEPTH 1024

extern struct call *__start_calls[] __attribute__((visibility("hidden")));
extern struct call *__stop_calls[] __attribute__((visibility("hidden")));

struct settings settings;
__thread bool in_per_thread_call;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void sim_lock(void)
{
    pthread_mutex_lock(&lock);
    sim_kernel_enter_libcuda(true);
}

void sim_unlock(void)
{
    sim_kernel_enter_libcuda(false);
    pthread_mutex_unlock(&lock);
}

void __lsan_ignore_object(const void *object) __attribute__((weak, visibility("default")));

void *sim_new(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        abort();
    if (__lsan_ignore_object) /* a program need not destroy its modules and streams */
        __lsan_ignore_object(memory);
    return memory;
}

static bool needs(const struct call *call, enum needs need)
{
    return (call->needs & need) == need;
}

CUresult call_enter(struct call *call)
{
    sim_lock();
    call->count++;
    in_per_thread_call = call->per_thread;
    if (call->failures) {
        call->failures--;
        return call->failure;
    }

    CUcontext context = context_current();
    if (needs(call, INIT) && !settings.initialized)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (needs(call, CONTEXT) && !context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (needs(call, CONTEXT) && !context->alive)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (needs(call, HEALTHY) && context_error(context))
        return context_error(context);
    if (needs(call, VIRTUAL_MEMORY) && settings.no_virtual_memory)
        return CUDA_ERROR_NOT_SUPPORTED;
    return needs(call, NO_CAPTURE) ? captures_forbid_call() : CUDA_SUCCESS;
}

CUresult call_leave(CUresult result)
{
    contexts_examine();
    context_returned(result);
    sim_unlock();
    return result;
}

static bool is_variant(const struct call *call, const char *name)
{
    size_t length = name ? strlen(name) : 0;

    return !name || (strncmp(call->symbol, name, length) == 0 &&
                     (call->symbol[length] == '\0' || call->symbol[length] == '_'));
}

/* A misspelt name would make a test pass for no reason. */
static void require_known(const char *name)
{
    for (struct call **row = __start_calls; row < __stop_calls; row++)
        if (is_variant(*row, name))
            return;
    fprintf(stderr, "simulated libcuda: no function is named %s\n", name);
    abort();
}

unsigned long sim_cuda_calls(const char *name)
{
    unsigned long count = 0;

    require_known(name);
    sim_lock();
    for (struct call **row = __start_calls; row < __stop_calls; row++)
        if (is_variant(*row, name))
            count += (*row)->count;
    sim_unlock();
    return count;
}

void sim_cuda_fail(const char *name, int code, unsigned long count)
{
    require_known(name);
    sim_lock();
    for (struct call **row = __start_calls; row < __stop_calls; row++) {
        if (is_variant(*row, name)) {
            (*row)->failure = code;
            (*row)->failures = count;
        }
    }
    sim_unlock();
}

static void plan_failure(const char *plan)
{
    char name[64], code[16], count[24];
    int fields = sscanf(plan, "%63[^:]:%15[0-9]:%23[0-9]", name, code, count);

    if (fields < 2) {
        fprintf(stderr, "simulated libcuda: SIM_CUDA_FAIL=%s is not NAME:CODE[:COUNT]\n", plan);
        abort();
    }
    sim_cuda_fail(name, (int)strtol(code, NULL, 10),
                  fields == 3 ? strtoul(count, NULL, 10) : ULONG_MAX);
}

void sim_cuda_on_query(void (*callback)(void))
{
    sim_kernel_on_query(callback);
}

void sim_cuda_neighbour_faults(int code)
{
    sim_lock();
    contexts_fail((CUresult)code);
    sim_unlock();
}

void sim_cuda_let_run(void)
{
    sim_lock();
    contexts_drain();
    contexts_examine();
    sim_unlock();
}

static unsigned long number_from(const char *variable)
{
    const char *text = getenv(variable);

    return text ? strtoul(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void load(void)
{
    const char *plan = getenv("SIM_CUDA_FAIL");

    settings.no_virtual_memory = number_from("SIM_CUDA_NO_VIRTUAL_MEMORY");
    settings.map_delay_us = number_from("SIM_CUDA_MAP_DELAY_US");
    settings.launch_blocking = number_from("CUDA_LAUNCH_BLOCKING");
    settings.queue_depth = number_from("SIM_CUDA_QUEUE_DEPTH") ?: QUEUE_DEPTH;
    settings.version = number_from("SIM_CUDA_VERSION");
    settings.other_layout = number_from("SIM_CUDA_OTHER_LAYOUT");
    settings.old_allocations = number_from("SIM_CUDA_OLD_ALLOCATIONS");
    settings.beside_a_tool = number_from("SIM_CUDA_BESIDE_A_TOOL");
    settings.late_assertions = number_from("SIM_CUDA_LATE_ASSERTIONS");
    settings.warp_ends = number_from("SIM_CUDA_WARP_ENDS");
    settings.dump_limit = number_from("SIM_CUDA_DUMP_LIMIT");
    settings.dump_padding = number_from("SIM_CUDA_DUMP_PADDING");
    settings.slow_dump = number_from("SIM_CUDA_SLOW_DUMP");
    settings.late_sign_ms = number_from("SIM_CUDA_LATE_SIGN_MS");
    settings.mps = number_from("SIM_CUDA_MPS");
    settings.shared_errors = number_from("SIM_CUDA_SHARED_ERRORS");
    if (plan)
        plan_failure(plan);
    sim_kernel_attach();
    pthread_atfork(sim_lock, sim_unlock, sim_unlock);
}

CALL(cuInit, 2000, NOTHING, (unsigned flags), (flags))
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    settings.initialized = true;
    return CUDA_SUCCESS;
}

CALL(cuDriverGetVersion, 2020, NOTHING, (int *out), (out))
{
    return ANSWER(out, settings.version ? (int)settings.version : DRIVER_VERSION);
}

CALL(cuGetProcAddress_v2, 12000, NOTHING,
     (const char *name, void **out, int version, cuuint64_t flags,
      CUdriverProcAddressQueryResult *status),
     (name, out, version, flags, status))
{
    CUdriverProcAddressQueryResult found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const struct call *best = NULL;

    if (!name || !out || version > DRIVER_VERSION || flags > 2)
        return CUDA_ERROR_INVALID_VALUE;
    for (struct call **row = __start_calls; row < __stop_calls; row++) {
        const struct call *call = *row;

        if (strchr(name, '_') || !is_variant(call, name) || (call->per_thread && !per_thread))
            continue;
        found = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (call->since <= version && (!best || call->since + call->per_thread > best->since))
            best = call;
    }
    *out = best ? best->function : NULL;
    if (status)
        *status = best ? CU_GET_PROC_ADDRESS_SUCCESS : found;
    return CUDA_SUCCESS;
}

CALL(cuGetProcAddress, 11030, NOTHING,
     (const char *name, void **out, int version, cuuint64_t flags), (name, out, version, flags))
{
    CUresult result = do_cuGetProcAddress_v2(name, out, version, flags, NULL);

    return result || *out ? result : CUDA_ERROR_NOT_FOUND;
}

#define ERROR(name, text)                            \
    {                                                \
        CUDA_ERROR_##name, "CUDA_ERROR_" #name, text \
    }

static const struct error {
    CUresult code;
    const char *name, *text;
} errors[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    ERROR(INVALID_VALUE, "invalid argument"),
    ERROR(OUT_OF_MEMORY, "out of memory"),
    ERROR(NOT_INITIALIZED, "initialization error"),
    ERROR(NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR(INVALID_DEVICE, "invalid device ordinal"),
    ERROR(INVALID_CONTEXT, "invalid device context"),
    ERROR(ALREADY_MAPPED, "resource already mapped"),
    ERROR(INVALID_HANDLE, "invalid resource handle"),
    ERROR(ILLEGAL_STATE, "the operation cannot be performed in the present state"),
    ERROR(NOT_FOUND, "named symbol not found"),
    ERROR(ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    ERROR(PEER_ACCESS_ALREADY_ENABLED, "peer access is already enabled"),
    ERROR(PEER_ACCESS_NOT_ENABLED, "peer access has not been enabled"),
    ERROR(CONTEXT_IS_DESTROYED, "context is destroyed"),
    ERROR(HOST_MEMORY_ALREADY_REGISTERED, "host memory is already registered"),
    ERROR(HOST_MEMORY_NOT_REGISTERED, "host memory is not registered"),
    ERROR(ASSERT, "device-side assert triggered"),
    ERROR(INVALID_ADDRESS_SPACE, "operation not supported on global/shared address space"),
    ERROR(MISALIGNED_ADDRESS, "misaligned address"),
    ERROR(LAUNCH_FAILED, "unspecified launch failure"),
    ERROR(NOT_SUPPORTED, "operation not supported"),
    ERROR(STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"),
    ERROR(STREAM_CAPTURE_INVALIDATED, "an earlier error ended the capture"),
    ERROR(STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capturing stream"),
    ERROR(UNKNOWN, "unknown error"),
};

static CUresult describe(CUresult code, bool by_name, const char **out)
{
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code)
            return ANSWER(out, by_name ? errors[i].name : errors[i].text);
    if (out)
        *out = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CALL(cuGetErrorName, 6000, NOTHING, (CUresult code, const char **out), (code, out))
{
    return describe(code, true, out);
}

CALL(cuGetErrorString, 6000, NOTHING, (CUresult code, const char **out), (code, out))
{
    return describe(code, false, out);
}

/* No such function exists. It has as many words as the longest that does, and a float. */
CALL(cuSimPrintArguments, 2000, NOTHING,
     (long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k,
      long l, long m, long n, long o, float p),
     (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p))
{
    printf("arguments %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %g\n", a, b, c, d,
           e, f, g, h, i, j, k, l, m, n, o, p);
    return CUDA_SUCCESS;
}
