#include "writer/modules.h"

#include "base/runtime.h"
#include "process/image.h"
#include "process/memo.h"
#include "process/process.h"
#include "writer/writer.h"

#include <stdlib.h>

static struct {
    struct fl_memo recorded;
    uint64_t epoch;
    struct fl_loaded *loaded; /* the modules of that epoch */
    size_t count;
} modules FL_PER_PROCESS;

static fl_ref add_module(const struct fl_image *image, const char *build_id)
{
    struct fl_module module = {.bias = image->bias, .start = image->start, .end = image->end};
    char *path =
        *image->path == '/' ? NULL : realpath(*image->path ? image->path : "/proc/self/exe", NULL);
    struct stat status;

    module.path = fl_writer_string(path ? path : image->path);
    if (*build_id)
        module.build_id = fl_writer_string(build_id);
    else if (stat(path ? path : image->path, &status) == 0)
        module.stamp = fl_file_stamp(&status);
    free(path);
    return fl_ref_of(fl_writer_add(FL_LIST_MODULES, &module, sizeof module));
}

static bool note_module(const struct fl_image *image, void *data FL_UNUSED)
{
    struct fl_loaded *loaded = fl_try_grow(modules.loaded, modules.count, sizeof *loaded);
    char build_id[129];
    uint64_t key;
    fl_ref ref;

    if (!loaded)
        return true;
    modules.loaded = loaded;
    fl_image_build_id(image, build_id);
    key = fl_mix(fl_hash_bytes(image->path, strlen(image->path)), image->start) ^
          fl_hash_bytes(build_id, strlen(build_id));
    ref = fl_memo_get(&modules.recorded, key);
    if (!ref) {
        ref = add_module(image, build_id);
        fl_memo_set(&modules.recorded, key, ref);
    }
    if (ref) {
        const struct fl_module *module = fl_at(ref);
        bool runtime = module->path && fl_is_runtime_module(fl_at(module->path));

        loaded[modules.count++] =
            (struct fl_loaded){image->bias, image->start, image->end, ref, runtime};
    }
    return false;
}

bool fl_modules_refresh(void)
{
    uint64_t epoch = fl_images_epoch();

    if (epoch == modules.epoch)
        return false;
    modules.count = 0;
    modules.epoch = fl_images_find(note_module, NULL) ? 0 : epoch;
    return true;
}

/* The innermost, since one may lie in a hole of another. */
const struct fl_loaded *fl_module_at(uintptr_t address)
{
    const struct fl_loaded *found = NULL;

    for (size_t i = 0; i < modules.count; i++) {
        const struct fl_loaded *module = &modules.loaded[i];

        if (address > module->start && address <= module->end &&
            (!found || module->start > found->start))
            found = module;
    }
    return found;
}
