/* Scenarios in which the process changes under the layer. The first argument names the vendor. */
#include "hostile.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static const struct vendor *gpu;
static struct block kept[2];
static bool stop;

static void open_and_keep(const char *vendor)
{
    gpu = open_vendor(vendor);
    kept[0] = gpu->allocate(FAULTLINE_KIND_DEVICE, 1000);
    kept[1] = gpu->allocate(FAULTLINE_KIND_DEVICE, 2000);
}

static void await(pid_t child)
{
    int status;

    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* Every kind of memory, a finding if asked, and a fault if asked. */
static void work(char **arguments)
{
    static const enum faultline_kind kinds[] = {FAULTLINE_KIND_HOST, FAULTLINE_KIND_SHARED,
                                                FAULTLINE_KIND_MAPPING, FAULTLINE_KIND_DEVICE};
    struct block block;

    gpu = open_vendor(arguments[0]);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        block = gpu->allocate(kinds[i], 2 * GRANULE);
        REQUIRE(gpu->release(block) == 0);
    }
    for (char **option = arguments + 1; *option; option++)
        printf("%s %#x\n", *option,
               strcmp(*option, "fault") ? gpu->release(block) : gpu->touch(block.base));
    /* A report has not made the thread forget its id. This signal is ignored. */
    REQUIRE(raise(SIGURG) == 0);
}

/* Enough neighbours to split a cell of the range map. */
static void crowd(char **arguments)
{
    static struct block blocks[70];
    __typeof__(&faultline_tag) tag = dlsym(RTLD_DEFAULT, "faultline_tag");

    gpu = open_vendor(arguments[0]);
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = gpu->allocate(FAULTLINE_KIND_DEVICE, 512);
    if (tag)
        tag(blocks[0].base, "a slab", NULL);
    for (size_t i = 0; i < COUNT(blocks); i++)
        REQUIRE(gpu->release(blocks[i]) == 0);
    work(arguments);
}

static int be_child(void *unused)
{
    REQUIRE(gpu->release(kept[0]) == 0);
    use_memory(gpu, 3000);
    exit(0);
}

static int leave_at_once(void *unused)
{
    exit(0);
}

