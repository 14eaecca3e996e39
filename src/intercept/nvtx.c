/* NVTX is compiled into each library that uses it, with hidden symbols. At its first call, each
 * copy opens the library that a variable names, and lets that fill in its table of functions. To
 * set the variable could hide a profiler's, so the layer answers getenv() if it is unset. The
 * numbers and layouts are those of nvtxTypes.h, which only ever grow.
 */
#include "intercept/nvtx.h"

#include "base/runtime.h"
#include "intercept/hook.h"
#include "process/process.h"
#include "track/marks.h"

#include <dlfcn.h>

#define VARIABLE "NVTX_INJECTION64_PATH"
#define NO_TRACKING (-2) /* what a push or a pop returns without a tool */

enum {
    TABLE_CALLBACKS = 1,
    MODULE_CORE = 1,
    MODULE_DOMAINS = 5,
    MESSAGE_ASCII = 1,
    MESSAGE_REGISTERED = 3,
};

struct attributes {
    uint16_t version, size;
    uint32_t colour_and_payload[7];
    int32_t message_type;
    const char *message;
};

struct callbacks {
    size_t size;
    int (*get_table)(int module, void ****slots, unsigned *count);
};

typedef int entry_function(const void *(*get_export)(uint32_t table));

static entry_function *tool; /* a profiler's, if there is one */

/* X(module, index, function) */
#define FUNCTIONS(X)            \
    X(CORE, 1, mark_ex)         \
    X(CORE, 2, mark)            \
    X(CORE, 4, start_ex)        \
    X(CORE, 5, start)           \
    X(CORE, 7, end)             \
    X(CORE, 8, push_ex)         \
    X(CORE, 9, push)            \
    X(CORE, 10, push_wide)      \
    X(CORE, 11, pop)            \
    X(DOMAINS, 1, domain_mark)  \
    X(DOMAINS, 2, domain_start) \
    X(DOMAINS, 3, domain_end)   \
    X(DOMAINS, 4, domain_push)  \
    X(DOMAINS, 5, domain_pop)   \
    X(DOMAINS, 10, register_string)

#define FIELD(module, index, function) void *function;

static struct {
    FUNCTIONS(FIELD)
} tools;

#define FORWARD(function, otherwise, ...)                        \
    ({                                                           \
        __typeof__(function) *next = FL_ACQUIRE(tools.function); \
        next ? next(__VA_ARGS__) : (otherwise);                  \
    })

/* A string that was registered with a profiler is a handle, which only that can read. */
static const char *name_in(const struct attributes *attributes)
{
    if (!attributes || attributes->size < sizeof *attributes)
        return NULL;
    if (attributes->message_type == MESSAGE_REGISTERED && !FL_LOAD(tool))
        return attributes->message;
    return attributes->message_type == MESSAGE_ASCII ? attributes->message : NULL;
}

static uint64_t new_id(void)
{
    static uint64_t latest;

    return FL_ADD(latest, 1) + 1;
}

static uint64_t started(uint64_t id, const char *name)
{
    if (id)
        fl_marks_start(id, name);
    return id;
}

static void mark(const char *name)
{
    fl_marks_point(name);
    FORWARD(mark, (void)0, name);
}

static void mark_ex(const struct attributes *attributes)
{
    fl_marks_point(name_in(attributes));
    FORWARD(mark_ex, (void)0, attributes);
}

static void domain_mark(void *domain, const struct attributes *attributes)
{
    fl_marks_point(name_in(attributes));
    FORWARD(domain_mark, (void)0, domain, attributes);
}

static uint64_t start(const char *name)
{
    return started(FORWARD(start, new_id(), name), name);
}

static uint64_t start_ex(const struct attributes *attributes)
{
    return started(FORWARD(start_ex, new_id(), attributes), name_in(attributes));
}

static uint64_t domain_start(void *domain, const struct attributes *attributes)
{
    return started(FORWARD(domain_start, new_id(), domain, attributes), name_in(attributes));
}

static void end(uint64_t id)
{
    fl_marks_end(id);
    FORWARD(end, (void)0, id);
}

static void domain_end(void *domain, uint64_t id)
{
    fl_marks_end(id);
    FORWARD(domain_end, (void)0, domain, id);
}

