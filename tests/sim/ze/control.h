/* What tests can ask of the simulated Level Zero driver. Every control is thread-safe.
 *
 * The real loader loads the driver when ZE_ENABLE_ALT_DRIVERS holds the path of libze_sim.so.
 * It has two devices of two tiles each, and follows Intel's driver, NEO:
 *
 * Work       runs as late as it may: when somebody waits for it or asks about it.
 * Addresses  are reused at once. Blocks below 4 KiB are pooled: they share pages, and an access
 *            faults only if no block on its page allows it. Freeing an interior pointer frees the
 *            whole block, but succeeds and frees nothing if the block is pooled.
 * Residency  Copies and fills reach any live memory. A kernel reaches what was made resident, the
 *            kinds named by zeKernelSetIndirectAccess, and its pointer arguments, except for host
 *            USM. An eviction also takes memory away from work that was submitted before it.
 * IPC        Opening a pooled block, or a handle taken at an interior pointer, gives an interior
 *            pointer. Opening again gives the same pointer, and needs another close. Bytes are
 *            shared within a process only.
 * Kernels    Any bytes are a module. Work-item i handles the i-th uint32_t. Other names do nothing.
 *              read_words(from)   write_words(to)   copy_words(from, to)
 *              read_indirect(s)   write_indirect(s)    s is struct { uint32_t *p; }, by value
 *              read_view(uint32_t, s)                  s has 32 bytes, and starts with the pointer
 * Graphs     run their work in the order of capture. One capture runs at a time.
 * Extensions zexDriverImportExternalPointer, zexDriverReleaseImportedPointer,
 *            zexDriverGetHostPointerBaseAddress, zexMemGetIpcHandles, zexMemOpenIpcHandles,
 *            zexCounterBasedEventCreate2, and the others in calls.h.
 *
 * Variables, read when the driver is loaded; the default comes first:
 *   SIM_ZE_FAULT           abort    NEO's line on stderr and stdout, then abort(). As in NEO, it
 *                                   calls vfprintf through a pointer in .data, not through the PLT
 *                          lost     waits and submissions return DEVICE_LOST
 *                          unknown  waits succeed, and later submissions return ERROR_UNKNOWN
 *   SIM_ZE_KERNEL_LOG      a file to which lost and unknown append the kernel's lines
 *   SIM_ZE_KERNEL_DRIVER   xe, i915: whose lines
 *   SIM_ZE_ADDRESS_BITS    57, 48: device pointers are sign-extended from that width
 *   SIM_ZE_UNMAP           all (every mapping wholly inside), first (the one at the pointer)
 *   SIM_ZE_VIRTUAL_MEMORY  on, off
 *   SIM_ZE_MAP_ONCE        off, on: refuse to map physical memory twice, as the latest NEO does
 *   SIM_ZE_FREE_WAITS      off, on: zeMemFreeExt honours its policy
 *   SIM_ZE_ARGUMENT_SIZES  on, off: it has zexKernelGetArgumentSize
 *   SIM_ZE_IPC             distinct, plain: handles of one size differ only in their first 4 bytes
 *   SIM_ZE_CACHE           off, on: freed blocks of up to 256 MiB stay mapped
 *   SIM_ZE_SCRATCH         off, on: a scratch page backs every unmapped address
 *   SIM_ZE_MODEL           pvc, dg2, mtl, bmg, old-pvc, old-dg2: only what the devices say they are
 *   SIM_ZE_JOURNAL         a file that gets a line for each change, "WHAT KIND BASE SIZE TILES":
 *                          add, remove or residency; host, device and so on; the resident tiles
 *   SIM_ZE_FAIL            FUNCTION:COUNT:CODE, as sim_ze_fail
 *   SIM_ZE_DELAY           FUNCTION:MICROSECONDS, as sim_ze_delay
 */
#ifndef SIM_ZE_CONTROL_H
#define SIM_ZE_CONTROL_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Finds a control in the driver: SIM_ZE(calls)("zeMemFree"). */
#define SIM_ZE(name) ((__typeof__(&sim_ze_##name))sim_ze_symbol("sim_ze_" #name))

#define SIM_ZE_WRITTEN 0x600df00du /* what write_words and write_indirect store */

enum sim_ze_kind {
    SIM_ZE_HOST,
    SIM_ZE_DEVICE,
    SIM_ZE_SHARED,
    SIM_ZE_IPC,
    SIM_ZE_MAPPING,
    SIM_ZE_RESERVATION,
    SIM_ZE_IMPORTED
};

struct sim_ze_range {
    uint64_t base;
    uint64_t size;
    enum sim_ze_kind kind;
    int device; /* the root device, or -1 */
};

#pragma GCC visibility push(default)

/* How many calls have entered a function, such as "zeMemFree". An unknown name aborts. */
uint64_t sim_ze_calls(const char *function);

/* The next count calls do nothing, and return the ze_result_t code. */
void sim_ze_fail(const char *function, unsigned count, uint32_t code);

/* Each call sleeps after it is counted and before it acts, while other threads' calls go on. */
void sim_ze_delay(const char *function, unsigned microseconds);

/* Queues an address for a coming allocation, reservation or IPC open. Only the GPU can use it. */
void sim_ze_next_address(uint64_t address);

/* Takes all memory away, as a driver may do when it is unloaded. Make no call after it. */
void sim_ze_unmap_all(void);

/* Frees, closes or unmaps what holds ptr, unseen by any layer. False if nothing does. */
bool sim_ze_drop(const void *ptr);

/* Returns the number of live ranges, and stores up to capacity of them: first blocks and mappings,
 * then imported pointers, then reservations, each group by address. */
size_t sim_ze_ranges(struct sim_ze_range *ranges, size_t capacity);

/* Whether what holds ptr is resident on every tile of root device 0 or 1, or on one tile. */
bool sim_ze_is_resident(const void *ptr, int device);
bool sim_ze_is_resident_on_tile(const void *ptr, int device, int tile);

/* The next work to run faults in a buffer of the driver's own. Returns that address. */
uint64_t sim_ze_fault_in_driver(void);

#pragma GCC visibility pop

static inline void *sim_ze_symbol(const char *name)
{
    const char *path = getenv("ZE_ENABLE_ALT_DRIVERS");
    void *driver = path ? dlopen(path, RTLD_NOW) : NULL;
    void *symbol = driver ? dlsym(driver, name) : NULL;

    if (!symbol) {
        fprintf(stderr, "no %s: ZE_ENABLE_ALT_DRIVERS must name libze_sim.so\n", name);
        abort();
    }
    return symbol;
}

#endif
