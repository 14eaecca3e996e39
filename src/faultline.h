/* faultline: ask the preloaded layer about GPU memory, whichever platform allocated it.
 *
 * Every function is thread-safe, leaves errno alone, and returns 0 or a negative errno.
 * None may be called from a signal handler, but the exit handlers that one runs may use them.
 * Link with `pkg-config --libs faultline`.
 */
#ifndef FAULTLINE_H
#define FAULTLINE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases may add values to each enumeration. None changes its number. */

enum faultline_platform {
    FAULTLINE_PLATFORM_CUDA = 1,
    FAULTLINE_PLATFORM_LEVEL_ZERO = 2
};

enum faultline_kind {
    FAULTLINE_KIND_DEVICE = 1,      /* cuMemAlloc, cuMemAllocPitch, zeMemAllocDevice */
    FAULTLINE_KIND_HOST = 2,        /* cuMemAllocHost, cuMemHostAlloc, zeMemAllocHost */
    FAULTLINE_KIND_SHARED = 3,      /* cuMemAllocManaged, zeMemAllocShared */
    FAULTLINE_KIND_POOL = 4,        /* cuMemAllocAsync, cuMemAllocFromPoolAsync */
    FAULTLINE_KIND_GRAPH = 5,       /* a graph's own: it exists only while the graph says so */
    FAULTLINE_KIND_REGISTERED = 6,  /* the program's host memory, made known to a driver */
    FAULTLINE_KIND_IPC = 7,         /* another process's memory */
    FAULTLINE_KIND_EXTERNAL = 8,    /* another API's memory, or a module's variable */
    FAULTLINE_KIND_MAPPING = 9,     /* cuMemMap, zeVirtualMemMap */
    FAULTLINE_KIND_RESERVATION = 10 /* reserved addresses, where nothing is mapped */
};

enum faultline_access {
    FAULTLINE_ACCESS_NONE = 0,
    FAULTLINE_ACCESS_READ = 1,
    FAULTLINE_ACCESS_READ_WRITE = 3
};

enum faultline_residency {
    FAULTLINE_RESIDENCY_IMPLICIT = 0, /* the platform has no residency calls (CUDA) */
    FAULTLINE_RESIDENCY_NEVER = 1,    /* nobody has made it resident */
    FAULTLINE_RESIDENCY_RESIDENT = 2, /* on the devices in resident_devices */
    FAULTLINE_RESIDENCY_EVICTED = 3   /* from every device on which it was resident */
};

enum faultline_flag {
    FAULTLINE_FLAG_GUARDED = 1, /* served by guard mode */
    FAULTLINE_FLAG_DANGLING = 2 /* a mapping whose physical memory was destroyed */
};

#define FAULTLINE_NO_DEVICE (-1)
#define FAULTLINE_TAG_MAX 64 /* bytes of a tag, its terminator included */

/* Grows only at its end. A field that does not apply is zero, except for device. */
struct faultline_range {
    void *base;
    size_t size;
    uint32_t platform; /* enum faultline_platform */
    uint32_t kind;     /* enum faultline_kind */
    int32_t device;    /* the platform's ordinal, or FAULTLINE_NO_DEVICE */
    uint32_t flags;    /* enum faultline_flag, or-ed */
    void *context;     /* CUcontext or ze_context_handle_t */
    void *pool;        /* CUmemoryPool */

    /* A mapping's CUmemGenericAllocationHandle or ze_physical_mem_handle_t. */
    uint64_t physical_handle;
    void *reservation_base;
    size_t reservation_size;

    uint32_t access;           /* enum faultline_access: the most that any device has */
    uint32_t residency;        /* enum faultline_residency */
    uint32_t resident_devices; /* bit n is device n */
    uint32_t references;       /* 1, or more if it was opened or imported repeatedly */

    void *owner;     /* from faultline_tag */
    const char *tag; /* from faultline_tag, or NULL; valid until the process ends */
};

/* Describes the range that holds ptr, without a call to any driver. Pass sizeof *out as out_size:
 * a smaller size gets the fields that fit, and a larger one gets zeros after them.
 *   -ENOENT  no tracked range holds ptr; *out is unchanged
 *   -EINVAL  out is NULL, and out_size is not 0
 *   -EDEADLK a signal interrupted the layer on this thread, and its handler has not returned
 */
int faultline_query(const void *ptr, struct faultline_range *out, size_t out_size);

/* Frees the allocation that starts at ptr, through whichever platform allocated it.
 *   -ENOENT  no tracked range holds ptr
 *   -EINVAL  ptr is an interior pointer, or in a mapping, reservation, import or graph allocation
 *   -EIO     the driver refused; the allocation is still live
 *   -ENOSYS  the driver lacks the function
 *   -EDEADLK as for faultline_query
 */
