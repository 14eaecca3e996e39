#include "track/readback.h"

#include "track/live.h"
#include "writer/writer.h"

/* The ends of a destination hold this until the copy arrives. */
static const char unwritten[FL_READBACK_MIN] = {'\x9d', '\x47', '\xe1', '\x7f'};

static bool is_readable(const struct fl_slot *range, int device)
{
    return range && range->state == FL_STATE_LIVE && range->device == device &&
           (fl_kind_in(range->kind, FL_KIND(DEVICE) | FL_KIND(POOL)) ||
            (range->kind == FAULTLINE_KIND_MAPPING && (range->readers & fl_device_bit(device))));
}

/* A copy may run on from one mapping into the next, but not out of an allocation. */
uint64_t fl_readback_reach(uint64_t address, uint64_t size, int device)
{
    uint64_t reach = 0;

    for (const struct fl_slot *range; reach < size;) {
        range = fl_live_find(address + reach);
        if (!is_readable(range, device) || (reach && range->kind != FAULTLINE_KIND_MAPPING))
            break;
        reach = range->base + range->size - address;
        if (range->kind != FAULTLINE_KIND_MAPPING)
            break;
    }
    return fl_min(reach, size);
}

static size_t last_mark(size_t size)
{
    return size >= 2 * sizeof unwritten ? size - sizeof unwritten : 0;
}

bool fl_readback_send(const struct fl_op *op, fl_ref queue, void *to, uint64_t from, size_t size)
{
    memcpy(to, unwritten, sizeof unwritten);
    memcpy((char *)to + last_mark(size), unwritten, sizeof unwritten);
    return !op->driver->read_later(((const struct fl_queue *)fl_at(queue))->handle, to, from, size);
}

/* The copy engine takes no lock, so this loads the one or two aligned words that hold the mark. */
static bool is_written(const uint32_t *to, size_t mark)
{
    uint32_t words[] = {FL_ACQUIRE(to[mark / sizeof *to]),
                        FL_ACQUIRE(to[(mark + sizeof unwritten - 1) / sizeof *to])};

    return memcmp((const char *)words + mark % sizeof *to, unwritten, sizeof unwritten) != 0;
}

bool fl_readback_has_arrived(const void *to, size_t size)
{
    return is_written(to, 0) && is_written(to, last_mark(size));
}
