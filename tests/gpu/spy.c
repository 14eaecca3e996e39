#include "spy.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>

static struct object {
    int fd;
    uint32_t client, parent, handle, class;
} objects[256];

static size_t count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int forward(int fd, unsigned long request, void *argument)
{
    int (*next)(int, unsigned long, ...) = dlvsym(RTLD_NEXT, "ioctl", "SIM_KERNEL");

    if (!next)
        next = dlsym(RTLD_NEXT, "ioctl");
    return next(fd, request, argument);
}

static void remember(int fd, const struct rm_alloc *made)
{
    bool is_channel = (made->class & ~0x0f00U) == 0xc06f;

    if ((is_channel || made->class == RM_CLASS_DEBUGGER) &&
        count < sizeof objects / sizeof *objects)
        objects[count++] =
            (struct object){fd, made->client, made->parent, made->object, made->class};
}

/* An object also dies with its parent. */
static void forget(const struct rm_free *freed)
{
    for (size_t i = count; i-- > 0;)
        if (objects[i].client == freed->client &&
            (objects[i].handle == freed->object || objects[i].parent == freed->object))
            objects[i] = objects[--count];
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);

    int result = forward(fd, request, argument);
    if (result || _IOC_TYPE(request) != 'F')
        return result;
    pthread_mutex_lock(&lock);
    if (_IOC_NR(request) == _IOC_NR(RM_ALLOC))
        remember(fd, argument);
    else if (_IOC_NR(request) == _IOC_NR(RM_FREE))
        forget(argument);
    pthread_mutex_unlock(&lock);
    return result;
}

static bool query(const struct object *object, uint32_t command, void *answer, uint32_t size)
{
    struct rm_control request = {object->client,    object->handle, command, 0,
                                 (uintptr_t)answer, size,           0};

    return forward(object->fd, RM_CONTROL, &request) == 0 && request.status == 0;
}

struct testimony spy_ask(void)
{
    struct testimony heard = {0};

    for (const struct object *object = objects; object < objects + count; object++) {
        struct rm_channel_fault fault = {0};

        if (object->class == RM_CLASS_DEBUGGER) {
            heard.debuggers++;
            heard.refusals +=
                !query(object, RM_READ_DEBUGGER_FAULTS, &heard.debugger, sizeof heard.debugger);
            continue;
        }
        heard.channels++;
        if (!query(object, RM_READ_CHANNEL_FAULT, &fault, sizeof fault))
            heard.refusals++;
        else if (strcmp(fault.name, "NONE") != 0 && !heard.faulted_channels++)
            heard.channel = fault;
    }
    return heard;
}
