#include "intercept/hook.h"

#include "announce/call.h"
#include "intercept/layer.h"
#include "intercept/pytorch/callbacks.h"
#include "process/lock.h"
#include "process/log.h"
#include "process/process.h"
#include "stack/unwind.h"
#include "track/race.h"
#include "track/release.h"
#include "writer/writer.h"

#include <stdio.h>

/* Under FL_LOCK_ATTACH. */
static struct {
    struct attachment {
        bool done;
        uintptr_t library;
        struct fl_driver *driver;
    } of[FL_PLATFORM_COUNT];
} attached FL_PER_PROCESS;

unsigned fl_vendors_attached FL_PER_PROCESS;
FL_PER_THREAD bool fl_thread_is_inside;

const struct fl_vendor *fl_vendor_of(unsigned platform)
{
    FL_EACH_VENDOR (vendor)
        if ((*vendor)->driver.platform->id == platform)
            return *vendor;
    return NULL;
}

struct fl_driver *fl_vendor_driver(unsigned platform)
{
    return attached.of[platform].driver;
}

const char *fl_vendor_lacks(unsigned platform, const void *const *imports)
{
    const struct fl_vendor *vendor = fl_vendor_of(platform);

    for (; *imports; imports++) {
        size_t index =
            (size_t)((const char *)*imports - (const char *)vendor->imports) / sizeof(void *);
        void *function;

        memcpy(&function, *imports, sizeof function);
        if (!function)
            return vendor->import_names[index];
    }
    return NULL;
}

static bool is_loaded(const void *function)
{
    struct fl_image image;

    return fl_image_at(function, &image);
}

void *fl_hook_wrap(struct fl_hook *hook, enum fl_route route, void *function)
{
    void *known = FL_ACQUIRE(hook->next[route]);
    int error = errno;
    bool wrap = fl_options()->enable;

    for (size_t i = 0; i < FL_ROUTE_COUNT; i++)
        wrap = wrap && function != hook->entries[i];
    wrap = wrap && function && (!known || known == function || !is_loaded(known));
    if (wrap)
        FL_PUBLISH(hook->next[route], function);
    errno = error;
    return wrap ? hook->entries[route] : function;
}

__attribute__((noinline)) void *fl_hook_next(struct fl_hook *hook, enum fl_route route)
{
    void *next = FL_ACQUIRE(hook->next[route]);

    /* The next definition and not the driver's: MPICH, for one, has hooks of its own. */
    if (!next) {
        next = fl_images_symbol(FL_IN_LAYER, hook->symbol);
        if (route == FL_ROUTE_LINKED)
            FL_PUBLISH(hook->next[route], next);
    }
    return next;
}

static void import(const struct fl_vendor *vendor, const struct fl_image *library)
{
    for (size_t i = 0; i < vendor->import_count; i++) {
        void *function = library ? fl_image_symbol(library, vendor->import_names[i]) : NULL;

        memcpy((void **)vendor->imports + i, &function, sizeof function);
    }
}

/* Until the library is loaded, calls go to a stub that stands in for it, and we import nothing. */
FL_COLD static void attach(const struct fl_vendor *vendor)
{
    struct attachment *attachment = &attached.of[vendor->driver.platform->id];
    struct fl_driver driver = {.platform = vendor->driver.platform->id};
    struct fl_image library;

    fl_lock(FL_LOCK_ATTACH);
    if (!attachment->done && fl_image_named(vendor->library, &library)) {
        import(vendor, &library);
        driver.path = fl_writer_string(library.path);
        attachment->driver = fl_writer_add(FL_LIST_DRIVERS, &driver, sizeof driver);
        attachment->library = library.start;
        vendor->attach(&library);
        FL_ADD(fl_vendors_attached, 1);
        FL_PUBLISH(attachment->done, true);
    }
    fl_unlock(FL_LOCK_ATTACH);
}

FL_COLD static void note_reached(const struct fl_hook *hook, struct fl_hook_state *state,
                                 enum fl_route route)
{
    struct fl_reached reached = {.symbol = fl_writer_string(hook->symbol), .route = route};
    char name[64];

