/* Scenarios for dlsym and dlerror. This program links no driver. */
#include "hostile.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#define FIRST_DLSYM "GLIBC_2.2.5"
#else
#define FIRST_DLSYM "GLIBC_2.17"
#endif

typedef void look_up_fn(void *handle, const char *name, void **found);

/* What a program that was built before glibc 2.34 imports. */
void *old_dlsym(void *handle, const char *name);
__asm__(".symver old_dlsym, dlsym@" FIRST_DLSYM);

static const char *file_of(const void *address)
{
    Dl_info info;

    return address && dladdr(address, &info) ? basename(info.dli_fname) : "nothing";
}

static const char *last_error(void)
{
    const char *error = dlerror();

    return error ? error : "none";
}

/* Only the plugin's own scope holds the plugin. */
static void callers(char **arguments)
{
    look_up_fn *look_up_there = dlsym(load_plugin("neighbour", 0), "look_up_here");
    void *found;

    printf("default-here %s\n", file_of(dlsym(RTLD_DEFAULT, "cudnnCreate")));
    look_up_there(RTLD_DEFAULT, "cudnnCreate", &found);
    printf("default-there %s\n", file_of(found));
    look_up_there(RTLD_NEXT, "getpgrp", &found);
    printf("next-there %s\n", file_of(found));
}

static void next_in_preload(char **arguments)
{
    printf("first %s\n", file_of(dlsym(RTLD_NEXT, "getpgrp")));
    printf("first-by-old-dlsym %s\n", file_of(old_dlsym(RTLD_NEXT, "getpgrp")));
    printf("forwards %d\n", getpgrp() == getpgid(0));
}

static void similar_names(char **arguments)
{
    void *neighbour = load_plugin("neighbour", 0), *other = dlopen("libm.so.6", RTLD_NOW);

    for (char **name = arguments; *name; name++)
        printf("%s %s, %s\n", *name, file_of(dlsym(neighbour, *name)),
               file_of(dlsym(other, *name)));
}

static void absent(char **arguments)
{
    void *program = dlopen(NULL, RTLD_NOW);

    for (char **name = arguments; *name; name++) {
        printf("%s %s, ", *name, file_of(dlsym(RTLD_DEFAULT, *name)));
        printf("%s, ", file_of(dlsym(RTLD_NEXT, *name)));
        printf("%s, ", dlerror() ? "an error" : "no error");
        printf("%s, ", file_of(old_dlsym(program, *name)));
        puts(last_error());
    }
}

static void print_state(const char *label)
{
    int number = errno;

    printf("%s errno %d, dlerror %s\n", label, number, last_error());
    errno = EDOM;
}

static void errors_of_lookups(char **arguments)
{
    void *driver = dlopen(arguments[0], RTLD_NOW);

    REQUIRE(driver);
    errno = EDOM;
    for (char **name = arguments + 1; *name; name++) {
        REQUIRE(!dlsym(driver, "an_earlier_failure"));
        (void)dlsym(driver, *name);
        print_state(*name);
    }
    REQUIRE(dlclose(load_plugin("neighbour", 0)) == 0);
    print_state("dlclose");
}

static void errors_across_calls(char **arguments)
{
    const struct vendor *gpu = open_vendor(arguments[0]);

    REQUIRE(!dlsym(RTLD_DEFAULT, "an_earlier_failure"));
    errno = EDOM;
    struct block block = gpu->allocate(FAULTLINE_KIND_HOST, 4096);
    print_state("allocate");
    REQUIRE(gpu->release(block) == 0);
    print_state("free");
    REQUIRE(gpu->release(block) != 0);
    print_state("double-free");
}

struct race {
    pthread_barrier_t start;
    void *driver;
    char **names;
};

static void *look_up_repeatedly(void *shared)
{
    struct race *race = shared;

    pthread_barrier_wait(&race->start);
    void *first = dlsym(race->driver, race->names[0]);
    for (int round = 0; round < 2000; round++) {
        for (char **name = race->names; *name; name++)
            REQUIRE(dlsym(race->driver, *name));
        REQUIRE(dlsym(race->driver, race->names[0]) == first);
        REQUIRE(dlsym(RTLD_NEXT, "getpgrp"));
    }
    return first;
}

static void eight_threads(char **arguments)
{
    struct race race = {.driver = dlopen(arguments[0], RTLD_NOW), .names = arguments + 1};
    pthread_t threads[8];
    size_t agreeing = 0;

    REQUIRE(race.driver && pthread_barrier_init(&race.start, NULL, COUNT(threads)) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, look_up_repeatedly, &race) == 0);
    for (size_t i = 0; i < COUNT(threads); i++) {
        void *found;

        pthread_join(threads[i], &found);
        agreeing += found == dlsym(race.driver, race.names[0]);
    }
    printf("agreeing %zu\n", agreeing);
}

static void both_versions(char **arguments)
{
    void *driver = dlopen(arguments[0], RTLD_NOW);

    REQUIRE(driver);
    printf("new %s\n", file_of(dlsym(driver, arguments[1])));
    printf("old %s\n", file_of(old_dlsym(driver, arguments[1])));
}

const struct scenario scenarios[] = {
    {"callers", callers},
    {"next-in-preload", next_in_preload},
    {"similar-names", similar_names},
    {"absent", absent},
    {"errors-of-lookups", errors_of_lookups},
    {"errors-across-calls", errors_across_calls},
    {"eight-threads", eight_threads},
    {"both-versions", both_versions},
    {0},
};
