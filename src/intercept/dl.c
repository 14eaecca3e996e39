/* The hooks on dlsym and dlclose. Allocators and sanitizers call dlsym while they start, so for a
 * name that is not a driver's it must not allocate, lock, be instrumented or need a constructor.
 */
#include "intercept/dl.h"

#include "intercept/allocators/source.h"
#include "intercept/deep/variables.h"
#include "intercept/host_watch.h"
#include "intercept/nvtx.h"
#include "process/lock.h"
#include "stack/unwind.h"
#include "writer/stacks.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <strings.h>

/* The version that every glibc has; from 2.34 on, the newer one is the same function. */
#ifdef __x86_64__
#define DLSYM_VERSION "GLIBC_2.2.5"
#else
#define DLSYM_VERSION "GLIBC_2.17"
#endif

typedef void *dlsym_function(void *handle, const char *name);

FL_UNSANITIZED static dlsym_function *next_dlsym(void)
{
    static dlsym_function *next;
    dlsym_function *found = FL_ACQUIRE(next);

    if (!found) {
        /* Another preload may hook it too, and only libc's own can tell. */
        dlsym_function *libc = dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);

        found = libc(RTLD_NEXT, "dlsym");
        FL_PUBLISH(next, found);
    }
    return found;
}

FL_UNSANITIZED void *fl_dl_next(const char *name)
{
    return next_dlsym()(RTLD_NEXT, name);
}

FL_UNSANITIZED struct fl_hook *fl_hook_find(const char *name, const struct fl_vendor **owner)
{
    FL_EACH_VENDOR (vendor) {
        struct fl_hook *hooks = (*vendor)->hooks;

        *owner = *vendor;
        /* All of a vendor's names start with the same two letters. */
        if (name[0] != hooks->symbol[0] || name[1] != hooks->symbol[1])
            continue;
        for (size_t i = 0; i < (*vendor)->hook_count; i++)
            if (strcmp(name, hooks[i].symbol) == 0)
                return &hooks[i];
    }
    return NULL;
}