static int push(const char *name)
{
    fl_marks_push(name);
    return FORWARD(push, NO_TRACKING, name);
}

static int push_ex(const struct attributes *attributes)
{
    fl_marks_push(name_in(attributes));
    return FORWARD(push_ex, NO_TRACKING, attributes);
}

/* It goes unnamed, but its pop must not end the range around it. */
static int push_wide(const void *name)
{
    fl_marks_push(NULL);
    return FORWARD(push_wide, NO_TRACKING, name);
}

static int domain_push(void *domain, const struct attributes *attributes)
{
    fl_marks_push(name_in(attributes));
    return FORWARD(domain_push, NO_TRACKING, domain, attributes);
}

static int pop(void)
{
    fl_marks_pop();
    return FORWARD(pop, NO_TRACKING);
}

static int domain_pop(void *domain)
{
    fl_marks_pop();
    return FORWARD(domain_pop, NO_TRACKING, domain);
}

/* Without a profiler, the handle is a copy. NVTX has no call that would free it. */
static const char *register_string(void *domain, const char *string)
{
    struct fl_text copy = {0};

    if (string && !FL_LOAD(tool))
        fl_text_raw(&copy, string, strlen(string));
    return FORWARD(register_string, copy.data, domain, string);
}

#define ROW(module, index, function) {MODULE_##module, index, function, &tools.function},

static const struct row {
    int module;
    unsigned index;
    void *ours, **next;
} rows[] = {FUNCTIONS(ROW)};

/* Domains are left as they are without a tool: XLA makes its ranges only if it gets one. */
static int attach(const void *(*get_export)(uint32_t table))
{
    const struct callbacks *callbacks = get_export(TABLE_CALLBACKS);
    void **slots[FL_COUNT(rows)] = {0}, *stubs[FL_COUNT(rows)] = {0};
    int result = 1;

    for (size_t i = 0; callbacks && i < FL_COUNT(rows); i++) {
        void ***table;
        unsigned count;

        if (callbacks->get_table(rows[i].module, &table, &count) && rows[i].index < count &&
            (slots[i] = table[rows[i].index]))
            stubs[i] = *slots[i];
    }
    if (FL_ACQUIRE(tool))
        result = FL_ACQUIRE(tool)(get_export);
    for (size_t i = 0; result && i < FL_COUNT(rows); i++) {
        if (!slots[i])
            continue;
        if (*slots[i] != stubs[i] && *slots[i] != rows[i].ours)
            FL_PUBLISH(*rows[i].next, *slots[i]);
        *slots[i] = rows[i].ours;
    }
    return result;
}

/* NVIDIA's own libraries would name each of their calls, at a cost to programs with no ranges. */
static bool is_wanted(const void *caller)
{
    struct fl_image image;
    const char *name;

    if (!fl_options()->enable || !fl_options()->launches || !fl_image_at(caller, &image))
        return false;
    name = basename(image.path);
    return !fl_is_runtime_module(name) ||
           (strncmp(name, "libcu", 5) != 0 && strncmp(name, "libnccl", 7) != 0);
}

void *fl_nvtx_entry(void *handle, void *(*look_up)(void *handle, const char *name),
                    const void *caller)
{
    entry_function *known = NULL, *found;

    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || !is_wanted(caller))
        return NULL;
    if (((struct link_map *)handle)->l_ld == _DYNAMIC)
        return attach;
    found = look_up(handle, FL_NVTX_ENTRY);
    /* One tool may look up another's entry, to pass its calls on. */
    __atomic_compare_exchange_n(&tool, &known, found, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return found && (!known || known == found) ? attach : NULL;
}

static char *(*next_getenv)(const char *name);

__attribute__((constructor)) static void find_next(void)
{
    FL_STORE(next_getenv, fl_images_symbol(FL_IN_LAYER, "getenv"));
}

/* Allocators call this while they start, before any constructor. */
FL_EXPORT FL_UNSANITIZED char *getenv(const char *name)
{
    char *value = (FL_LOAD(next_getenv) ?: secure_getenv)(name);
    struct fl_image layer;

    if (!value && *name == *VARIABLE && strcmp(name, VARIABLE) == 0 &&
        is_wanted(__builtin_return_address(0)) && fl_image_at(FL_IN_LAYER, &layer))
        return (char *)layer.path;
    return value;
}
