/* Maps over a mapping in every way, and prints the results. Usage: double-map ROUTE, which says
 * how it finds cuMemMap: link, dlsym, resolver-v1, resolver-v2 or resolver-per-thread. */
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#include "memory.h"

#define G GRANULE

typedef CUresult resolver_v1(const char *, void **, int, cuuint64_t);

static __typeof__(cuMemMap) *find_map(const char *route)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuGetProcAddress) *resolve = dlsym(driver, "cuGetProcAddress_v2");
    void *found = NULL;

    if (strcmp(route, "link") == 0)
        return cuMemMap;
    if (strcmp(route, "dlsym") == 0)
        return dlsym(driver, "cuMemMap");

    /* Like the runtime, take the resolver from the resolver. */
    bool is_v1 = strcmp(route, "resolver-v1") == 0;
    CHECK(resolve("cuGetProcAddress", &found, is_v1 ? 11030 : 12000, 0, NULL));
    if (is_v1) {
        CHECK(((resolver_v1 *)found)("cuMemMap", &found, 11030, 0));
        return found;
    }
    resolve = found;
    CHECK(resolve("cuMemMap", &found, 12000, strcmp(route, "resolver-v2") == 0 ? 0 : 2, NULL));
    return found;
}

int main(int argc, char **argv)
{
    __typeof__(cuMemMap) *map_at = find_map(argc > 1 ? argv[1] : "link");

    use_device(0);
    CUdeviceptr at = reserve(16 * G) + 4 * G;
    printf("first %d\n", map_at(at, 4 * G, 0, create(4 * G), 0));

    printf("same %d\n", map_at(at, 4 * G, 0, create(4 * G), 0));
    printf("head %d\n", map_at(at - G, 2 * G, 0, create(2 * G), 0));
    printf("tail %d\n", map_at(at + 3 * G, 2 * G, 0, create(2 * G), 0));
    printf("inside %d\n", map_at(at + G, G, 0, create(G), 0));
    printf("enclosing %d\n", map_at(at - G, 6 * G, 0, create(6 * G), 0));

    printf("misaligned %d\n", map_at(at + 4096, G, 0, create(G), 0));
    printf("empty %d\n", map_at(at, 0, 0, create(G), 0));
    printf("no-handle %d\n", map_at(at, G, 0, 0, 0));
    printf("part-of-handle %d\n", map_at(at, G, 0, create(2 * G), 0));

    CHECK(cuMemUnmap(at, 4 * G));
    printf("after-unmap %d\n", map_at(at, 4 * G, 0, create(4 * G), 0));
    return 0;
}
