#include "writer/prune.h"

#include "process/io.h"
#include "record/outcome.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SECOND UINT64_C(1000000000)
#define RECENT (SECOND * 3600 * 24 * 7)
#define SLOWER_AGEING 8 /* of a record that has something to report */

struct total {
    size_t count;
    uint64_t bytes;
};

static const struct total removable_limit = {256, FL_GIB}, protected_limit = {4096, 16 * FL_GIB};

struct entry {
    char *path;
    uint64_t size;
    uint64_t began, ended; /* since 1970 */
    int64_t age;           /* as it counts for pruning */
    bool faulted, exported, is_protected;
};

struct listing {
    struct entry *items;
    struct total total;
};

/* Whether these fit, and leave room for one more. A single one may be of any size. */
static bool fits(struct total total, struct total limit)
{
    return total.count < limit.count && (total.count <= 1 || total.bytes <= limit.bytes);
}

static bool count_in(struct total *total, const struct entry *entry, struct total limit)
{
    total->count++;
    total->bytes += entry->size;
    return fits(*total, limit);
}

static void add_entry(struct listing *listing, const char *folder, const char *name)
{
    struct entry *items = fl_try_grow(listing->items, listing->total.count, sizeof *items);
    struct stat status;
    char *path;

    if (!items)
        return;
    listing->items = items;
    if (asprintf(&path, "%s/%s", folder, name) < 0)
        return;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        free(path);
        return;
    }
    items[listing->total.count++] = (struct entry){
        .path = path,
        .size = (uint64_t)status.st_size,
        .ended = (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec};
    listing->total.bytes += (uint64_t)status.st_size;
}

/* With the drafts that killed processes left. */
static struct listing list_records(const char *folder)
{
    struct listing listing = {0};
    DIR *entries = opendir(folder);

    for (struct dirent *entry; entries && (entry = readdir(entries));)
        if (strstr(entry->d_name, FL_RECORD_SUFFIX))
            add_entry(&listing, folder, entry->d_name);
    if (entries)
        closedir(entries);
    return listing;
}

/* Never through a mapping, since another process may be removing or cutting the file. */
static bool read_at(int fd, fl_ref ref, void *item, size_t size)
{
    return pread(fd, item, size, ref) == (ssize_t)size;
}

/* Each account is a chunk of its own. */
static bool ran_out(int fd, const struct fl_header *header)
{
    struct fl_record start = {.header = header, .size = sizeof *header};
    struct {
        struct fl_chunk chunk;
        struct fl_account account;
    } item;

    for (fl_ref ref = header->lists[FL_LIST_ACCOUNTS];
         ref && read_at(fd, ref - (fl_ref)sizeof item.chunk, &item, sizeof item);
         ref = item.chunk.previous < ref ? item.chunk.previous : 0)
        if (fl_account_ran_out(&item.account, &start, !fl_header_succeeded(header)))
            return true;
    return false;
}

static void examine(struct entry *entry, uint64_t now)
{
    int fd = fl_open(entry->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct fl_provenance provenance;
    bool has_report = false;
    struct fl_header header;

    if (fd >= 0 && read_at(fd, 0, &header, sizeof header)) {
        uint64_t lasted = fl_max(fl_max(header.ended, header.dropped_until), header.started);

        /* A store to a mapping need not update the file's time, which may thus be its start's. */
        entry->began = header.started_realtime;
        entry->ended += fl_min(lasted - header.started, 52 * RECENT);
        entry->faulted = header.lists[FL_LIST_FAULTS];
        entry->exported = header.provenance &&
                          read_at(fd, header.provenance, &provenance, sizeof provenance) &&
                          provenance.exported;
        has_report = entry->faulted || header.lists[FL_LIST_FINDINGS] || ran_out(fd, &header);
    }
    if (fd >= 0)
        close(fd);
    entry->age = (int64_t)(now - entry->ended);
    entry->is_protected = has_report && entry->age < (int64_t)RECENT;
    entry->age /= has_report ? SLOWER_AGEING : 1;
}

/* An exporter's record may hold the cause of a fault in any process that ran beside it. */
static bool may_explain_a_fault(const struct listing *listing, const struct entry *entry)
{
    for (size_t i = 0; entry->exported && i < listing->total.count; i++) {
        const struct entry *other = &listing->items[i];

        if (other->faulted && other->is_protected && other->began <= entry->ended &&
            entry->began <= other->ended)
            return true;
    }
    return false;
}

static int youngest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return (a->age > b->age) - (a->age < b->age);
}

static bool remove_least_wanted(struct listing *listing)
{
    struct total removable = {0}, protected = {0};
    uint64_t now = fl_clock(CLOCK_REALTIME);

    for (size_t i = 0; i < listing->total.count; i++)
        examine(&listing->items[i], now);
    qsort(listing->items, listing->total.count, sizeof *listing->items, youngest_first);
    for (size_t i = 0; i < listing->total.count; i++) {
        const struct entry *entry = &listing->items[i];

        if (entry->is_protected || may_explain_a_fault(listing, entry))
            count_in(&protected, entry, protected_limit);
        else if (!count_in(&removable, entry, removable_limit) && !fl_record_in_use(entry->path))
            unlink(entry->path);
    }
    return fits(protected, protected_limit);
}

bool fl_prune(const char *folder)
{
    struct listing listing = list_records(folder);
    bool has_room =
        !listing.items || fits(listing.total, removable_limit) || remove_least_wanted(&listing);

    for (size_t i = 0; listing.items && i < listing.total.count; i++)
        free(listing.items[i].path);
    free(listing.items);
    return has_room;
}
