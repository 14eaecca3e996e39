#include "render/operator.h"

#include "base/json.h"
#include "record/tensors.h"
#include "render/stack.h"

#include <inttypes.h>

/* One number for each dimension of a tensor. */
struct numbers {
    size_t count;
    uint64_t items[FL_MAX_DIMENSIONS];
};

static struct numbers sizes_of(const struct fl_tensor *tensor)
{
    struct numbers sizes = {.count = fl_tensor_dimensions(tensor)};

    for (size_t i = 0; i < sizes.count; i++)
        sizes.items[i] = tensor->shape[i].size;
    return sizes;
}

static struct numbers strides_of(const struct fl_tensor *tensor)
{
    struct numbers strides = {.count = fl_tensor_dimensions(tensor)};

    for (size_t i = 0; i < strides.count; i++)
        strides.items[i] = tensor->shape[i].stride;
    return strides;
}

static struct numbers place_of(const struct fl_tensor *tensor, struct fl_extreme extreme)
{
    struct numbers indices = {.count = fl_tensor_dimensions(tensor)};

    fl_tensor_indices(tensor, extreme.at, indices.items);
    return indices;
}

static void add_numbers(struct fl_text *text, const char *lead, struct numbers numbers)
{
    fl_text_add(text, "%s[", lead);
    for (size_t i = 0; i < numbers.count; i++)
        fl_text_add(text, "%s%" PRIu64, i ? ", " : "", numbers.items[i]);
    fl_text_add(text, "]");
}

void fl_tensor_text(struct fl_text *text, const struct fl_tensor *tensor)
{
    add_numbers(text, fl_dtype_name(tensor->dtype) ?: "?", sizes_of(tensor));
    if (!fl_tensor_is_contiguous(tensor))
        add_numbers(text,
                    fl_tensor_is_broadcast(tensor) ? " broadcast with strides " : " with strides ",
                    strides_of(tensor));
    if (tensor->flags & FL_TENSOR_ON_HOST)
        fl_text_add(text, " on the CPU");
}

void fl_forward_text(struct fl_text *text, const struct fl_source *source,
                     const struct fl_called_by *called_by)
{
    if (!called_by->node)
        return;
    fl_text_add(text, "  in the backward pass, for %s%s\n", called_by->node,
                called_by->forward_at ? ", whose forward call was at" : "");
    if (called_by->forward_at)
        fl_stack_compact(text, source, called_by->forward_at, 4);
}

static void add_values(struct fl_text *text, const struct fl_stored_tensor *stored)
{
    const struct fl_values *values = &stored->values;
    bool varies = values->least.value != values->greatest.value;

    fl_text_add(text, "      holding %s%" PRId64, varies ? "" : "only ", values->least.value);
    if (varies)
        fl_text_add(text, " to %" PRId64, values->greatest.value);
    if (values->has_ignored)
        fl_text_add(text, ", besides the ignored %" PRId64, values->ignored);
    if (varies) {
        add_numbers(text, "; the least is at ", place_of(&stored->tensor, values->least));
        add_numbers(text, ", the greatest at ", place_of(&stored->tensor, values->greatest));
    }
    fl_text_add(text, "\n");
}

static bool is_inner(const struct fl_stored_tensor *stored)
{
    return stored->tensor.flags & FL_TENSOR_INNER;
}

static void add_tensor(struct fl_text *text, const struct fl_source *source,
                       const struct fl_stored_tensor *stored)
{
    fl_text_add(text, "    %s", is_inner(stored) ? "and it made " : "");
    fl_tensor_text(text, &stored->tensor);
    if (!is_inner(stored))
        fl_stack_brief(text, source, ", from ", stored->allocated_at);
    fl_text_add(text, "\n");
    if (stored->values.known)
        add_values(text, stored);
}

static void add_integers(struct fl_text *text, const struct fl_integers *integers)
{
    if (!integers->count)
        return;
    fl_text_add(text, "    and the integer%s", integers->count > 1 ? "s" : "");
    for (size_t i = 0; i < integers->count; i++)
        fl_text_add(text, "%s %" PRId64, i ? "," : "", integers->values[i]);
    fl_text_add(text, "\n");
}

/* For an operator whose inputs have no known values. A tensor that it made may have some, such as
 * the indices that a mask selects.
 */
