#include "intercept/cuda/exact.h"

#include "intercept/cuda/dump_file.h"
#include "process/log.h"
#include "writer/writer.h"

/* CUcoredumpSettings, which older headers lack. */
enum {
    ON_EXCEPTION = 1,
    ABORTS = 2,
    LIGHTWEIGHT = 3,
    ON_USER_TRIGGER = 4,
    DUMP_FILE = 5,
    DUMP_FLAGS = 7
};

/* Leave every kind of memory out of the dump, and do not abort after it. */
#define SKIP_MEMORY 0x2fU
#define SKIP_ABORT 0x10U
#define SKIP_EVERYTHING (SKIP_MEMORY | SKIP_ABORT)

/* CU_CTX_COREDUMP_ENABLE and CU_CTX_USER_COREDUMP_ENABLE, which older headers lack. */
#define DUMP_FLAGS_OF_CONTEXT 0x60U

static struct {
    bool started;
    enum fl_dump dump; /* by the settings of the process */
} exact FL_PER_PROCESS;

static CUresult get(enum fl_dump_scope scope, int setting, void *value, size_t size)
{
    return scope == FL_SCOPE_OF_PROCESS ? FL_CUDA(get_dump_setting, setting, value, &size)
                                        : FL_CUDA(get_context_dump_setting, setting, value, &size);
}

static CUresult set(enum fl_dump_scope scope, int setting, const void *value, size_t size)
{
    return scope == FL_SCOPE_OF_PROCESS
               ? FL_CUDA(set_dump_setting, setting, (void *)value, &size)
               : FL_CUDA(set_context_dump_setting, setting, (void *)value, &size);
}

