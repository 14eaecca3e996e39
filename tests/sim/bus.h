/* How both simulated copy engines write. A host thread may poll a destination with no lock. */
#ifndef SIM_BUS_H
#define SIM_BUS_H

#include <stdint.h>
#include <string.h>

/* A device writes an aligned word at once, and a host that sees the word sees the device's earlier
 * writes too. In C that is a release store. Only the first word gets one, after all the rest, since
 * ThreadSanitizer keeps a clock for each address that has had one.
 */
static inline void bus_copy(char *to, const char *from, size_t size)
{
    uint32_t first;

    if (size < sizeof first || (uintptr_t)to % sizeof first) {
        memmove(to, from, size);
        return;
    }
    memcpy(&first, from, sizeof first);
    memmove(to + sizeof first, from + sizeof first, size - sizeof first);
    __atomic_store_n((uint32_t *)to, first, __ATOMIC_RELEASE);
}

#endif
