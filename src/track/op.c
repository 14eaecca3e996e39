#include "track/op.h"

#include "base/json.h"
#include "base/log.h"
#include "diagnose/names.h"
#include "record/slots.h"
#include "record/stacks.h"
#include "record/writer.h"
#include "track/lock.h"

#include <inttypes.h>

const struct fl_site *fl_op_site(struct fl_op *op)
{
    if (!op->site.time) {
        op->site.time = fl_now();
        op->site.stack = fl_stack_capture(op->caller);
    }
    return &op->site;
}

static void trace(const struct fl_op *op, int result)
{
    struct fl_entry entry = fl_log_begin(FL_LOG_TRACE, "call");
    const char *call = op->site.call ? fl_at(op->site.call) : "?";
    struct fl_text *text = &entry.text;

    if (entry.json) {
        fl_json_string(text, "call", call);
        fl_json_string(text, "platform", fl_platform_name(op->platform->id));
        fl_json_string(text, "kind", op->kind ? fl_kind_name(op->kind) : NULL);
        fl_json_hex(text, "address", op->address);
        fl_json_uint(text, "size", op->size);
        fl_json_int(text, "result", result);
    } else {
        fl_text_add(text, "%s 0x%" PRIx64, call, op->address);
        if (op->size)
            fl_text_add(text, ", %s of %s", fl_bytes(op->size).s, fl_kind_phrase(op->kind));
        fl_text_add(text, " = %s\n", fl_result_name(op->platform->id, result).s);
    }
    fl_log_end(&entry);
}

void fl_op_finish(struct fl_op *op, int result)
{
    if (result) {
        struct fl_range failure = {.base = op->address,
                                   .size = op->size,
                                   .platform = op->platform->id,
                                   .kind = op->kind,
                                   .device = FAULTLINE_NO_DEVICE,
                                   .changed = *fl_op_site(op),
                                   .result = result};

        fl_track_lock();
        fl_history_add(&failure, FL_STATE_FAILED);
        fl_track_unlock();
    }
    if (fl_log_wants(FL_LOG_TRACE))
        trace(op, result);
}
