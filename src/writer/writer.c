#include "writer/writer.h"

#include "process/io.h"
#include "process/lock.h"
#include "process/log.h"
#include "process/memo.h"
#include "record/copy.h"
#include "record/outcome.h"
#include "record/program.h"
#include "writer/file.h"
#include "writer/header.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_STRING (16 * FL_KIB)
#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, which older headers lack */
#define CACHE_LINE 64

char *fl_writer_bytes FL_PER_PROCESS;

/* Under FL_LOCK_WRITER. */
static struct {
    struct fl_file file;
    /* The header has the same two, until the file is abandoned: it must not point past its end. */
    uint32_t used;
    fl_ref lists[FL_LIST_COUNT];
    uint32_t start_size; /* of the header and what it refers to, apart from lists */
    struct fl_memo strings;
} writer FL_PER_PROCESS;

void fl_writer_gap(void)
{
    __atomic_fetch_or(&fl_header()->gaps, FL_GAP_MEMORY, __ATOMIC_RELAXED);
    fl_log_out_of_memory();
}

bool fl_writer_has_gaps(void)
{
    return FL_LOAD(fl_header()->gaps) & FL_GAP_MEMORY;
}

void fl_writer_set_mode(enum fl_mode mode, bool on)
{
    if (on)
        __atomic_fetch_or(&fl_header()->modes, mode, __ATOMIC_RELAXED);
    else
        __atomic_fetch_and(&fl_header()->modes, ~(uint32_t)mode, __ATOMIC_RELAXED);
}

void fl_writer_count_guard(enum fl_guard_outcome outcome)
{
    struct fl_header_tail *tail = fl_header_tail();
    uint64_t *const counters[] = {&fl_header()->guarded,         &fl_header()->guard_skipped,
                                  &fl_header()->guard_fallbacks, &tail->red_zones,
                                  &tail->guarded_segments,       &tail->whole_blocks};

    FL_ADD(*counters[outcome], 1);
}

void fl_writer_count_residency(bool failed, uint64_t nanoseconds)
{
    FL_ADD(fl_header()->residency_calls, 1);
    FL_ADD(fl_header()->residency_failures, failed);
    FL_ADD(fl_header()->residency_time, failed ? 0 : nanoseconds);
}

static bool is_abandoned(void)
{
    return FL_LOAD(fl_header()->gaps) & FL_GAP_DISK;
}

/* Takes `size` zeroed bytes, with `before` more in front of them. Needs the lock. */
static void *take(size_t before, size_t size, size_t alignment)
{
    uint64_t start = fl_round_up(writer.used + before, alignment);

    if (!fl_file_grow(&writer.file, start + size)) {
        fl_writer_gap();
        return NULL;
    }
    FL_STORE(writer.used, (uint32_t)(start + size));
    if (!is_abandoned())
        FL_PUBLISH(fl_header()->used, writer.used);
    return fl_at((fl_ref)start);
}

/* One system call costs less than a page fault on each page. An old kernel refuses, harmlessly. */
static void populate(char *start, size_t size)
{
    uintptr_t page = fl_round_down((uintptr_t)start, (uint64_t)getpagesize());

    if (size >= 32 * FL_KIB)
        madvise((void *)page, (uintptr_t)start + size - page, POPULATE_WRITE);
}

static void *add_chunk(fl_ref *list, fl_ref *in_header, const void *items, size_t size)
{
    struct fl_chunk *chunk;

    fl_lock(FL_LOCK_WRITER);
    /* Empty chunks are arrays of slots, which should not straddle cache lines. */
    chunk = take(sizeof *chunk, size, items ? 8 : CACHE_LINE);
    if (chunk) {
        chunk[-1] = (struct fl_chunk){.previous = *list, .size = (uint32_t)size};
        if (items)
            memcpy(chunk, items, size);
        FL_PUBLISH(*list, fl_ref_of(chunk));
        if (in_header && !is_abandoned())
            FL_PUBLISH(*in_header, *list);
    }
    fl_unlock(FL_LOCK_WRITER);
    if (chunk && !items)
        populate((char *)chunk, size);
    return chunk;
}

void *fl_writer_add(enum fl_list list, const void *items, size_t size)
{
    return add_chunk(&writer.lists[list], &fl_header()->lists[list], items, size);
}

fl_ref fl_writer_chunk(const void *items, size_t size)
{
    fl_ref alone = 0;

    add_chunk(&alone, NULL, items, size);
    return alone;
}

struct fl_journal *fl_writer_journal(void)
{
    struct fl_header_tail *tail = fl_header_tail();
    fl_ref journal = fl_writer_chunk(NULL, sizeof(struct fl_journal));

    FL_PUBLISH(tail->journal, journal);
    return journal ? fl_at(journal) : NULL;
}

fl_ref fl_writer_string(const char *string)
{
    size_t length;
    uint64_t key;
    fl_ref ref;
    char *copy;

    if (!string)
        return 0;
    length = strnlen(string, MAX_STRING);
    key = fl_hash_bytes(string, length);
    ref = fl_memo_get(&writer.strings, key);
    if (ref && strncmp(fl_at(ref), string, MAX_STRING) == 0)
        return ref;

    fl_lock(FL_LOCK_WRITER);
    copy = take(0, length + 1, 8);
    if (copy)
        memcpy(copy, string, length);
    fl_unlock(FL_LOCK_WRITER);
    fl_memo_set(&writer.strings, key, fl_ref_of(copy));
    return fl_ref_of(copy);
}

