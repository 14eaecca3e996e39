#include "announce/out_of_memory.h"

#include "announce/announce.h"
#include "process/process.h"
#include "record/outcome.h"
#include "render/holders.h"
#include "track/lock.h"
#include "writer/writer.h"

#include <stdlib.h>

static uint64_t reported_until FL_PER_PROCESS; /* the time of the latest such failure */

static bool go_on(const struct fl_place *place FL_UNUSED, void *data FL_UNUSED)
{
    return true;
}

/* Which stacks share a line is known only once their frames are named. So the first of the two
 * passes has to show all frames to the resolver, and must leave the holders as they are.
 */
static void render(struct fl_entry *entry, const struct fl_source *source, const void *subject)
{
    const struct fl_holders *by_stack = subject;
    struct fl_holders by_line = *by_stack;

    by_line.items = calloc(by_stack->count + 1, sizeof *by_line.items);
    by_line.count = by_line.items ? by_stack->count : 0;
    for (size_t i = 0; i < by_line.count; i++) {
        by_line.items[i] = by_stack->items[i];
        fl_stack_visit(source, by_line.items[i].stack, true, go_on, NULL);
    }
    fl_holders_merge(&by_line, source);
    (entry->json ? fl_out_of_memory_json : fl_out_of_memory_text)(&entry->text, source, &by_line);
    free(by_line.items);
}

void fl_announce_out_of_memory(void)
{
    struct fl_record record = fl_writer_view();
    struct fl_cursor cursor = fl_record_list(&record, FL_LIST_ACCOUNTS);
    uint64_t since = reported_until;

    for (const struct fl_account *account; (account = fl_cursor_next(&cursor));) {
        struct fl_holders holders = {0};

        fl_track_lock();
        if (fl_account_ran_out(account, &record, record.header->exit_status) &&
            account->refused.time > since)
            holders = fl_holders_at(&record, account, FL_MOMENT_REFUSAL);
        fl_track_unlock();
        if (holders.account.refusals)
            fl_announce(FL_LOG_WARN, "out-of-memory", render, &holders);
        reported_until = fl_max(reported_until, holders.account.refused.time);
        free(holders.items);
    }
    if (reported_until == since)
        return;
    fl_track_lock();
    fl_writer_save();
    fl_track_unlock();
}