int faultline_free(void *ptr);

/* Names the range that holds ptr, for queries and reports, and notes who owns it. The name is
 * copied, and the owner is never dereferenced. A NULL name removes the name.
 *   -ENOENT        no tracked range holds ptr
 *   -ENAMETOOLONG  the name needs more than FAULTLINE_TAG_MAX bytes
 *   -ENOMEM        there is no room for another distinct name
 *   -EDEADLK       as for faultline_query
 */
int faultline_tag(const void *ptr, const char *name, void *owner);

/* Blocks are what a pool hands out of a range. One allocator's never overlap, but they may lie
 * inside another's. A pool may ignore the results of its reports.
 *
 * caller is the return address at which the stack starts: pass __builtin_return_address(0) from the
 * pool's own function, so that reports name the line that called the pool; or else NULL.
 */

/* Grows only at its end. */
struct faultline_block {
    void *base;
    size_t size;
    uint32_t platform;     /* enum faultline_platform */
    int32_t device;        /* the platform's ordinal, or FAULTLINE_NO_DEVICE */
    const char *allocator; /* "pytorch", "cupy", "umf" or as reported; lasts as the process does */
    void *pool;            /* umf_memory_pool_handle_t, or as reported; or NULL */
};

/* Reports that a pool hands out size bytes at base. It ends any live block of the same allocator
 * that it overlaps. The name is copied. pool is any value that queries should give back, or NULL.
 *   -ENOENT        no tracked range holds base
 *   -EINVAL        the name is NULL or empty, size is 0, or the span wraps
 *   -ENAMETOOLONG  the name needs more than FAULTLINE_TAG_MAX bytes
 *   -ENOSPC        the process has too many names of allocators
 *   -ENOMEM        the record has no room
 *   -ENOTSUP       FAULTLINE_BLOCKS is off
 *   -EDEADLK       as for faultline_query
 */
int faultline_block_allocated(const char *allocator, void *pool, const void *base, size_t size,
                              const void *caller);

/* Reports that a pool takes back the block at base. Call it before handing that out again.
 *   -ENOENT        no live block of that allocator starts at base
 *   -EINVAL        the name is NULL or empty
 *   -ENAMETOOLONG  the name needs more than FAULTLINE_TAG_MAX bytes
 *   -ENOMEM        the record has no room
 *   -ENOTSUP       FAULTLINE_BLOCKS is off
 *   -EDEADLK       as for faultline_query
 */
int faultline_block_freed(const char *allocator, const void *base, const void *caller);

/* The same for each of the allocator's blocks that overlaps size bytes at base. There may be none.
 *   -ENOENT        the layer has seen no GPU call
 *   -EINVAL        the name is NULL or empty, size is 0, or the span wraps
 *   -ENAMETOOLONG  the name needs more than FAULTLINE_TAG_MAX bytes
 *   -ENOMEM        the record has no room
 *   -ENOTSUP       FAULTLINE_BLOCKS is off
 *   -EDEADLK       as for faultline_query
 */
int faultline_block_reset(const char *allocator, const void *base, size_t size, const void *caller);

/* Describes the innermost live block that holds ptr: a framework's, UMF's, or a reported one.
 * out_size is as for faultline_query.
 *   -ENOENT        no live block holds ptr; *out is unchanged
 *   -EINVAL        out is NULL, and out_size is not 0
 *   -ENOTSUP       FAULTLINE_BLOCKS is off
 *   -EDEADLK       as for faultline_query
 */
int faultline_block_query(const void *ptr, struct faultline_block *out, size_t out_size);

/* Names what the whole process is doing from now on, such as a test. A fault's report shows the
 * name that stood at the culprit's launch. It is copied, and cut if it is very long. NULL removes
 * it.
 */
int faultline_mark(const char *name);

/* Grows only at its end. */
struct faultline_problems {
    uint64_t faults;   /* after one, its context is of no more use */
    uint64_t findings; /* repeats included; not those that are suppressed, or say "may" */
};

/* For the end of a test. Waits for all GPU work, looks for overruns in guard mode, and counts the
 * problems since the previous call. out_size is as for faultline_query. Unless report is NULL,
 * *report gets their text, for the caller to free(); or NULL if there is none.
 *   -ENOMEM  the layer has run out of memory; the results hold what is known
 *   -EINVAL  out is NULL, and out_size is not 0
 *   -EDEADLK the thread is inside a call of a driver or of the layer
 */
int faultline_check(struct faultline_problems *out, size_t out_size, char **report);

#ifdef __cplusplus
}
#endif

#endif