static void add_other_values(struct fl_text *text, const struct fl_source *source,
                             const struct fl_called_by *called_by, const struct fl_suspect *launch)
{
    bool may_index = false, any = false;

    for (size_t i = 0; i < called_by->count; i++) {
        may_index |= fl_tensor_may_index(&called_by->tensors[i].tensor);
        any |= called_by->tensors[i].values.known;
        if (called_by->tensors[i].values.known)
            add_tensor(text, source, &called_by->tensors[i]);
    }
    if (may_index && launch->captured.time)
        fl_text_add(text, "    no values are kept in a graph's replay\n");
    else if (!any && (launch->work.flags & FL_WORK_INDEXES))
        fl_text_add(text, "    no values are known: no whole copy of its indices was made\n");
}

void fl_operator_text(struct fl_text *text, const struct fl_source *source,
                      const struct fl_diagnosis *diagnosis)
{
    struct fl_called_by called_by = fl_called_by(source->record, diagnosis);
    bool has_values = false;

    if (!called_by.count)
        return;
    fl_text_add(text, "  %s was given%s:\n", called_by.name,
                diagnosis->culprit.launch.count > 1 || diagnosis->culprit.sites > 1
                    ? ", in the likeliest of several calls"
                    : "");
    for (size_t i = 0; i < called_by.count && !is_inner(&called_by.tensors[i]); i++) {
        add_tensor(text, source, &called_by.tensors[i]);
        has_values |= called_by.tensors[i].values.known;
    }
    if (called_by.more)
        fl_text_add(text, "    and %u more tensor%s\n", called_by.more,
                    called_by.more > 1 ? "s" : "");
    add_integers(text, &called_by.integers);
    if (!has_values)
        add_other_values(text, source, &called_by, &diagnosis->culprit.launch);
}

static void add_numbers_json(struct fl_text *text, const char *key, struct numbers numbers)
{
    fl_json_open(text, key, '[');
    for (size_t i = 0; i < numbers.count; i++)
        fl_json_uint(text, NULL, numbers.items[i]);
    fl_json_close(text, ']');
}

static void add_values_json(struct fl_text *text, const struct fl_stored_tensor *stored)
{
    const struct fl_values *values = &stored->values;

    fl_json_open(text, "values", '{');
    fl_json_int(text, "least", values->least.value);
    add_numbers_json(text, "least_at", place_of(&stored->tensor, values->least));
    fl_json_int(text, "greatest", values->greatest.value);
    add_numbers_json(text, "greatest_at", place_of(&stored->tensor, values->greatest));
    if (values->has_ignored)
        fl_json_int(text, "ignored", values->ignored);
    else
        fl_json_null(text, "ignored");
    fl_json_close(text, '}');
}

void fl_tensor_json(struct fl_text *text, const struct fl_stored_tensor *stored)
{
    if (stored) {
        add_numbers_json(text, "shape", sizes_of(&stored->tensor));
        add_numbers_json(text, "strides", strides_of(&stored->tensor));
    } else {
        fl_json_null(text, "shape");
        fl_json_null(text, "strides");
    }
    fl_json_string(text, "dtype", stored ? fl_dtype_name(stored->tensor.dtype) : NULL);
    if (stored && stored->values.known)
        add_values_json(text, stored);
    else
        fl_json_null(text, "values");
}

void fl_operator_json(struct fl_text *text, const struct fl_source *source,
                      const struct fl_diagnosis *diagnosis)
{
    struct fl_called_by called_by = fl_called_by(source->record, diagnosis);

    fl_json_string(text, "operator", called_by.name);
    fl_json_string(text, "backward_node", called_by.node);
    if (called_by.forward_at)
        fl_stack_json(text, "forward_at", source, called_by.forward_at);
    else
        fl_json_null(text, "forward_at");
    fl_json_open(text, "tensors", '[');
    for (size_t i = 0; i < called_by.count && !is_inner(&called_by.tensors[i]); i++) {
        const struct fl_stored_tensor *stored = &called_by.tensors[i];

        fl_json_open(text, NULL, '{');
        fl_json_uint(text, "position", stored->tensor.position);
        fl_tensor_json(text, stored);
        fl_json_bool(text, "on_host", stored->tensor.flags & FL_TENSOR_ON_HOST);
        fl_stack_json(text, "allocated_at", source, stored->allocated_at);
        fl_json_close(text, '}');
    }
    fl_json_close(text, ']');
    fl_json_uint(text, "more_tensors", called_by.more);
    fl_json_open(text, "integers", '[');
    for (size_t i = 0; i < called_by.integers.count; i++) {
        fl_json_open(text, NULL, '{');
        fl_json_uint(text, "position", called_by.integers.positions[i]);
        fl_json_int(text, "value", called_by.integers.values[i]);
        fl_json_close(text, '}');
    }
    fl_json_close(text, ']');
}