static pid_t start_true(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

    if (child == 0) {
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    return child;
}

static pid_t start_child(const char *how)
{
    static char stack[1 << 20] __attribute__((aligned(16)));
    char *top = stack + sizeof stack;

    if (strcmp(how, "clone") == 0)
        return clone(be_child, top, SIGCHLD, NULL);
    if (strcmp(how, "clone-and-exit") == 0)
        return clone(leave_at_once, top, SIGCHLD, NULL);
    if (strcmp(how, "vfork-and-exec") == 0)
        return start_true();
    pid_t child = fork();
    return child ? child : be_child(NULL);
}

/* Dies without a clean exit, so that the record stays. */
static void child(char **arguments)
{
    open_and_keep(arguments[0]);
    await(start_child(arguments[1]));
    REQUIRE(gpu->release(kept[1]) == 0);
    printf("kept %p\nfreed %p\n", kept[0].base, kept[1].base);
    raise(SIGKILL);
}

static void *churn(void *unused)
{
    while (!__atomic_load_n(&stop, __ATOMIC_RELAXED))
        use_memory(gpu, 4096);
    return NULL;
}

/* No child may inherit a lock that another thread held. */
static void fork_while_busy(char **arguments)
{
    pthread_t threads[3];

    open_and_keep(arguments[0]);
    for (size_t i = 0; i < COUNT(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    for (int i = 0; i < 30; i++)
        await(start_child("fork"));
    __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

/* Newer loaders refuse every call once the exit has reached them, with or without the layer. */
static void *churn_into_exit(void *unused)
{
    for (;;)
        REQUIRE(gpu->cycle(4096) == 0 || __atomic_load_n(&stop, __ATOMIC_ACQUIRE));
    return NULL;
}

/* Returning from main runs the destructors under the other threads' feet. */
static void exit_while_busy(char **arguments)
{
    pthread_t thread;

    open_and_keep(arguments[0]);
    for (int i = 0; i < 3; i++)
        REQUIRE(pthread_create(&thread, NULL, churn_into_exit, NULL) == 0);
    usleep(20000);
    __atomic_store_n(&stop, true, __ATOMIC_SEQ_CST);
}

static void replace(char **arguments)
{
    open_and_keep(arguments[0]);
    execvp(arguments[1], arguments + 1);
    perror("execvp");
    printf("kept %p\n", kept[0].base);
    raise(SIGKILL);
}

static void free_at_exit(void)
{
    REQUIRE(gpu->release(kept[0]) == 0);
    puts("atexit freed");
}

static bool free_in_destructor;

__attribute__((destructor)) static void destructor(void)
{
    if (free_in_destructor) {
        REQUIRE(gpu->release(kept[1]) == 0);
        puts("destructor freed");
    }
}

/* The handler is registered before the first GPU call, so it runs after any of the layer's. */
static void late_frees(char **arguments)
{
    gpu = load_vendor(arguments[0]);
    atexit(free_at_exit);
    free_in_destructor = true;
    open_and_keep(arguments[0]);
}

static void allocate_many(void)
{
    for (int i = 0; i < 20000; i++)
        gpu->allocate(FAULTLINE_KIND_DEVICE, 256);
    printf("last %p\n", gpu->allocate(FAULTLINE_KIND_DEVICE, 5000).base);
}

/* As a daemon does. The numbers then go to the program's own file, which must stay empty. */
static void close_descriptors(char **arguments)
{
    struct stat status;

    open_and_keep(arguments[0]);
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    for (int fd = 3; fd < 64; fd++)
        REQUIRE(open("mine", O_RDWR | O_CREAT, 0600) == fd);
    allocate_many();
    for (int fd = 3; fd < 64; fd++)
        REQUIRE(fstat(fd, &status) == 0 && status.st_size == 0);
}

static void change_folder(char **arguments)
{
    open_and_keep(arguments[0]);
    REQUIRE(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    allocate_many();
}

static void *work_in_thread(void *arguments)
{
    work(arguments);
    return NULL;
}

static void small_stack(char **arguments)
{
    pthread_attr_t attributes;
    pthread_t thread;

    load_vendor(arguments[0]);
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN + 8192) == 0);
    REQUIRE(pthread_create(&thread, &attributes, work_in_thread, arguments) == 0);
    pthread_join(thread, NULL);
}

static char **coroutine_arguments;

static void work_in_coroutine(void)
{
    work(coroutine_arguments);
}

/* As under Argobots or Julia: a stack that the thread knows nothing of, between two holes. */
static void coroutine(char **arguments)
{
    const size_t size = 64 << 10;
    char *area = mmap(NULL, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t caller, callee;

    REQUIRE(area != MAP_FAILED && mprotect(area + size, size, PROT_READ | PROT_WRITE) == 0);
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = area + size, .ss_size = size};
    callee.uc_link = &caller;
    coroutine_arguments = arguments;
    makecontext(&callee, work_in_coroutine, 0);
    swapcontext(&caller, &callee);
}

/* A cancellation that is pending must not strike inside the layer, which may hold a lock. */
static void *allocate_while_cancelled(void *finished)
{
    pthread_cancel(pthread_self());
    for (int i = 0; i < 20000; i++)
        kept[0] = gpu->allocate(FAULTLINE_KIND_DEVICE, 256);
    REQUIRE(gpu->release(kept[0]) == 0);
    REQUIRE(gpu->release(kept[0]) != 0);
    *(bool *)finished = true;
    pthread_testcancel();
    return NULL;
}

static void cancelled(char **arguments)
{
    bool finished = false;
    pthread_t thread;
    void *result;

    gpu = open_vendor(arguments[0]);
    REQUIRE(pthread_create(&thread, NULL, allocate_while_cancelled, &finished) == 0);
    pthread_join(thread, &result);
    use_memory(gpu, 1000);
    printf("finished %d\ncancelled %d\n", finished, result == PTHREAD_CANCELED);
}

/* Takes the pages of whatever was unloaded, so that the next load lands elsewhere. */
static void occupy(const void *address)
{
    Dl_info info;

    if (!dladdr(address, &info))
        (void)mmap((void *)((uintptr_t)address & ~(uintptr_t)0xffff), 0x10000, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* The arguments go on with the driver's library and one of its functions. */
static void reload(char **arguments)
{
    for (size_t round = 1; round <= 12; round++) {
        void *plugin = load_plugin(strcmp(arguments[0], "ze") ? "on-cuda" : "on-ze", 0);
        void *driver = dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD);
        void *inside = dlsym(driver, arguments[2]);

        gpu = dlsym(plugin, "vendor");
        gpu->open();
        use_memory(gpu, round * 1000);
        REQUIRE(inside && dlclose(driver) == 0 && dlclose(plugin) == 0);
        printf("still-loaded %d\n", dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD) != NULL);
        occupy(inside);
    }
}

const struct scenario scenarios[] = {
    {"work", work},
    {"crowd", crowd},
    {"child", child},
    {"fork-while-busy", fork_while_busy},
    {"exit-while-busy", exit_while_busy},
    {"exec", replace},
    {"late-frees", late_frees},
    {"close-descriptors", close_descriptors},
    {"change-folder", change_folder},
    {"small-stack", small_stack},
    {"coroutine", coroutine},
    {"cancelled", cancelled},
    {"reload", reload},
    {0},
};
