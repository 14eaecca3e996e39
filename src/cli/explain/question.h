/* The faults that `explain` is asked about, each with what the input says of its process.
 * A list belongs to one thread. Start from all zeros.
 */
#ifndef FL_CLI_EXPLAIN_QUESTION_H
#define FL_CLI_EXPLAIN_QUESTION_H

#include "cli/explain/hints.h"
#include "cli/table.h"

#define FL_MAX_QUESTIONS 100000

/* From the most telling to the least. All but the first two ask for what records hold. */
enum fl_origin {
    FL_ORIGIN_TYPED,   /* an address */
    FL_ORIGIN_DRIVER,  /* a line of a driver or a tool, which says what happened */
    FL_ORIGIN_REPORT,  /* the layer's own report */
    FL_ORIGIN_SYMPTOM, /* an error message, which says only that something did */
    FL_ORIGIN_NONE,    /* no input at all */
};

struct fl_question {
    enum fl_origin origin;
    struct fl_fault fault;
    struct fl_hints hints;
};

struct fl_questions {
    struct fl_question *items;
    size_t count;
    struct fl_table seen;
};

/* Drops a repeat. Returns false if the list is full. */
bool fl_questions_add(struct fl_questions *questions, const struct fl_question *question);
void fl_questions_free(struct fl_questions *questions);

/* Tells apart what faults are: their types, addresses and details. */
uint64_t fl_fault_key(const struct fl_fault *fault);

/* Tells questions apart, except by their rank, host and pid. */
uint64_t fl_question_key(const struct fl_question *question);

/* Reads a whole string as an address, in any of the ways that people write one. */
bool fl_address_parse(const char *text, struct fl_fault *fault);

#endif