struct fl_record fl_writer_view(void)
{
    /* Not `used`: other threads go on adding to the lists, and our own offsets need no checking. */
    return (struct fl_record){fl_header(), writer.file.reserved, .path = writer.file.path.data,
                              .own_lists = writer.lists};
}

static struct fl_program program;
static uint64_t loaded; /* when; a forked child keeps it, and so stays in its parent's run */

/* glibc gives a constructor main's arguments. Later, a process's title may have replaced them. */
__attribute__((constructor)) static void note_program(int count FL_UNUSED, char **words)
{
    program = fl_program_of(words);
    loaded = fl_clock(CLOCK_REALTIME);
}

static fl_ref add_provenance(void)
{
    uint64_t given = strtoull(getenv(FL_RUN_VARIABLE) ?: "", NULL, 10);
    struct fl_provenance provenance = {.run = given ?: loaded ?: fl_header()->started_realtime,
                                       .run_given = given != 0};

    return fl_writer_chunk(&provenance, sizeof provenance);
}

/* NULL if there was no room. */
static struct fl_provenance *provenance(void)
{
    return fl_header()->provenance ? fl_at(fl_header()->provenance) : NULL;
}

bool fl_writer_start(void)
{
    const struct fl_options *options = fl_options();
    /* A program that no launcher started counts as rank 0. */
    bool chosen = fl_ranks_hold(options->ranks, fl_self.rank < 0 ? 0 : fl_self.rank) == 1;

    if (!fl_file_open(&writer.file, chosen))
        return false;
    fl_writer_bytes = writer.file.bytes;
    writer.used = sizeof *fl_header() + sizeof(struct fl_header_tail);
    *fl_header() = (struct fl_header){.version = FL_RECORD_VERSION,
                                      .used = writer.used,
                                      .pid = fl_self.pid,
                                      .pid_namespace = fl_pid_namespace(),
                                      .rank = fl_self.rank,
                                      .stack_depth = (uint16_t)options->stack_depth,
                                      .started_realtime = fl_clock(CLOCK_REALTIME),
                                      .started = fl_now(),
                                      .residency_mode = (uint32_t)options->residency,
                                      .guard_on = (uint32_t)options->guard};
    fl_writer_set_mode(FL_MODE_DEEP, options->guard && options->guard_pools && options->races);
    fl_writer_set_mode(FL_MODE_TENSORS, options->tensors);
    fl_header()->host = fl_writer_string(fl_self.host);
    fl_header()->provenance = add_provenance();
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(fl_header()->magic, FL_RECORD_MAGIC, sizeof fl_header()->magic);
    fl_header()->job = fl_writer_string(fl_self.job);
    fl_header()->layer_version = fl_writer_string(PACKAGE_VERSION);
    /* Another library's constructor may use the GPU before ours has run. */
    fl_header()->command = fl_writer_string(*program.s ? program.s : program_invocation_name);
    if (provenance())
        provenance()->live_path = fl_writer_string(writer.file.local.data);
    writer.start_size = writer.used;
    return true;
}

const char *fl_writer_local_path(void)
{
    return writer.file.local.data;
}

void fl_writer_note_export(void)
{
    if (provenance())
        FL_STORE(provenance()->exported, true);
}

void fl_writer_note_exit(int status)
{
    struct fl_header_tail *tail = fl_header_tail();

    if (!FL_LOAD(tail->end.time))
        FL_STORE(tail->end.time, fl_now());
    FL_STORE(fl_header()->exit_status, (uint8_t)status);
    FL_STORE(fl_header()->exiting, true);
}

/* A process may fail of a fault that no call returned, and an exporter's record explains the
 * faults of its importers, which may come later.
 */
static bool is_worth_keeping(void)
{
    struct fl_record record = fl_writer_view();

    return *fl_options()->dir || FL_LOAD(writer.lists[FL_LIST_FAULTS]) ||
           fl_record_has_findings(&record) || fl_record_ran_out(&record, false) ||
           FL_LOAD(fl_header()->exit_status) || fl_record_provenance(&record).exported;
}

/* `ended` is for the last copy alone. */
static void save(bool last, uint64_t ended)
{
    struct fl_record record = fl_writer_view();
    struct fl_header header = fl_copy_header(&record, &writer.used, last);
    struct fl_quiet quiet;

    if (last)
        header.ended = ended;
    fl_quiet_begin(&quiet);
    fl_file_save(&writer.file, &record, &header);
    fl_quiet_end(&quiet);
}

static void discard(void)
{
    struct fl_record record = fl_writer_view();
    struct fl_header start = fl_copy_header(&record, &writer.start_size, true);
    struct fl_quiet quiet;

    memset(start.lists, 0, sizeof start.lists);
    start.ended = fl_now();
    fl_quiet_begin(&quiet);
    fl_file_remove(&writer.file, &record, &start);
    fl_quiet_end(&quiet);
}

void fl_writer_finish(void)
{
    uint64_t now = fl_now();

    if (!is_abandoned())
        FL_STORE(fl_header()->ended, now);
    if (is_worth_keeping())
        save(true, now);
    else
        discard();
}

void fl_writer_abort(void)
{
    save(true, 0);
}

void fl_writer_resume(void)
{
    if (!is_abandoned())
        FL_STORE(fl_header()->ended, 0);
    fl_file_resume(&writer.file);
}

void fl_writer_save(void)
{
    fl_lock(FL_LOCK_WRITER);
    save(false, 0);
    fl_unlock(FL_LOCK_WRITER);
}
