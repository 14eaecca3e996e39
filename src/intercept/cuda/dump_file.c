#include "intercept/cuda/dump_file.h"

#include "process/image.h"
#include "process/io.h"
#include "process/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A dump is nearly all cubins, and PyTorch's has some 40 MiB of them. */
#define MAX_SIZE ((off_t)(256 * FL_MIB))

/* Old headers lack these. */
#define SEALABLE 3     /* MFD_CLOEXEC | MFD_ALLOW_SEALING */
#define ADD_SEALS 1033 /* F_ADD_SEALS */
#define SEAL_GROW 4    /* F_SEAL_GROW */

static int file FL_PER_PROCESS; /* 0 for none */
static bool allowed FL_PER_PROCESS;
static FILE *(*next_fopen)(const char *path, const char *mode);

static void replace_file(int fd)
{
    fd = __atomic_exchange_n(&file, fd, __ATOMIC_ACQ_REL);
    if (fd)
        close(fd);
}

/* Gives the descriptor for the driver, or -1. Past the process's limit, a write would kill it. */
static int create(void)
{
    struct rlimit limit;
    int fd, kept;

    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur <= (rlim_t)MAX_SIZE)
        return -1;
    fd = (int)syscall(SYS_memfd_create, "faultline-dump", SEALABLE);
    if (fd > STDERR_FILENO && ftruncate(fd, MAX_SIZE) == 0 &&
        fcntl(fd, ADD_SEALS, SEAL_GROW) == 0 &&
        (kept = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0) {
        replace_file(kept);
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

static FILE *watch_fopen(const char *path, const char *mode)
{
    int fd = path && strcmp(path, FL_DUMP_NAME) == 0 && FL_ACQUIRE(allowed) ? create() : -1;
    FILE *stream = fd >= 0 ? fdopen(fd, mode) : NULL;

    if (!stream && fd >= 0)
        close(fd);
    return stream ?: FL_ACQUIRE(next_fopen)(path, mode);
}

static bool watch_image(const struct fl_image *image, void *data FL_UNUSED)
{
    if (fl_image_is(image, "libcuda.so") || fl_image_is(image, "libcudadebugger.so"))
        fl_image_redirect(image, "fopen", watch_fopen, (void **)&next_fopen);
    return false;
}

void fl_dump_file_watch(void)
{
    fl_images_find(watch_image, NULL);
}

void fl_dump_file_allow(void)
{
    FL_PUBLISH(allowed, true);
}

const char *fl_dump_file_take(struct fl_text *dump)
{
    int fd = __atomic_exchange_n(&file, 0, __ATOMIC_ACQ_REL);
    off_t written;

    FL_PUBLISH(allowed, false);
    if (!fd)
        return "no file was written";
    written = lseek(fd, 0, SEEK_HOLE);
    if (written > 0 && written < MAX_SIZE && lseek(fd, 0, SEEK_SET) == 0)
        fl_read_all(fd, dump, (size_t)written);
    close(fd);
    if (written == MAX_SIZE)
        return "it was cut short at 256 MiB";
    return dump->failed ? "there is no memory to read it" : NULL;
}
