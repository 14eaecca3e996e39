#include "intercept/pytorch/callbacks.h"

#include "intercept/pytorch/abi.h"
#include "process/lock.h"
#include "process/log.h"
#include "writer/stacks.h"

#include <errno.h>

/* A node keeps the line of its forward call until its thread has made this many more. */
#define NODES (UINT64_C(1) << 18)

/* For each autograd node: its tag, and below that the stack of the call that made it. */
static uint64_t forward_calls[NODES];

static uint64_t *slot_of(struct fl_torch_node node)
{
    return &forward_calls[(fl_mix(0, node.thread) + (uint64_t)node.number) % NODES];
}

/* A forked child has a record of its own, in which its parent's stacks mean nothing. */
static uint64_t tag_of(struct fl_torch_node node)
{
    uint64_t thread = fl_mix(fl_mix(0, (uint64_t)fl_self.pid), node.thread);

    return fl_mix(thread, (uint64_t)node.number) << 32;
}

static fl_ref forward_call_of(struct fl_torch_node node)
{
    uint64_t stack = FL_LOAD(*slot_of(node)) ^ tag_of(node);

    return stack <= UINT32_MAX ? (fl_ref)stack : 0;
}

/* Only an operator's end shows which nodes it has made. Those that an inner one made are that
 * one's, since Python code may lie between the two.
 */
static void note_forward_call(int64_t first, const void *caller)
{
    fl_ref stack = 0;

    for (struct fl_torch_node node = fl_torch_next_node(); node.number-- > first;) {
        if (forward_call_of(node))
            continue;
        stack = stack ?: fl_stack_capture_hot(caller, 0);
        FL_STORE(*slot_of(node), tag_of(node) | stack);
    }
}

/* A forked worker keeps the callbacks, but has no record until it uses a GPU. */
static bool is_running(void)
{
    return fl_process_phase() == FL_PHASE_RUNNING && !fl_lock_depth;
}

/* The rest are a profiler's ranges, such as "Torch-Compiled Region: 0/0". A custom autograd
 * function has any name, but it has a node.
 */
static bool is_operator(const char *name, struct fl_torch_node node)
{
    return node.thread || node.number >= 0 || (strstr(name, "::") && !strchr(name, ' '));
}

static void begin(const struct fl_torch_event *event)
{
    struct fl_torch_node node = fl_torch_node_of(event);
    const char *name = is_running() ? fl_torch_name(event) : NULL;
    struct fl_operator_frame *frame =
        name && is_operator(name, node) ? fl_operator_enter(event, name) : NULL;

    if (!frame)
        return;
    fl_torch_read_arguments(event, &frame->call);
    if (node.thread) {
        memcpy(frame->call.node, frame->call.name, sizeof frame->call.node);
        frame->call.forward_at = forward_call_of(node);
    } else {
        frame->first_node = node.number;
    }
}

static void end(const struct fl_torch_event *event)
{
    const struct fl_operator_frame *frame = fl_operator_leave(event);

    if (frame && frame->first_node >= 0 && is_running()) {
        int error = errno;

        note_forward_call(frame->first_node, __builtin_return_address(0));
        errno = error;
    }
}

/* Returns false if it has to be tried again. */
static bool try_to_attach(void)
{
    static uint64_t searched; /* the epoch of the latest search that found no PyTorch */
    uint64_t epoch = fl_images_epoch();
    struct fl_image library;
    struct fl_text why = {0};

    if (epoch == searched || !fl_image_named("libtorch_cpu", &library)) {
        searched = epoch;
        return false;
    }
    if (!fl_torch_is_loaded(&library))
        return false;
    if (!fl_torch_open(&library, begin, end, &why))
        fl_log(FL_LOG_WARN, "reports will not name operators or tensors: %s", why.data ?: "");
    fl_text_free(&why);
    return true;
}

void fl_torch_watch(void)
{
    /* The thread that sets it looks for PyTorch, and clears it if there is none yet. */
    static bool taken;

    if (!FL_LOAD(taken) && !__atomic_exchange_n(&taken, true, __ATOMIC_ACQUIRE) && !try_to_attach())
        FL_PUBLISH(taken, false);
}
