/* Prints diagnoses and findings, as text and as JSON. Nothing here keeps state.
 * Text is a headline and indented lines. The JSON functions add members to an object that the
 * caller has opened, and to which it adds the process's "pid", "rank" and "host".
 */
#ifndef FL_RENDER_RENDER_H
#define FL_RENDER_RENDER_H

#include "diagnose/verdict.h"
#include "render/stack.h"

void fl_diagnosis_text(struct fl_text *text, const struct fl_source *source,
                       const struct fl_diagnosis *diagnosis);
void fl_diagnosis_json(struct fl_text *text, const struct fl_source *source,
                       const struct fl_diagnosis *diagnosis);

/* The verdict, or where that is beside the point, the kind. */
const char *fl_headline(const struct fl_diagnosis *diagnosis);

/* The lines "blame", "likely cause" and "next step". */
void fl_advice_text(struct fl_text *text, const struct fl_record *record,
                    const struct fl_diagnosis *diagnosis);

void fl_finding_text(struct fl_text *text, const struct fl_source *source,
                     const struct fl_finding *finding);
void fl_finding_json(struct fl_text *text, const struct fl_source *source,
                     const struct fl_finding *finding);

/* "256 MiB of device memory at 0x7fa396000000", with its tag if it has one. */
void fl_range_text(struct fl_text *text, const struct fl_source *source,
                   const struct fl_range *range);

const char *fl_birth_verb(const struct fl_range *range);  /* "allocated", "mapped" */
const char *fl_end_verb(const struct fl_range *range);    /* "freed", "unmapped" */
const char *fl_free_policy(const struct fl_range *range); /* "blocking"; NULL if none */

/* "VERB by CALL at", and the stack. */
void fl_site_text(struct fl_text *text, const struct fl_source *source, const char *verb,
                  const struct fl_site *site, int indent);

/* The JSON is null if there is no failure. */
void fl_failure_text(struct fl_text *text, const struct fl_source *source,
                     const struct fl_failure *failure);
void fl_failure_json(struct fl_text *text, const char *key, const struct fl_source *source,
                     const struct fl_failure *failure);

/* "allocated by cuMemAlloc at" and the stack; then the same for its end, if it has ended. */
void fl_life_text(struct fl_text *text, const struct fl_source *source,
                  const struct fl_range *range, int indent);

/* {base, size, platform, kind, ...} under `key`; null if the serial is 0. */
void fl_range_json(struct fl_text *text, const char *key, const struct fl_source *source,
                   const struct fl_range *range);

/* The members "allocated_at" and "freed_at". */
void fl_life_json(struct fl_text *text, const struct fl_source *source,
                  const struct fl_range *range);

#endif