/* What the caller's own library and its dependencies define. */
static void *find_near(const void *caller, const char *name)
{
    struct fl_image image;
    void *handle = NULL, *found;

    if (fl_image_at(caller, &image) && *image.path)
        handle = dlopen(image.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return NULL;
    found = next_dlsym()(handle, name);
    dlclose(handle);
    return found;
}

/* What dlsym would give the caller, if that may be the driver's function; NULL if unsure. */
static void *find_for(const void *caller, void *handle, const char *name)
{
    void *found;

    if (handle == RTLD_DEFAULT) {
        found = next_dlsym()(handle, name);
        return found ? found : find_near(caller, name);
    }
    if (handle != RTLD_NEXT)
        return next_dlsym()(handle, name);
    /* The first definition that was loaded after the caller, if it is one that we can both see. */
    found = fl_images_symbol(caller, name);
    return found && (found == next_dlsym()(handle, name) || found == find_near(caller, name))
               ? found
               : NULL;
}

/* Before glibc 2.36, RTLD_NEXT sees hidden versions too, and so would find a hook of ours where it
 * should find nothing. If this returns true, dlerror() is set as for that failure.
 */
static bool would_find_only_us(const void *caller, const char *name)
{
    return fl_glibc_is_before("2.36") && fl_images_precede(caller, FL_IN_LAYER) &&
           fl_images_symbol(caller, name) == fl_images_symbol(FL_IN_LAYER, name) &&
           !next_dlsym()(RTLD_NEXT, name);
}

/* UCX rewrites the code of what it looks up, to see every call. Given a hook, it would fail, or
 * miss the frees that take another route. In its "reloc" mode it only calls what it finds.
 */
static bool is_code_patcher(const void *caller)
{
    const char *mode = getenv("UCX_MEM_CUDA_HOOK_MODE");
    struct fl_image image;

    return fl_image_at(caller, &image) && fl_image_is(&image, "libucm") &&
           !(mode && strcasecmp(mode, "reloc") == 0);
}

/* The layer's stand-in for a function that is no driver's, or NULL. It may be too early to read the
 * options.
 */
FL_UNSANITIZED static void *find_stand_in(void *handle, const char *name, const void *caller)
{
    const struct fl_options *options = FL_ACQUIRE(fl_options_known);
    void *found;

    if (*name == *FL_NVTX_ENTRY && strcmp(name, FL_NVTX_ENTRY) == 0)
        return fl_nvtx_entry(handle, next_dlsym(), caller);
    if (!options || !options->enable || !options->host_races || handle == RTLD_NEXT ||
        !fl_host_wrapper(name, NULL))
        return NULL;
    found = next_dlsym()(handle, name);
    return found ? fl_host_wrapper(name, found) : NULL;
}

/* Python looks up this function of an extension module just before it calls it. */
static void note_extension(void *handle, const char *name)
{
    struct fl_image image;

    if (!name || strncmp(name, "PyInit_", strlen("PyInit_")) != 0 ||
        !fl_image_at(next_dlsym()(handle, name), &image))
        return;
    FL_EACH_VENDOR (vendor)
        if ((*vendor)->before_extension)
            (*vendor)->before_extension(image.path);
}

/* Nsight Compute answers a dlopen of libcuda with its own handle. It finds that by the address of
 * dlopen, and so gets the layer's. It is loaded after the layer.
 */
FL_UNSANITIZED static bool is_meant_for_next(const struct link_map *handle, const char *name)
{
    return name && name[0] == 'c' && name[1] == 'u' && handle != RTLD_DEFAULT &&
           handle != RTLD_NEXT && handle->l_ld == _DYNAMIC;
}

struct fl_dl_outcome fl_dlsym(void *handle, const char *name, const void *caller);

FL_UNSANITIZED struct fl_dl_outcome fl_dlsym(void *handle, const char *name, const void *caller)
{
    int error = errno;
    struct fl_dl_outcome outcome = {.jump = next_dlsym()};
    const struct fl_vendor *vendor;
    struct fl_hook *hook = name ? fl_hook_find(name, &vendor) : NULL;
    void *found = hook && !is_code_patcher(caller) ? find_for(caller, handle, name) : NULL;
    struct fl_image image;

    /* The Level Zero loader looks the same names up in its drivers and layers. Any failure is left
     * to the real dlsym, which then sets dlerror() as it always does.
     */
    if (found && fl_image_at(found, &image) && fl_image_is(&image, vendor->library))
        outcome = (struct fl_dl_outcome){.answer = fl_hook_wrap(hook, FL_ROUTE_DLSYM, found)};
    else if (is_meant_for_next(handle, name))
        outcome = (struct fl_dl_outcome){.answer = fl_dl_next(name)};
    else if (hook && handle == RTLD_NEXT && would_find_only_us(caller, name))
        outcome = (struct fl_dl_outcome){.answer = NULL};
    else if (!hook && name && (found = find_stand_in(handle, name, caller)))
        outcome = (struct fl_dl_outcome){.answer = found};
    else if (fl_deep_from_start)
        note_extension(handle, name);
    errno = error;
    return outcome;
}

static uint64_t current_epoch(void)
{
    bool was_inside = fl_thread_enter();
    uint64_t epoch = fl_images_epoch();

    fl_thread_leave(was_inside);
    return epoch;
}

/* Also from inside a hook, since drivers unload libraries of their own. */
static void forget_unloaded(const void *caller)
{
    bool was_inside = fl_thread_enter();

    if (fl_process_phase() == FL_PHASE_RUNNING) {
        fl_unwind_forget();
        fl_stacks_forget();
    }
    fl_vendors_recheck(caller);
    fl_sources_recheck();
    fl_thread_leave(was_inside);
}

/* The real call is outside the layer, since the library's destructors may free GPU memory. */
FL_EXPORT int dlclose(void *handle)
{
    static int (*next)(void *);
    uint64_t epoch = current_epoch();
    int result, error;

    if (!FL_ACQUIRE(next))
        FL_PUBLISH(next, fl_dl_next("dlclose"));
    result = FL_ACQUIRE(next)(handle);
    error = errno;
    if (!fl_lock_depth && current_epoch() != epoch)
        forget_unloaded(__builtin_return_address(0));
    errno = error;
    return result;
}
