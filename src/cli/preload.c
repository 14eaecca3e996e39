#include "cli/preload.h"

#include "cli/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LAYER "libfaultline.so"
#define ANY_LINK_ORDER "verify_asan_link_order=0"

/* Relative to the command, so that a moved prefix works. Set by the build. */
#ifndef FL_LIBDIR_FROM_BINDIR
#define FL_LIBDIR_FROM_BINDIR "../lib"
#endif

char *fl_layer_find(struct fl_text *why)
{
    /* The soname is all that a system without the development files has. */
    static const char *const places[] = {".libs/" LAYER, FL_LIBDIR_FROM_BINDIR "/" LAYER,
                                         FL_LIBDIR_FROM_BINDIR "/" LAYER ".0"};
    char *folder = realpath("/proc/self/exe", NULL);
    char *layer = NULL;

    if (!folder) {
        fl_text_add(why, "cannot find " LAYER " without /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < FL_COUNT(places) && !layer; i++) {
        char *path = fl_format("%s/%s", folder, places[i]);

        layer = realpath(path, NULL);
        free(path);
    }
    if (!layer)
        fl_text_add(why, "cannot find " LAYER " in %s/" FL_LIBDIR_FROM_BINDIR " or %s/.libs",
                    folder, folder);
    free(folder);
    return layer;
}

static bool is_named(const char *path, const char *start)
{
    return strncmp(basename(path), start, strlen(start)) == 0;
}

/* These refuse to start, or miss calls, unless they come first. */
static bool is_sanitizer(const char *path)
{
    static const char *const names[] = {"libasan.", "libtsan.", "liblsan.", "libhwasan.",
                                        "libclang_rt."};

    for (size_t i = 0; i < FL_COUNT(names); i++)
        if (is_named(path, names[i]))
            return true;
    return false;
}

static void append(struct fl_text *list, const char *entry)
{
    fl_text_raw(list, ":", list->length != 0);
    fl_text_raw(list, entry, strlen(entry));
}

static void set_list(const char *name, struct fl_text *list)
{
    fl_setenv(name, fl_need_text(list));
    fl_text_free(list);
}

static void add_preload(const char *layer)
{
    const char *old = getenv("LD_PRELOAD");
    char *entries = fl_need(strdup(old ? old : ""));
    struct fl_text list = {0};
    bool added = false;

    for (char *rest = entries, *entry; (entry = strsep(&rest, ": "));) {
        /* A second copy of the layer would see each call again. */
        if (!*entry || is_named(entry, LAYER))
            continue;
        if (!added && !is_sanitizer(entry)) {
            append(&list, layer);
            added = true;
        }
        append(&list, entry);
    }
    if (!added)
        append(&list, layer);
    set_list("LD_PRELOAD", &list);
    free(entries);
}

static void add_search_folder(const char *layer)
{
    const char *old = getenv("LD_LIBRARY_PATH");
    struct fl_text list = {0};

    append(&list, old ? old : "");
    append(&list, "");
    fl_text_raw(&list, layer, (size_t)(strrchr(layer, '/') - layer));
    set_list("LD_LIBRARY_PATH", &list);
}

/* A shared AddressSanitizer refuses to start behind a preload. The layer's own default options say
 * the same, but a program's replace them. The user's come later, and so win.
 */
static void allow_address_sanitizer(void)
{
    const char *old = getenv("ASAN_OPTIONS");
    struct fl_text list = {0};

    if (old && strstr(old, ANY_LINK_ORDER))
        return;
    append(&list, ANY_LINK_ORDER);
    if (old && *old)
        append(&list, old);
    set_list("ASAN_OPTIONS", &list);
}

/* The loader splits LD_PRELOAD at blanks and colons, and LD_LIBRARY_PATH at colons and semicolons.
 * Neither has a way to quote them.
 */
bool fl_layer_preload(const char *layer, struct fl_text *why)
{
    bool has_blank = strchr(layer, ' ');

    if (strpbrk(layer, has_blank ? ":;" : ":")) {
        fl_text_add(why,
                    "the dynamic loader cannot preload %s, because the path has a %s: "
                    "move faultline to a folder without one",
                    layer, strchr(layer, ':') ? "colon" : "semicolon");
        return false;
    }
    if (has_blank)
        add_search_folder(layer);
    add_preload(has_blank ? basename(layer) : layer);
    allow_address_sanitizer();
    return true;
}
