#include "cli/records.h"

#include "base/json.h"
#include "base/options.h"
#include "cli/command.h"
#include "cli/table.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NAMED 20 /* of the records that are skipped */

struct walk {
    void (*visit)(const struct fl_record *record, void *data);
    void *data;
    bool quiet;
    struct fl_table seen;
    size_t visited, skipped;
};

void fl_records_add(struct fl_records *records, const char *path)
{
    if (!*path)
        fl_usage_error("--dir needs a folder, but its value is empty");
    records->paths = fl_need(reallocarray(records->paths, records->count + 2, sizeof(char *)));
    records->paths[records->count++] = fl_need(strdup(path));
    records->paths[records->count] = NULL;
}

void fl_records_free(struct fl_records *records)
{
    for (size_t i = 0; i < records->count; i++)
        free(records->paths[i]);
    free(records->paths);
    *records = (struct fl_records){0};
}

/* Through the layer's own parser, so that both read the variable alike. */
static void add_default(struct fl_records *records)
{
    const char *variable = getenv(FL_OPTION_PREFIX "DIR");
    struct fl_options options;
    struct fl_text path = {0};

    if (!fl_option_set(&options, fl_option_find("DIR", strlen("DIR")), variable ? variable : ""))
        fl_die(FL_OPTION_PREFIX "DIR is longer than the limit of %d bytes", FL_OPTION_MAX - 1);
    fl_record_default_dir(&path);
    fl_records_add(records, *options.dir ? options.dir : fl_need(path.data));
    fl_text_free(&path);
}

bool fl_is_record_name(const char *path)
{
    const char *dot = strrchr(path, '.');

    return dot && strcmp(dot, FL_RECORD_SUFFIX) == 0;
}

uint64_t fl_process_key(const struct fl_record *record)
{
    const struct fl_header *header = record->header;
    uint64_t hash = fl_mix_string(0, fl_record_name(record, header->host));

    hash = fl_mix(fl_mix(hash, (uint32_t)header->pid), (uint32_t)header->rank);
    return fl_mix(fl_mix(hash, header->started), header->started_realtime);
}

static void skip(struct walk *walk, const char *path, const char *why)
{
    if (walk->skipped++ < MAX_NAMED && !walk->quiet)
        fl_say("skipping %s: %s", path, why);
}

static void read_record(struct walk *walk, const char *path)
{
    struct fl_record record;
    struct fl_text why = {0};

    if (fl_record_open(&record, path, &why)) {
        /* Gathering twice, or naming a folder and its parent, must not count a process twice. */
        if (fl_table_mark(&walk->seen, fl_process_key(&record))) {
            walk->visit(&record, walk->data);
            fl_progress("records read", ++walk->visited);
        }
        fl_record_close(&record);
    } else {
        skip(walk, path, fl_need(why.data));
    }
    fl_text_free(&why);
}

static void read_entry(struct walk *walk, const FTSENT *entry)
{
    bool wanted = entry->fts_level == FTS_ROOTLEVEL || fl_is_record_name(entry->fts_name);

    switch (entry->fts_info) {
    case FTS_D:
    case FTS_DP:
    case FTS_DC:
        break;
    case FTS_DNR:
    case FTS_ERR:
        skip(walk, entry->fts_path, strerror(entry->fts_errno));
        break;
    default:
        if (wanted)
            read_record(walk, entry->fts_path);
    }
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void explain_none(const struct fl_records *records, const struct walk *walk)
{
    fl_say("no %srecords in %s%s", walk->skipped ? "readable " : "", records->paths[0],
           records->count > 1 ? " or the other folders" : "");
    fl_say("a program leaves a record when it uses a GPU under 'faultline run --dir DIR'; "
           "name that folder with --dir");
}

size_t fl_records_walk(struct fl_records *records,
                       void (*visit)(const struct fl_record *record, void *data), void *data)
{
    struct walk walk = {.visit = visit, .data = data, .quiet = records->walked};
    FTS *tree;

    if (!records->count)
        add_default(records);
    tree = fts_open(records->paths, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    if (!tree)
        fl_die("cannot read %s: %s", records->paths[0], strerror(errno));
    for (const FTSENT *entry; (entry = fts_read(tree));)
        read_entry(&walk, entry);
    fts_close(tree);
    fl_table_free(&walk.seen);
    fl_progress_end();
    if (walk.skipped > MAX_NAMED && !walk.quiet)
        fl_say("skipped %zu more that cannot be read", walk.skipped - MAX_NAMED);
    if (!walk.visited && !walk.quiet)
        explain_none(records, &walk);
    records->skipped = walk.skipped;
    records->walked = true;
    return walk.visited;
}

void fl_process_text(struct fl_text *text, const struct fl_record *record)
{
    const struct fl_header *header = record->header;

    if (header->rank >= 0)
        fl_text_add(text, "rank %d, ", header->rank);
    fl_text_add(text, "pid %d on %s", header->pid, fl_record_name(record, header->host));
}

void fl_process_json(struct fl_text *text, const struct fl_record *record)
{
    fl_json_int(text, "pid", record->header->pid);
    fl_json_index(text, "rank", record->header->rank);
    fl_json_string(text, "host", fl_record_string(record, record->header->host));
}
