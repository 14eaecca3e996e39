/* The executables and libraries that are loaded, read in place. The dl functions would clear the
 * program's dlerror(), and wait for a lock that a constructor in another thread may hold.
 * All are thread-safe. An image stays valid only as long as it is loaded.
 */
#ifndef FL_PROCESS_IMAGE_H
#define FL_PROCESS_IMAGE_H

#include "base/util.h"

#include <link.h>

struct fl_image {
    const char *path;           /* "" for the program */
    uintptr_t bias, start, end; /* another image may lie in a hole between them */
    const Elf64_Phdr *segments;
    size_t segment_count;
};

/* Visits in load order, until `visit` returns true. Returns whether it did. */
bool fl_images_find(bool (*visit)(const struct fl_image *image, void *data), void *data);

/* From now on, fork waits for walks: glibc leaves their lock held in the child. */
void fl_images_guard_fork(void);

/* Changes whenever anything is loaded or unloaded. */
uint64_t fl_images_epoch(void);

bool fl_image_at(const void *address, struct fl_image *image);

/* Finds the first image whose soname, or else file name, starts with `prefix`. */
bool fl_image_named(const char *prefix, struct fl_image *image);

/* The first definition of a name in an image loaded after the one at `after`, or in any if that
 * is NULL. Unlike RTLD_NEXT, it sees libraries that were opened with RTLD_LOCAL.
 */
void *fl_images_symbol(const void *after, const char *name);

/* Whether the image at `first` was loaded before the one at `second`. */
bool fl_images_precede(const void *first, const void *second);

/* Whether its soname, or else its file name, starts with `prefix`. */
bool fl_image_is(const struct fl_image *image, const char *prefix);

/* Whether it links a library whose soname starts with `prefix`. */
bool fl_image_needs(const struct fl_image *image, const char *prefix);

const void *fl_image_segment(const struct fl_image *image, uint32_t type);
void *fl_image_symbol(const struct fl_image *image, const char *name);

/* The exported function that holds an address; NULL if none does. */
const char *fl_image_function_at(const struct fl_image *image, uintptr_t address);

/* Writes the build id in hex, or "". */
void fl_image_build_id(const struct fl_image *image, char hex[static 129]);

enum fl_import_filter {
    FL_IMPORTS_ALL,
    FL_IMPORTS_CALLS, /* not the pointers that an image takes to functions */
};

/* Gives the function that an import is to lead to, or NULL to leave it. `bound` is where it leads
 * now; NULL if it is still to be bound lazily.
 */
typedef void *fl_import_chooser(const char *name, void *bound, void *data);

/* Asks about each of an image's imports. Returns whether any now leads to a chosen function. */
bool fl_image_rebind(const struct fl_image *image, enum fl_import_filter imports,
                     fl_import_chooser *choose, void *data);

/* Points this image's imports of `name` at `replacement`, and leaves every other caller alone.
 * *original gets the function to forward to. Returns false if it imports no such thing.
 */
bool fl_image_redirect(const struct fl_image *image, const char *name, void *replacement,
                       void **original);

/* Points each of this image's calls to a function whose name starts with `prefix` at what `wrap`
 * returns for it. Pointers that the image takes to those functions stay as they are.
 */
void fl_image_wrap_calls(const struct fl_image *image, const char *prefix,
                         void *(*wrap)(const char *name, void *function));

#endif
