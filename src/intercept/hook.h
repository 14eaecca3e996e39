/* What every vendor's hooks have in common: the three routes into one, and the frame around a call.
 * All are thread-safe.
 */
#ifndef FL_INTERCEPT_HOOK_H
#define FL_INTERCEPT_HOOK_H

#include "guard/guard.h"
#include "process/image.h"
#include "process/lock.h"
#include "track/launch.h"
#include "track/op.h"

#include <errno.h>

struct fl_hook {
    const char *symbol;
    void *entries[FL_ROUTE_COUNT]; /* ours */
    void *next[FL_ROUTE_COUNT];    /* what each entry forwards to; NULL until that is known */
};

/* Of one process. */
struct fl_hook_state {
    fl_ref name;     /* the symbol without its _v2 or _ptsz */
    uint32_t routes; /* a mask of those that were taken */
};

struct fl_call {
    struct fl_op op;
    void *next;
    int error; /* errno, as the driver is to find it and the program is to get it */
};

struct fl_vendor {
    struct fl_driver_calls driver;
    const char *library; /* how its soname starts */
    int missing;         /* the result of a call that no library defines */

    struct fl_hook *hooks;
    struct fl_hook_state *states;
    size_t hook_count;

    /* The functions that the layer calls itself; each is NULL if the library lacks it. */
    const char *const *import_names;
    void *imports; /* a structure of as many pointers */
    size_t import_count;

    /* At the first call in a process, and at the first after the library was loaded again. */
    void (*attach)(const struct fl_image *library);
    void (*detach)(void);

    /* Before every call; may be NULL. */
    void (*began)(void);

    /* After any call that did not succeed. Returns the result for the program. */
    int (*failed)(struct fl_op *op, int result);

    /* Before the process ends, in any orderly way, while the driver still works; may be NULL. */
    void (*ending)(void);

    /* Whether a mode may have kept a fault from the program. It may be NULL, and may be called from
     * a signal handler.
     */
    bool (*hid_fault)(void);

    /* For faultline_check, outside any hook: waits for all work, and reports its faults.
     * It may be NULL.
     */
    void (*wait_for_all)(const void *caller);

    /* With --deep, before Python starts the extension module at that path; may be NULL. */
    void (*before_extension)(const char *path);

    /* For faultline_free. Returns the driver's result. */
    int (*free)(const struct faultline_range *range, const void *caller);
};

/* The linker gathers the vendors, so that nothing outside its folder names one. */
#define FL_REGISTER_VENDOR(vendor)                                                                 \
    static const struct fl_vendor *const registered __attribute__((section("fl_vendors"), used)) = \
        &vendor

extern const struct fl_vendor *const __start_fl_vendors[] __attribute__((visibility("hidden")));
extern const struct fl_vendor *const __stop_fl_vendors[] __attribute__((visibility("hidden")));

#define FL_EACH_VENDOR(vendor)                                                                   \
    for (const struct fl_vendor *const *vendor = __start_fl_vendors; vendor < __stop_fl_vendors; \
         vendor++)

/* Any address inside the layer, for lookups that start after it. */
#define FL_IN_LAYER ((const void *)__start_fl_vendors)

extern unsigned fl_vendors_attached; /* how many have their library loaded and in use */

const struct fl_vendor *fl_vendor_of(unsigned platform);

/* The symbol of the first of some imports that its library lacks, or NULL. Each is the address of a
 * field of the vendor's imports, and the list ends with NULL.
 */
const char *fl_vendor_lacks(unsigned platform, const void *const *imports);

/* The vendor's entry in the record; NULL if it is not attached, or there was no room. */
struct fl_driver *fl_vendor_driver(unsigned platform);

/* Forgets the pointers into libraries that are gone, and the ranges of a driver that is. */
void fl_vendors_recheck(const void *caller);

/* Gives the entry to hand out in place of a driver's function; or that function, if it cannot be
 * wrapped because the route already leads to another.
 */
void *fl_hook_wrap(struct fl_hook *hook, enum fl_route route, void *function);

/* What a route forwards to. */
void *fl_hook_next(struct fl_hook *hook, enum fl_route route);

/* Returns false if the call is only to be forwarded to call->next: the layer is off, or this thread
 * is already inside a hook, so that a call counts once however many routes it takes.
 */
bool fl_call_begin(struct fl_call *call, const struct fl_vendor *vendor, size_t hook,
                   enum fl_route route, const void *caller);
int fl_call_end(struct fl_call *call, const struct fl_vendor *vendor, int result);

/* Begins a launch, and says at once what is wrong with it. End it with fl_track_launch_end. */
void fl_call_launch(struct fl_call *call, const struct fl_launch *launch);

extern FL_PER_THREAD bool fl_thread_is_inside;

/* For the layer's work outside any hook: between the two, hooks only forward. The first returns
 * what to pass to the second, which is true if the thread was already inside and may hold locks.
 */
static inline bool fl_thread_enter(void)
{
    if (fl_thread_is_inside || fl_lock_depth)
        return true;
    fl_thread_is_inside = true;
    return false;
}

static inline void fl_thread_leave(bool was_inside)
{
    if (!was_inside)
        fl_thread_is_inside = false;
}

/* Calls the driver; `type` is the function's type, or a function that has it. */
#define FL_FORWARD(call, type, ...)                                               \
    ({                                                                            \
        errno = (call)->error;                                                    \
        __auto_type forwarded_ = ((__typeof__(type) *)(call)->next)(__VA_ARGS__); \
        (call)->error = errno;                                                    \
        forwarded_;                                                               \
    })

/* The same for a call that takes device memory, which must not fail for what guard mode keeps. */
#define FL_ALLOCATE(call, ...)                                                              \
    ({                                                                                      \
        int allocated_;                                                                     \
        do                                                                                  \
            allocated_ = FL_FORWARD(call, __VA_ARGS__);                                     \
        while (allocated_ == (call)->op.platform->full && fl_guard_make_room(&(call)->op)); \
        allocated_;                                                                         \
    })

#endif
