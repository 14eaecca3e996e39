#include "announce/fault.h"

#include "announce/announce.h"
#include "announce/excerpt.h"
#include "announce/gate.h"
#include "announce/leads.h"
#include "announce/operator.h"
#include "announce/out_of_memory.h"
#include "process/io.h"
#include "record/work.h"
#include "render/render.h"
#include "track/lock.h"
#include "writer/stacks.h"
#include "writer/work.h"
#include "writer/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* One line of /proc/self/maps. Drivers map device memory, and fence off addresses, in there too. */
static bool parse_region(const char *line, struct fl_region *region)
{
    char permissions[5];
    int name = 0;

    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %*s %n", &region->start, &region->end,
               permissions, &name) != 3 ||
        permissions[0] != 'r' || !name)
        return false;
    line += name;
    if (strncmp(line, "anon_inode:", strlen("anon_inode:")) == 0 ||
        strncmp(line, "/dmabuf", 7) == 0 ||
        (strncmp(line, "/dev/", 5) == 0 && strncmp(line, "/dev/shm/", 9) != 0 &&
         strncmp(line, "/dev/zero", 9) != 0))
        return false;
    region->name = fl_writer_string(*line ? line : NULL);
    return true;
}

static void record_regions(void)
{
    struct fl_text maps = {0};
    struct fl_region *regions = NULL, *grown;
    size_t count = 0;
    char *rest;

    fl_read_file("/proc/self/maps", &maps, 16 * FL_MIB);
    for (char *line = maps.data ? strtok_r(maps.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        struct fl_region region = {0};

        if (!parse_region(line, &region))
            continue;
        if (!(grown = fl_try_grow(regions, count, sizeof region))) {
            fl_writer_gap();
            break;
        }
        regions = grown;
        regions[count++] = region;
    }
    if (maps.failed)
        fl_writer_gap();
    if (count)
        fl_writer_add(FL_LIST_REGIONS, regions, count * sizeof *regions);
    fl_text_free(&maps);
    free(regions);
}

static void render(struct fl_entry *entry, const struct fl_source *source, const void *diagnosis)
{
    (entry->json ? fl_diagnosis_json : fl_diagnosis_text)(&entry->text, source, diagnosis);
}

/* Needs the tracker's lock. */
static void diagnose(const struct fl_fault *fault, struct fl_diagnosis *diagnosis)
{
    struct fl_record record = fl_writer_view();

    fl_diagnose(&(struct fl_source){.record = &record}, fault, NULL, diagnosis);
}

/* Only their lines tell whether two stacks are one call site. So the first diagnosis is a draft,
 * which shows what frames need names, and what details to look up.
 */
static void report(const struct fl_fault *fault, struct fl_scene *scene,
                   struct fl_diagnosis *diagnosis)
{
    struct fl_details details = {.kernel = diagnosis->culprit.launch.work.name};

    fl_excerpt_find(diagnosis, &details);
    fl_leads_find(diagnosis, details.leads);
    if (fl_options()->tensors) {
        fl_track_lock();
        details.called_by = fl_operator_record(diagnosis);
        fl_track_unlock();
    }
    if (scene)
        FL_PUBLISH(scene->details, fl_writer_chunk(&details, sizeof details));
    diagnosis->details = details;
    fl_announce_name_frames(render, diagnosis);
    if (diagnosis->suspects.count > 1 || details.leads->serial) {
        fl_track_lock();
        diagnose(fault, diagnosis);
        fl_track_unlock();
    }
    fl_announce_log(FL_LOG_ERROR, "fault", render, diagnosis);
}

void fl_announce_fault(struct fl_op *op, struct fl_fault *fault, struct fl_clue *clue,
                       const struct fl_faulted_launch *faulted)
{
    struct fl_diagnosis *diagnosis = malloc(sizeof *diagnosis);
    struct fl_fault *stored;
    struct fl_scene *scene;
    struct fl_quiet quiet;

    if (op)
        fault->noticed = *fl_op_site(op);
    if (op && op->launch)
        fl_work_met_fault(op->launch);
    fault->noticed.time = fl_now();
    fl_quiet_begin(&quiet);
    if (clue) {
        clue->fault_time = fault->noticed.time;
        fl_writer_add(FL_LIST_CLUES, clue, sizeof *clue);
    }
    stored = fl_writer_add(FL_LIST_FAULTS, fault, sizeof *fault);
    fl_gate_problem("GPU fault");
    fl_stacks_note_modules();
    record_regions();
    fl_quiet_end(&quiet);
    if (!diagnosis) {
        fl_writer_gap();
        return;
    }

    fl_track_lock();
    scene = fl_scene_record(fault, faulted);
    diagnose(fault, diagnosis);
    if (stored)
        stored->address = diagnosis->fault.address;
    fl_track_unlock();
    report(fault, scene, diagnosis);
    fl_announce_out_of_memory();
    fl_track_lock();
    fl_writer_save();
    fl_track_unlock();
    free(diagnosis);
}

/* A driver makes a kernel's own arguments resident, so those explain no fault unless evicted. */
static bool fits_at(struct fl_fault *fault, uint64_t time, enum fl_relation least,
                    struct fl_diagnosis *diagnosis)
{
    fault->noticed.time = time;
    fl_scene_record(fault, NULL);
    diagnose(fault, diagnosis);
    return diagnosis->suspects.count && diagnosis->suspects.items->relation >= least &&
           diagnosis->verdict != FL_VERDICT_LIVE &&
           (diagnosis->verdict != FL_VERDICT_NOT_RESIDENT || diagnosis->range.evicted);
}

/* 0 if there is none. */
static uint64_t time_of_latest_launch(unsigned platform)
{
    struct fl_record record = fl_writer_view();
    struct fl_work work;

    for (uint64_t number = fl_record_work_end(&record); number-- > fl_record_first_work(&record);)
        if (fl_record_work(&record, number, &work) && work.platform == platform &&
            fl_work_is_launch(work.type) && !(work.flags & (FL_WORK_REFUSED | FL_WORK_OPEN)))
            return work.site.time;
    return 0;
}

bool fl_fault_fits_work(struct fl_fault fault)
{
    struct fl_diagnosis *diagnosis = malloc(sizeof *diagnosis);
    uint64_t launched = time_of_latest_launch(fault.platform);
    bool fits;

    fl_track_lock();
    fits = diagnosis && launched &&
           (fits_at(&fault, fl_now(), FL_RELATION_OUTSIDE, diagnosis) ||
            fits_at(&fault, launched, FL_RELATION_INSIDE, diagnosis));
    fl_track_unlock();
    free(diagnosis);
    return fits;
}