/* Drivers 535 and 550 have no flags, but a switch for each of those two. */
static CUresult get_flags(enum fl_dump_scope scope, unsigned *flags)
{
    bool is_light = false, aborts = true;
    CUresult result;

    if (get(scope, DUMP_FLAGS, flags, sizeof *flags) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    result = get(scope, LIGHTWEIGHT, &is_light, sizeof is_light)
                 ?: get(scope, ABORTS, &aborts, sizeof aborts);
    *flags = (is_light ? SKIP_MEMORY : 0) | (aborts ? 0 : SKIP_ABORT);
    return result;
}

static CUresult set_flags(enum fl_dump_scope scope, unsigned flags)
{
    if (get(scope, DUMP_FLAGS, &(unsigned){0}, sizeof flags) == CUDA_SUCCESS)
        return set(scope, DUMP_FLAGS, &flags, sizeof flags);
    return set(scope, LIGHTWEIGHT, &(bool){flags & SKIP_MEMORY}, sizeof(bool))
               ?: set(scope, ABORTS, &(bool){!(flags & SKIP_ABORT)}, sizeof(bool));
}

static bool is_on(int setting)
{
    bool on = false;

    return get(FL_SCOPE_OF_PROCESS, setting, &on, sizeof on) == CUDA_SUCCESS && on;
}

static void give_up(const char *reason)
{
    fl_writer_set_mode(FL_MODE_EXACT, false);
    fl_log(FL_LOG_WARN, "exact mode is off, since %s", reason);
}

/* Of the file and the flags, what the program has already set stays. */
static void restore_defaults(enum fl_dump_scope scope)
{
    char file[FL_MAX_DUMP_NAME] = "";
    unsigned flags = 0;

    if (get_flags(scope, &flags) == CUDA_SUCCESS && flags == SKIP_EVERYTHING)
        set_flags(scope, 0);
    if (get(scope, DUMP_FILE, file, sizeof file) == CUDA_SUCCESS && strcmp(file, FL_DUMP_NAME) == 0)
        set(scope, DUMP_FILE, "", sizeof "");
}

static void turn_off(void)
{
    set(FL_SCOPE_OF_PROCESS, ON_EXCEPTION, &(bool){false}, sizeof(bool));
    restore_defaults(FL_SCOPE_OF_PROCESS);
}

/* NULL if the dump is on now, and else why not. */
static const char *turn_on(void)
{
    const enum fl_dump_scope scope = FL_SCOPE_OF_PROCESS;
    char file[FL_MAX_DUMP_NAME] = "";
    unsigned flags = 0;

    if (!fl_options()->fault_address)
        return "FAULTLINE_FAULT_ADDRESS is off";
    if (is_on(ON_EXCEPTION)) {
        FL_STORE(exact.dump, FL_DUMP_THEIRS); /* it keeps the instruction as well */
        return NULL;
    }
    if (get_flags(scope, &flags) || get(scope, DUMP_FILE, file, sizeof file))
        return "this driver cannot be asked for a core dump that does not abort";
    if (flags || *file || is_on(ON_USER_TRIGGER))
        return "it would change your own settings for CUDA's core dumps";
    if (set(scope, ON_EXCEPTION, &(bool){true}, sizeof(bool)))
        return "the driver refuses core dumps, as it does with CUDA_ENABLE_COREDUMP_ON_EXCEPTION=0";
    if (set_flags(scope, SKIP_EVERYTHING) ||
        set(scope, DUMP_FILE, FL_DUMP_NAME, sizeof FL_DUMP_NAME)) {
        turn_off();
        return "the driver refuses its settings for core dumps";
    }
    FL_STORE(exact.dump, FL_DUMP_OURS);
    return NULL;
}

void fl_cuda_exact_start(void)
{
    const char *refusal;

    if (!fl_options()->exact || __atomic_exchange_n(&exact.started, true, __ATOMIC_RELAXED))
        return;
    fl_writer_set_mode(FL_MODE_EXACT_WANTED, true);
    refusal = turn_on();
    if (refusal)
        give_up(refusal);
    else
        fl_writer_set_mode(FL_MODE_EXACT, true);
}

/* True for the one thread that finds the process's dump to be the layer's, and changes that. */
static bool disown(enum fl_dump to)
{
    return __atomic_compare_exchange_n(&exact.dump, &(enum fl_dump){FL_DUMP_OURS}, to, false,
                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

enum fl_dump fl_cuda_exact_new_context(void)
{
    if (!fl_options()->exact)
        return FL_DUMP_NONE;
    if (!__atomic_exchange_n(&exact.started, true, __ATOMIC_RELAXED)) {
        fl_writer_set_mode(FL_MODE_EXACT_WANTED, true);
        give_up("CUDA was initialised where the layer could not see it");
    } else if (!is_on(ON_EXCEPTION) && disown(FL_DUMP_NONE)) {
        give_up("the driver has turned core dumps off, as it does beside a debugger or a profiler");
    }
    return FL_LOAD(exact.dump);
}

bool fl_cuda_exact_dump_name(char name[static FL_MAX_DUMP_NAME])
{
    if (FL_LOAD(exact.dump) != FL_DUMP_THEIRS || !is_on(ON_EXCEPTION) ||
        get(FL_SCOPE_OF_PROCESS, DUMP_FILE, memset(name, 0, FL_MAX_DUMP_NAME), FL_MAX_DUMP_NAME))
        return false;
    name[FL_MAX_DUMP_NAME - 1] = '\0';
    return true;
}

static bool has_our_dump(const struct fl_cuda_context *context)
{
    return context && FL_ACQUIRE(context->handle) && context->dump == FL_DUMP_OURS;
}

/* Dumps must stay on as long as a context lives that was made with them. Otherwise driver 580 no
 * longer reports that context's page faults at all, and its waits succeed.
 */
static bool must_stay_on(void)
{
    FL_EACH_CONTEXT (context)
        if (has_our_dump(context))
            return true;
    return false;
}

/* The mode stays in the record, since the program's dump keeps the instruction as well. */
static void give_way(void)
{
    if (!disown(FL_DUMP_THEIRS))
        return;
    if (must_stay_on()) {
        restore_defaults(FL_SCOPE_OF_PROCESS);
        fl_log(FL_LOG_WARN, "the program has turned on CUDA's core dumps, so in exact mode a fault "
                            "in any of its contexts may now write one");
    } else {
        turn_off();
        fl_log(FL_LOG_WARN,
               "the program makes its own settings for CUDA's core dumps, so exact mode "
               "works only where those turn dumps on");
    }
}

CUresult fl_cuda_dump_setting_get(struct fl_call *call, int setting, void *value, size_t *size)
{
    /* A program may turn dumps on only if it finds them off. */
    if (!must_stay_on())
        give_way();
    return FL_FORWARD(call, CUresult(int, void *, size_t *), setting, value, size);
}

CUresult fl_cuda_dump_setting_set(struct fl_call *call, enum fl_dump_scope scope, int setting,
                                  void *value, size_t *size)
{
    bool switches = setting == ON_EXCEPTION && value && size && *size == sizeof(bool);
    bool turns_on = switches && *(const unsigned char *)value;
    bool is_ours = scope == FL_SCOPE_OF_PROCESS
                       ? must_stay_on()
                       : has_our_dump(fl_context_find(fl_cuda_current_context()));

    if (is_ours && switches && !turns_on)
        return CUDA_SUCCESS;
    if (scope == FL_SCOPE_OF_PROCESS && (turns_on || !is_ours))
        give_way();
    else if (is_ours && turns_on)
        restore_defaults(scope);
    return FL_FORWARD(call, CUresult(int, void *, size_t *), setting, value, size);
}

void fl_cuda_exact_context_flags(CUcontext handle, unsigned flags)
{
    if (!(flags & DUMP_FLAGS_OF_CONTEXT))
        return;
    if (!handle) {
        give_way();
    } else if (has_our_dump(fl_context_find(handle)) &&
               FL_CUDA(push_context, handle) == CUDA_SUCCESS) {
        restore_defaults(FL_SCOPE_OF_CONTEXT);
        FL_CUDA(pop_context, &handle);
    }
}
