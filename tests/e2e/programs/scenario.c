#include "config.h"

#include "scenario.h"

struct scenario *scenarios;
const struct gpu *gpu;
const char *argument;

__attribute__((noreturn)) static void give_up(const char *why, const char *name)
{
    fprintf(stderr, "%s: %s\n", why, name);
    exit(2);
}

static const struct gpu *find_vendor(const char *name)
{
#ifdef HAVE_CUDA
    if (strcmp(name, cuda.name) == 0)
        return &cuda;
#endif
#ifdef HAVE_ZE
    if (strcmp(name, ze.name) == 0)
        return &ze;
#endif
    give_up("no such vendor", name);
}

void play(const char *vendor, const char *name, const char *its_argument)
{
    const struct scenario *scenario = scenarios;

    while (scenario && strcmp(scenario->name, name) != 0)
        scenario = scenario->next;
    if (!scenario)
        give_up("no such scenario", name);
    if (!gpu) {
        setlinebuf(stdout);
        gpu = find_vendor(vendor);
        gpu->open();
    }
    argument = its_argument ? its_argument : "";
    scenario->play();
}

void list_call(const char *name)
{
    if (getenv("LIST_CALLS"))
        fprintf(stderr, "%s\n", name);
}

bool route_is(const char *name)
{
    const char *route = getenv("ROUTE");

    return strcmp(route ? route : "dlsym", name) == 0;
}

void *open_driver(const char *soname)
{
    void *driver = dlopen(soname, RTLD_NOW | (route_is("deepbind") ? RTLD_DEEPBIND : RTLD_LOCAL));

    if (!driver)
        give_up("dlopen", dlerror());
    return driver;
}

void *symbol(void *library, const char *name)
{
    void *found = dlsym(library, name);

    if (!found)
        give_up("no such symbol", name);
    return found;
}

void expect(uint64_t got, uint64_t wanted, const char *what, const char *file, int line)
{
    if (got == wanted)
        return;
    fprintf(stderr, "%s:%d: %s is %#llx, not %#llx\n", file, line, what, (unsigned long long)got,
            (unsigned long long)wanted);
    exit(1);
}

struct faultline_range query(const void *ptr)
{
    struct faultline_range range = {0};
    int result = FAULTLINE(query)(ptr, &range, sizeof range);

    EXPECT(result, range.size ? 0 : -ENOENT);
    return range;
}

#define SAME(field) expect((uint64_t)got.field, (uint64_t)wanted.field, #field, file, line)

void expect_range(struct faultline_range wanted, const char *file, int line)
{
    for (size_t half = 0; half <= 2; half++) {
        struct faultline_range got = query((char *)wanted.base + (wanted.size - 1) * half / 2);

        SAME(base);
        SAME(size);
        SAME(platform);
        SAME(kind);
        SAME(device);
        SAME(flags);
        SAME(context);
        SAME(pool);
        SAME(physical_handle);
        SAME(reservation_base);
        SAME(reservation_size);
        SAME(access);
        SAME(residency);
        SAME(resident_devices);
        SAME(references);
        SAME(owner);
    }
}

char *map_new(char *base, size_t size)
{
    OK(gpu->map(base, size, gpu->create(size)));
    OK(gpu->set_access(base, size, FAULTLINE_ACCESS_READ_WRITE));
    return base;
}

void fill_the_device(const char *function)
{
    OK(gpu->free(gpu->allocate(KIB)));
    gpu->fail_once(function);
}

void start_touching(const void *address, bool write)
{
    SAY("address", address);
    OK(gpu->launch(address, write));
}

void meet_the_fault(void)
{
    SAY("wait", gpu->wait());
    SAY("next-launch", gpu->launch(NULL, false));
    SAY("next-wait", gpu->wait());
}

void touch(const void *address, bool write)
{
    start_touching(address, write);
    meet_the_fault();
}
