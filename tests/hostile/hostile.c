#include "hostile.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

void *load_plugin(const char *name, int flags)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s.so", getenv("PLUGINS"), name);
    void *plugin = dlopen(path, RTLD_LAZY | flags);
    if (!plugin)
        give_up(dlerror(), __FILE__, __LINE__);
    return plugin;
}

const struct vendor *load_vendor(const char *name)
{
    const struct vendor *gpu =
        dlsym(load_plugin(strcmp(name, "ze") ? "on-cuda" : "on-ze", 0), "vendor");

    REQUIRE(gpu);
    return gpu;
}

const struct vendor *open_vendor(const char *name)
{
    const struct vendor *gpu = load_vendor(name);

    gpu->open();
    return gpu;
}

void use_memory(const struct vendor *gpu, size_t size)
{
    REQUIRE(gpu->cycle(size) == 0);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const struct scenario *scenario = scenarios; argc > 1 && scenario->name; scenario++) {
        if (strcmp(scenario->name, argv[1]) == 0) {
            scenario->run(argv + 2);
            return 0;
        }
    }
    fprintf(stderr, "usage: %s SCENARIO [ARGUMENT...]\n", argv[0]);
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        fprintf(stderr, "  %s\n", scenario->name);
    return 2;
}
