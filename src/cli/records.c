#include "cli/records.h"

#include "base/json.h"
#include "base/options.h"
#include "base/path.h"
#include "cli/command.h"
#include "record/outcome.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_NAMED 20 /* of the records that are skipped */

struct walk {
    struct fl_records *records;
    fl_list_chooser *needs_lists;
    void (*visit)(const struct fl_record *record, void *data);
    void *data;
    struct fl_table seen; /* processes and folders */
    size_t visited;
};

static void add_path(struct fl_records *records, const char *path)
{
    records->paths = fl_grow(records->paths, records->count, sizeof *records->paths);
    records->paths[records->count++] = fl_need(strdup(path));
}

/* What was given to `faultline run --dir` stands for every folder that it may have made. */
void fl_records_add(struct fl_records *records, const char *path)
{
    struct fl_text pattern = {0};
    glob_t found = {0};

    if (!*path)
        fl_usage_error("--dir needs a folder, but its value is empty");
    fl_path_expand(&pattern, path, NULL);
    if (access(path, F_OK) == 0 || glob(fl_need_text(&pattern), 0, NULL, &found) != 0)
        add_path(records, path);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_path(records, found.gl_pathv[i]);
    globfree(&found);
    fl_text_free(&pattern);
}

void fl_records_free(struct fl_records *records)
{
    for (size_t i = 0; i < records->count; i++)
        free(records->paths[i]);
    free(records->paths);
    fl_table_free(&records->complaints);
    fl_table_free(&records->left_out);
    *records = (struct fl_records){0};
}

/* Through the layer's own parser, so that both read the variable alike. */
static void add_default(struct fl_records *records)
{
    char *variable = fl_format(FL_OPTION_PREFIX "DIR=%s", getenv(FL_OPTION_PREFIX "DIR") ?: "");
    struct fl_text path = {0}, why = {0};
    struct fl_options options;

    fl_options_default(&options);
    if (!fl_options_apply(&options, variable, &why))
        fl_say("%s", fl_need_text(&why));
    fl_record_default_dir(&path);
    if (*options.dir)
        fl_records_add(records, options.dir);
    else
        add_path(records, fl_need_text(&path));
    records->by_default = true;
    records->is_private = !*options.dir;
    fl_text_free(&path);
    fl_text_free(&why);
    free(variable);
}

bool fl_records_are_private(struct fl_records *records)
{
    if (!records->count)
        add_default(records);
    return records->is_private;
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
    struct fl_records *records = walk->records;

    if (fl_table_mark(&records->complaints, fl_mix_string(0, path)) &&
        records->skipped++ < MAX_NAMED)
        fl_say("skipping %s: %s", path, why);
}

static void read_record(struct walk *walk, const char *path)
{
    struct fl_record record;
    struct fl_text why = {0};

    if (fl_record_skim(&record, path, &why, walk->needs_lists, walk->data)) {
        uint64_t process = fl_process_key(&record);

        /* Gathering twice, or naming a folder and its parent, must not count a process twice. */
        if (fl_table_mark(&walk->seen, process) &&
            !fl_table_has(&walk->records->left_out, process)) {
            walk->visit(&record, walk->data);
            fl_progress("records read", ++walk->visited);
        }
        fl_record_close(&record);
    } else {
        skip(walk, path, fl_need_text(&why));
    }
    fl_text_free(&why);
}

static void read_path(struct walk *walk, const char *path, bool wanted);

/* Unlike fts, this asks for no status of a plain file, which on Lustre is a round trip each. */
static void read_folder(struct walk *walk, const char *folder)
{
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);

    if (count < 0)
        skip(walk, folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = fl_format("%s%s%s", folder, slash, name);
        bool wanted = fl_is_record_name(name) ||
                      (walk->records->with_latest_clean && strcmp(name, FL_LATEST_CLEAN) == 0);

        if (entries[i]->d_type != DT_REG && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            read_path(walk, path, wanted);
        else if (wanted)
            read_record(walk, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

/* Follows links, but enters each folder once. */
static void read_path(struct walk *walk, const char *path, bool wanted)
{
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        if (wanted)
            read_record(walk, path);
    } else if (fl_table_mark(&walk->seen, fl_mix(fl_mix(0, status.st_dev), status.st_ino))) {
        read_folder(walk, path);
    }
}

static void explain_none(const struct fl_records *records)
{
    fl_say("no %srecords in %s%s", records->skipped ? "readable " : "", records->paths[0],
           records->count > 1 ? " or the other folders" : "");
    fl_say("a program leaves a record when it uses a GPU under 'faultline run --dir DIR'; "
           "name that folder with --dir");
}

size_t fl_records_skim(struct fl_records *records, fl_list_chooser *needs_lists,
                       void (*visit)(const struct fl_record *record, void *data), void *data)
{
    struct walk walk = {records, needs_lists, visit, .data = data};
    size_t named = fl_max(records->skipped, MAX_NAMED);

    if (!records->count)
        add_default(records);
    for (size_t i = 0; i < records->count; i++)
        read_path(&walk, records->paths[i],
                  !records->by_default || access(records->paths[i], F_OK) == 0 || errno != ENOENT);
    fl_table_free(&walk.seen);
    fl_progress_end();
    if (records->skipped > named)
        fl_say("skipped %zu more that cannot be read", records->skipped - named);
    if (!walk.visited && !records->walked)
        explain_none(records);
    records->walked = true;
    return walk.visited;
}

size_t fl_records_walk(struct fl_records *records,
                       void (*visit)(const struct fl_record *record, void *data), void *data)
{
    return fl_records_skim(records, NULL, visit, data);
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
