/* How a test steers the simulated libcuda.so.1. Build it with `make sim`, and select it with
 * LD_LIBRARY_PATH=BUILD/tests/sim/cuda/.libs. Every function here is thread-safe. Link them, or
 * find them with dlsym if the program must also run on a real driver.
 *
 * The variables are read when the library is loaded:
 *   SIM_CUDA_FAIL=NAME:CODE[:COUNT]  as sim_cuda_fail; without a count, every call fails
 *   SIM_CUDA_NO_FAULT_INFO=1         the kernel driver refuses both fault queries
 *   SIM_CUDA_CHANNEL_DENIES=1        the channel says that a fault was no page fault
 *   SIM_CUDA_NO_VIRTUAL_MEMORY=1     the devices lack virtual memory management
 *   SIM_CUDA_MAP_DELAY_US=N          cuMemMap sleeps this long before it acts, and again after
 *   SIM_CUDA_KERNEL_LOG=PATH         each fault appends its Xid line to this file
 *   SIM_CUDA_QUEUE_DEPTH=N           how many items can be queued, in place of 1,024
 *   SIM_CUDA_VERSION=N               what cuDriverGetVersion says, in place of 13000
 *   SIM_CUDA_OTHER_LAYOUT=1|2        where a CUfunction should have its address, it has a small
 *                                    number, or the next kernel's address; and it has no cubin
 *   SIM_CUDA_OLD_ALLOCATIONS=32|40   allocation ioctls have that size, as on drivers 525 and 530
 *   SIM_CUDA_ASSERTION_FILE=PATH     the file that an assertion names, in place of /src/lookup.cu
 *   SIM_CUDA_LATE_ASSERTIONS=1       an assertion's text comes only if cuCtxSynchronize meets it
 *   SIM_CUDA_BESIDE_A_TOOL=1         making a context turns core dumps off
 *   SIM_CUDA_SLOW_DUMP=N             a dump lasts for N calls, which succeed meanwhile
 *   SIM_CUDA_LATE_SIGN_MS=N          such a dump gives its first sign that long after the fault
 *   SIM_CUDA_DUMP_LIMIT=N            a dump is cut short after N bytes, as on a full disk
 *   SIM_CUDA_DUMP_PADDING=N          a dump has N more bytes, as if of other cubins
 *   SIM_CUDA_WARP_ENDS=1             the faulting warp has ended by the time of the dump
 *   SIM_CUDA_SHARED_ERRORS=1         one context's fault fails all others too
 *   SIM_CUDA_MPS=1                   the devices say that they are shared through MPS
 *   SIM_CUDA_QUERY_LOG=PATH          each query to the kernel driver appends a line to this file
 *   SIM_CUDA_QUERY_TIMEOUT=N         the Nth query times out
 *   CUDA_LAUNCH_BLOCKING=1           a launch of a kernel or graph waits, and returns its fault
 * So are CUDA_ENABLE_COREDUMP_ON_EXCEPTION, CUDA_ENABLE_USER_TRIGGERED_COREDUMP,
 * CUDA_COREDUMP_FILE, and skip_abort in CUDA_COREDUMP_GENERATION_FLAGS.
 *
 * It runs the kernels of examples/cuda-kernels.h and these, under any name that holds theirs, such
 * as read_at_2 or a mangled one. Any other kernel does nothing. Parameters are as the module's
 * `.entry` declares them. These have 8 bytes unless the list says otherwise.
 *   read_at(pointer, offset)             reads the byte at pointer + offset
 *   copy_at(to, u32 tag, from, offset)   copies the byte at from + offset to to, unless that is 0
 *   read_view(u32 tag, {tag, pointer, offset, spare})   read_at, with its arguments in a struct
 *   row_max(pointer, out, offset)        read_at, under the name of examples/train.py's kernel
 *   read_through_table(table, offset)    read_at, with a pointer that it loads from table
 *   fail_assertion(a, b)                 fails with 710 at line 42 + b, and prints three lines
 *   raise_trap(a, b)                     fails with 719
 *   read_in_window(page, address)        fails with 717 at address, or with a fault on that page
 *   never_end(a, b)                      whoever waits for it hangs, and no stream is ever ready
 *
 * A context that was made with core dumps on ignores its page faults once they are turned off.
 * A page fault has a PC only under a core dump. The first `.loc` in a kernel's PTX, with its
 * `.file`, is the line of all of its code.
 *
 * The kernel driver aborts the process at any query that could harm a real GPU.
 *
 * Where it is simpler than a GPU:
 *   - Work runs late: when a call waits for it or queries it, directly or through events and the
 *     legacy stream; or when the queue is full.
 *   - A graph's nodes run in the order in which they were added, and keep only 1 KiB of arguments.
 *   - Each context has its own settings for dumps, as cuda.h says. Driver 580 dumps only contexts
 *     that were made with dumps on, and with the file and flags that the process has at the fault.
 *   - IPC, pool and external imports get a range of the right size, but not the exporter's bytes.
 *   - Devices never run out of memory, but refuse any one request above 80 GiB.
 *   - Its imports are bound when it is loaded. The real library binds them at their first call.
 *   - A sanitizer's own ioctl hides the kernel driver, so no fault address is known under one.
 *   - A sticky error keeps to its context: a newly created one works.
 *   - A mapping may overrun its reservation by any length. A GPU allows it only sometimes.
 */
#ifndef SIM_CUDA_CONTROL_H
#define SIM_CUDA_CONTROL_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

enum sim_cuda_kind {
    SIM_CUDA_DEVICE,
    SIM_CUDA_HOST,
    SIM_CUDA_MANAGED,
    SIM_CUDA_POOL,
    SIM_CUDA_GRAPH,
    SIM_CUDA_REGISTERED,
    SIM_CUDA_IPC,
    SIM_CUDA_EXTERNAL,
    SIM_CUDA_MAPPING,
    SIM_CUDA_RESERVATION
};

struct sim_cuda_range {
    uint64_t base;
    uint64_t size;
    enum sim_cuda_kind kind;
    int device;
};

/* A name stands for a symbol and its variants: "cuMemAlloc" covers cuMemAlloc_v2, and
 * "cuLaunchKernel" covers cuLaunchKernel_ptsz. NULL stands for all. An unknown name aborts. */

/* How often it was called, failed calls included. */
unsigned long sim_cuda_calls(const char *name);

int sim_cuda_dumps_written(void);

/* The next count calls of each variant do nothing and return code. */
void sim_cuda_fail(const char *name, int code, unsigned long count);

/* Runs all work, as the GPU does while the program is busy elsewhere. */
void sim_cuda_let_run(void);

/* Fails every context with that code, as another client's fault does under MPS. */
void sim_cuda_neighbour_faults(int code);

/* The callback runs on the asking thread, before the kernel driver answers a query. */
void sim_cuda_on_query(void (*callback)(void));

/* Queues an address for a coming allocation or reservation; up to 64 can wait. If it is for host
 * memory that the program will touch, the caller provides the pages. */
void sim_cuda_place(uint64_t address);

/* Frees or unmaps the range that starts at base, or else frees the reservation, by no call that
 * a hook could see. Returns 0, or -1 if there is none. */
int sim_cuda_drop(uint64_t base);

/* Lists the live ranges by address, and then the reservations. Returns how many there are, which
 * may be more than capacity. */
size_t sim_cuda_ranges(struct sim_cuda_range *out, size_t capacity);

#pragma GCC visibility pop

#endif
