#include "base/unwind.h"

#include "base/cfi.h"
#include "base/process.h"

#include <execinfo.h>
#include <pthread.h>

#define CACHE_SIZE 16384
#define MAX_PROBES 16
#define MAX_OWN_FRAMES 16

/* A slot is claimed for an address for good, so a reader never pairs it with another's step. */
static struct {
    uintptr_t address;
    uint64_t step;
} cache[CACHE_SIZE];

static FL_PER_THREAD struct {
    uintptr_t low, high;
} stack;

static size_t home_of(uintptr_t address)
{
    return (address ^ address >> 14) % CACHE_SIZE;
}

__attribute__((noinline)) static union fl_step learn_step(uintptr_t address)
{
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        size_t slot = (home_of(address) + probe) % CACHE_SIZE;
        uintptr_t owner = FL_LOAD(cache[slot].address);
        union fl_step step;

        if (!owner && __atomic_compare_exchange_n(&cache[slot].address, &owner, address, false,
                                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            owner = address;
        if (owner != address)
            continue;
        step.word = FL_LOAD(cache[slot].step);
        if (step.type == FL_STEP_UNKNOWN) {
            step = fl_cfi_step(address);
            FL_STORE(cache[slot].step, step.word);
        }
        return step;
    }
    return fl_cfi_step(address);
}

static union fl_step step_at(uintptr_t address)
{
    size_t slot = home_of(address);
    union fl_step step = {.word = FL_LOAD(cache[slot].step)};

    return FL_LOAD(cache[slot].address) == address && step.word ? step : learn_step(address);
}

void fl_unwind_forget(void)
{
    for (size_t slot = 0; slot < CACHE_SIZE; slot++)
        if (FL_LOAD(cache[slot].step))
            FL_STORE(cache[slot].step, 0);
}

static void learn_stack(void)
{
    pthread_attr_t attributes;
    size_t size;
    void *low;

    stack.low = stack.high = 1;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
        stack.low = (uintptr_t)low;
        stack.high = stack.low + size;
    }
    pthread_attr_destroy(&attributes);
}

/* Return addresses on aarch64 may be signed. The instruction does nothing where they cannot be. */
static uintptr_t unsigned_address(uintptr_t address)
{
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = address;

    __asm__("hint #7" : "+r"(link));
    address = link;
#endif
    return address;
}

/* Returns 0 for a stack that it cannot follow. It reads nothing outside the thread's own stack,
 * however wrong a step may be.
 */
FL_UNSANITIZED __attribute__((noinline)) static size_t walk(uintptr_t caller, uintptr_t *addresses,
                                                            size_t depth)
{
    uintptr_t pc, sp, fp, high = stack.high;
    size_t count = 0;

#ifdef __x86_64__
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 1(%%rip), %0"
                     : "=a"(pc), "=c"(sp), "=d"(fp));
#else
    __asm__ volatile("mov %2, x29; mov %1, sp; adr %0, ." : "=r"(pc), "=r"(sp), "=r"(fp) : : "x30");
#endif
    if (sp < stack.low || sp >= high)
        return 0;
    for (size_t own = 0; own < MAX_OWN_FRAMES && count < depth; own += !count) {
        union fl_step step = step_at(pc);
        uintptr_t top = (step.type == FL_STEP_FROM_FP ? fp : sp) + step.size;

        if (step.type == FL_STEP_LAST)
            break;
        if (step.type == FL_STEP_ODD || top > high || top % 8 ||
            top < sp + 8 * fl_max(step.return_slot, step.fp_slot))
            return 0;
        if (step.fp_slot)
            fp = *((const uintptr_t *)top - step.fp_slot);
        pc = unsigned_address(*((const uintptr_t *)top - step.return_slot));
        sp = top;
        if (!pc)
            break;
        if (count || pc == caller)
            addresses[count++] = pc;
    }
    return count;
}

__attribute__((noinline)) static size_t walk_slowly(const void *caller, uintptr_t *addresses,
                                                    size_t depth)
{
    void *frames[MAX_OWN_FRAMES + FL_MAX_STACK_DEPTH];
    int total = backtrace(frames, (int)(MAX_OWN_FRAMES + depth));
    size_t count = 0;

    for (int i = 0; i < total && count < depth; i++)
        if (count || frames[i] == caller)
            addresses[count++] = (uintptr_t)frames[i];
    addresses[0] = (uintptr_t)caller;
    return fl_max(count, 1);
}

size_t fl_unwind(const void *caller, uintptr_t *addresses, size_t depth)
{
    size_t count;

    if (!stack.high)
        learn_stack();
    count = walk((uintptr_t)caller, addresses, depth);
    return count || !depth ? count : walk_slowly(caller, addresses, depth);
}