    snprintf(name, sizeof name, "%.*s", (int)strcspn(hook->symbol, "_"), hook->symbol);
    FL_STORE(state->name, fl_writer_string(name));
    if (!(__atomic_fetch_or(&state->routes, 1U << route, __ATOMIC_RELEASE) & 1U << route))
        fl_writer_add(FL_LIST_HOOKS, &reached, sizeof reached);
}

FL_HOT bool fl_call_begin(struct fl_call *call, const struct fl_vendor *vendor, size_t index,
                          enum fl_route route, const void *caller)
{
    struct fl_hook *hook = &vendor->hooks[index];
    struct fl_hook_state *state = &vendor->states[index];

    call->error = errno;
    call->next = FL_ACQUIRE(hook->next[route]) ?: fl_hook_next(hook, route);
    if (fl_thread_is_inside || fl_lock_depth || !call->next)
        return false;
    fl_thread_is_inside = true;
    if (fl_process_phase() != FL_PHASE_RUNNING && !fl_process_start(fl_layer_start)) {
        fl_thread_is_inside = false;
        errno = call->error;
        return false;
    }
    if (!FL_ACQUIRE(attached.of[vendor->driver.platform->id].done))
        attach(vendor);
    if (!(FL_ACQUIRE(state->routes) & 1U << route))
        note_reached(hook, state, route);
    if (fl_options()->tensors)
        fl_torch_watch();
    fl_clear(&call->op, sizeof call->op);
    call->op.platform = vendor->driver.platform;
    call->op.driver = &vendor->driver;
    call->op.caller = caller;
    call->op.site.call = FL_LOAD(state->name);
    if (vendor->began)
        vendor->began();
    return true;
}

FL_HOT void fl_call_launch(struct fl_call *call, const struct fl_launch *launch)
{
    fl_track_launch_begin(&call->op, launch);
    if (call->op.has_findings)
        fl_announce_findings(&call->op);
}

FL_HOT int fl_call_end(struct fl_call *call, const struct fl_vendor *vendor, int result)
{
    if (fl_checks_races())
        fl_race_collect(&call->op);
    if (call->op.has_findings)
        fl_announce_findings(&call->op);
    if (result)
        result = vendor->failed(&call->op, result);
    if (result && call->op.is_memory)
        fl_op_failed(&call->op, result);
    if (call->op.is_memory && fl_log_wants(FL_LOG_TRACE))
        fl_announce_call(&call->op, result);
    fl_entry_frame.caller = NULL;
    fl_thread_is_inside = false;
    errno = call->error;
    return result;
}

static void detach_if_gone(const struct fl_vendor *vendor, const void *caller)
{
    struct attachment *attachment = &attached.of[vendor->driver.platform->id];
    struct fl_op op = {
        .platform = vendor->driver.platform, .driver = &vendor->driver, .caller = caller};

    if (!FL_ACQUIRE(attachment->done) || is_loaded((const void *)attachment->library))
        return;
    op.site.call = fl_writer_string("dlclose");
    fl_op_site(&op);
    fl_lock(FL_LOCK_ATTACH);
    fl_track_context_ended(&op, 0, UINT32_MAX);
    vendor->detach();
    import(vendor, NULL);
    FL_ADD(fl_vendors_attached, -1);
    FL_PUBLISH(attachment->done, false);
    fl_unlock(FL_LOCK_ATTACH);
}

void fl_vendors_recheck(const void *caller)
{
    FL_EACH_VENDOR (vendor) {
        for (struct fl_hook *hook = (*vendor)->hooks;
             hook < (*vendor)->hooks + (*vendor)->hook_count; hook++)
            for (size_t route = 0; route < FL_ROUTE_COUNT; route++)
                if (FL_ACQUIRE(hook->next[route]) && !is_loaded(FL_ACQUIRE(hook->next[route])))
                    FL_PUBLISH(hook->next[route], NULL);
        if (fl_process_phase() == FL_PHASE_RUNNING)
            detach_if_gone(*vendor, caller);
    }
}
