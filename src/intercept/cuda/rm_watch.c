#include "intercept/cuda/rm_watch.h"

#include "intercept/cuda/dump_file.h"
#include "process/lock.h"
#include "process/process.h"
#include "writer/writer.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define SHORT_ALLOC 32 /* bytes of one form of RM_ALLOC's argument */

struct entry {
    struct fl_rm_object object;
    uint64_t family;                 /* see family_of() */
    struct fl_cuda_context *context; /* or NULL, and then nobody asks it anything */
    const bool *creator;             /* the `creating` of the thread that is making its context */
};

/* Oldest first, under FL_LOCK_DEVICES. */
static struct {
    struct entry *items;
    size_t count;
} table FL_PER_PROCESS;

#define EACH_ENTRY(entry) \
    for (struct entry *entry = table.items; entry < table.items + table.count; entry++)

static FL_PER_THREAD bool creating;
static int (*next_ioctl)(int fd, unsigned long request, void *argument);

static ino_t inode_of(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static bool is_channel(uint32_t class)
{
    return (class & ~UINT32_C(0xf00)) == 0xc06f;
}

/* Objects of one class and family belong to one context: channels that share a parent, and
 * debuggers that watch the same engine object, as the one that a core dump adds does.
 */
static uint64_t family_of(const struct rm_alloc *made)
{
    const struct rm_debugger *debugger = (const struct rm_debugger *)made->parameters;

    if (made->object.class == RM_DEBUGGER_CLASS && debugger)
        return (uint64_t)debugger->client << 32 | debugger->engine;
    return (uint64_t)made->object.client << 32 | made->object.parent;
}

static void remember(int fd, const struct rm_alloc *made)
{
    struct fl_driver *driver = fl_vendor_driver(FAULTLINE_PLATFORM_CUDA);
    struct entry *items = realloc(table.items, (table.count + 1) * sizeof *items);
    struct entry fresh = {{made->object, fd, inode_of(fd)}, .family = family_of(made)};

    if (!items) {
        fl_writer_gap();
        return;
    }
    table.items = items;
    fresh.creator = creating ? &creating : NULL;
    EACH_ENTRY (entry)
        if (!creating && entry->family == fresh.family &&
            entry->object.rm.class == made->object.class)
            fresh.context = entry->context;
    items[table.count++] = fresh;
    /* This is the first that can be seen of a dump, some 50 ms before it reads the errors. */
    if (fresh.context && made->object.class == RM_DEBUGGER_CLASS && fresh.context->dump)
        fl_dump_begins();
    if (driver)
        driver->watched = 1;
}

/* Freeing a client or a parent frees what is under it. */
static void forget(const struct rm_object *freed)
{
    size_t kept = 0;

    EACH_ENTRY (entry) {
        const struct rm_object *rm = &entry->object.rm;

        if (rm->client != freed->client ||
            (rm->handle != freed->handle && rm->parent != freed->handle &&
             rm->client != freed->handle))
            table.items[kept++] = *entry;
    }
    table.count = kept;
}

/* The argument has had four forms. Driver 535 put the size of the parameters before the status,
 * which in the short form moved it from word 6 to word 7, where there had been padding. Of those
 * two, the kernel changes only the status.
 */
static bool was_allocated(const uint32_t *words, const uint32_t *before, size_t size)
{
    switch (size) {
    case SHORT_ALLOC:
        return (!words[6] || words[6] == before[6]) && (!words[7] || words[7] == before[7]);
    case 40:
        return words[9] == 0;
    case 48:
        return words[10] == 0;
    default:
        return false; /* a driver that is this different is not one to send queries to */
    }
}

static void add_pc(struct fl_sm_errors *errors, uint64_t pc)
{
    for (size_t i = 0; i < errors->pc_count; i++)
        if (errors->pcs[i] == pc)
            return;
    if (pc && errors->pc_count < FL_MAX_PCS)
        errors->pcs[errors->pc_count++] = pc;
}

/* libcuda clears the errors once it has read them, so its own answer is the one to keep. */
static void copy_errors(struct fl_cuda_context *context, const struct rm_errors *reply)
{
    const struct rm_error *end = reply->states + fl_min(reply->count, RM_ERRORS_AT_ONCE);
    struct fl_sm_errors *errors = &context->errors;
    /* Without a channel, the reader is a core dump or a debugger, and to the latter a trap may be
     * a breakpoint.
     */
    bool traps_are_fatal = reply->channel || context->dump == FL_DUMP_OURS;

    for (const struct rm_error *state = reply->states; state < end; state++) {
        uint32_t warp_error = state->warp_status & UINT16_MAX;

        errors->present |= warp_error || (state->status && traps_are_fatal);
        if (!warp_error)
            continue;
        if (!errors->warp_error)
            errors->warp_error = warp_error;
        if (!errors->address && warp_error == RM_WARP_ADDRESS_SPACE && state->address > UINT32_MAX)
            errors->address = state->address;
        add_pc(errors, state->pc);
        fl_dump_file_allow();
    }
    errors->page_fault |= reply->has_page_fault != 0;
    if (errors->present || errors->page_fault)
        fl_context_advance(context, FL_CONTEXT_SIGNALLED);
}

static void watch_control(const struct rm_control *control)
{
    if (control->command != RM_READ_ERRORS || control->status != 0 ||
        control->size != sizeof(struct rm_errors))
        return;
    fl_lock(FL_LOCK_DEVICES);
    EACH_ENTRY (entry)
        if (entry->context && entry->object.rm.client == control->client &&
            entry->object.rm.handle == control->handle)
            copy_errors(entry->context, (const struct rm_errors *)control->parameters);
    fl_unlock(FL_LOCK_DEVICES);
}

static void watch_object(int fd, unsigned long request, const struct rm_object *rm,
                         const uint32_t *before)
{
    fl_lock(FL_LOCK_DEVICES);
    if (_IOC_NR(request) == RM_FREE && rm->free_status == 0)
        forget(rm);
    else if (_IOC_NR(request) == RM_ALLOC &&
             (rm->class == RM_DEBUGGER_CLASS || is_channel(rm->class)) &&
             was_allocated((const uint32_t *)rm, before, _IOC_SIZE(request)))
        remember(fd, (const struct rm_alloc *)rm);
    fl_unlock(FL_LOCK_DEVICES);
    if (fl_dump_is_this_threads() && _IOC_NR(request) == RM_ALLOC && rm->class == RM_DEBUGGER_CLASS)
        fl_dump_file_watch();
}

static int watch_ioctl(int fd, unsigned long request, void *argument)
{
    unsigned number = _IOC_NR(request);
    uint32_t before[SHORT_ALLOC / sizeof(uint32_t)] = {0};
    int result, error;

    if ((uint32_t)request == _IOWR(RM_TYPE, RM_ALLOC, before) && argument)
        memcpy(before, argument, sizeof before);
    result = FL_ACQUIRE(next_ioctl)(fd, request, argument);
    error = errno;
    if (result != 0 || !argument || _IOC_TYPE(request) != RM_TYPE || fl_lock_depth ||
        fl_process_phase() != FL_PHASE_RUNNING)
        return result;
    if (number == RM_CONTROL && _IOC_SIZE(request) == sizeof(struct rm_control))
        watch_control(argument);
    else if ((number == RM_ALLOC || number == RM_FREE) &&
             _IOC_SIZE(request) >= sizeof(struct rm_object))
        watch_object(fd, request, argument, before);
    errno = error;
    return result;
}

void fl_rm_watch(const struct fl_image *libcuda)
{
    fl_image_redirect(libcuda, "ioctl", watch_ioctl, (void **)&next_ioctl);
}

void fl_rm_forget(void)
{
    fl_lock(FL_LOCK_DEVICES);
    table.count = 0;
    fl_unlock(FL_LOCK_DEVICES);
}

void fl_rm_creation_begins(void)
{
    creating = true;
}

void fl_rm_creation_ends(struct fl_cuda_context *context)
{
    creating = false;
    fl_lock(FL_LOCK_DEVICES);
    EACH_ENTRY (entry) {
        if (entry->creator == &creating) {
            entry->creator = NULL;
            entry->context = context;
        }
    }
    fl_unlock(FL_LOCK_DEVICES);
}

bool fl_rm_object_of(const struct fl_cuda_context *context, bool debugger, size_t index,
                     struct fl_rm_object *object)
{
    size_t seen = 0;

    fl_lock(FL_LOCK_DEVICES);
    EACH_ENTRY (entry)
        if (entry->context == context && is_channel(entry->object.rm.class) != debugger &&
            seen++ == index)
            *object = entry->object;
    fl_unlock(FL_LOCK_DEVICES);
    return index < seen;
}

struct fl_sm_errors fl_rm_errors_of(const struct fl_cuda_context *context)
{
    struct fl_sm_errors errors;

    fl_lock(FL_LOCK_DEVICES);
    errors = context->errors;
    fl_unlock(FL_LOCK_DEVICES);
    return errors;
}

int fl_rm_forward(const struct fl_rm_object *object, unsigned long request, void *argument)
{
    return inode_of(object->fd) == object->inode ? next_ioctl(object->fd, request, argument) : -1;
}
