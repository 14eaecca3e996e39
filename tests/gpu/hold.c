/* Preloaded by sharing.py. It holds a program just before the driver first opens the GPU, until the
 * program's turn comes. So a framework's start, which takes seconds, costs the GPU no time.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEVICES "/dev/nvidia"

/* Without the folder nobody will give a turn, and the program must not take one. */
static void wait_for_turn(void)
{
    int folder = (int)syscall(SYS_openat, AT_FDCWD, getenv("GPU_TURN"), O_PATH | O_CLOEXEC);

    while (faccessat(folder, "given", F_OK, 0) != 0) {
        if (mkdirat(folder, "wanted", 0777) != 0 && errno != EEXIST)
            _exit(125);
        usleep(5000);
    }
    close(folder);
}

__attribute__((visibility("default"))) int hold_open(const char *path, int flags,
                                                     ...) __asm__("open");
__attribute__((visibility("default"), alias("open"))) int hold_open64(const char *path, int flags,
                                                                      ...) __asm__("open64");

int hold_open(const char *path, int flags, ...)
{
    va_list rest;
    mode_t mode;

    va_start(rest, flags);
    mode = va_arg(rest, mode_t);
    va_end(rest);
    if (path && strncmp(path, DEVICES, strlen(DEVICES)) == 0)
        wait_for_turn();
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
