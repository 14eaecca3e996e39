/* A graph is a list of work, replayed in the order in which it was added. Its own memory has an
 * address from the start, and exists between the replay of its two nodes. */
#include "sim.h"

struct CUgraphExec_st {
    struct CUgraph_st graph;
};

/* Every address that a graph has been given. They are never used for anything else. */
static struct span *addresses;

static void run_allocate(CUcontext context, const struct work *work)
{
    (void)context;
    if (!spans_overlap(ranges, work->address, work->size))
        range_add(SIM_CUDA_GRAPH, work->address, work->size, (int)work->argument);
}

static void run_free(CUcontext context, const struct work *work)
{
    struct range *range = range_at(work->address, 1U << SIM_CUDA_GRAPH);

    (void)context;
    if (range)
        range_remove(range);
}

static void add_span(struct span **set, uint64_t base, uint64_t size)
{
    struct span *span = sim_new(sizeof *span);

    *span = (struct span){.base = base, .size = size};
    spans_insert(set, span);
}

static uint64_t take_span(struct span **set, struct span *span)
{
    uint64_t base = span->base;

    spans_remove(set, span);
    free(span);
    return base;
}

CUresult graph_allocate(CUgraph graph, uint64_t size, int device, CUdeviceptr *out)
{
    struct span *spare = spans_first_fit(graph->spare, size);
    uint64_t base = spare ? take_span(&graph->spare, spare)
                          : heap_take(heap_for(SIM_CUDA_GRAPH, device, size), size, 0, 0);

    if (!base)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!spans_overlap(addresses, base, 1))
        add_span(&addresses, base, round_up(size, GRANULE));
    graph->has_memory_nodes = true;
    work_append(
        &graph->work,
        &(struct work){.run = run_allocate, .address = base, .argument = device, .size = size});
    return ANSWER(out, base);
}

CUresult graph_free(CUgraph graph, CUdeviceptr base)
{
    const struct span *span = spans_overlap(addresses, base, 1);

    if (!span || span->base != base || spans_overlap(graph->spare, base, 1))
        return CUDA_ERROR_INVALID_VALUE;
    add_span(&graph->spare, base, span->size);
    graph->has_memory_nodes = true;
    work_append(&graph->work, &(struct work){.run = run_free, .address = base});
    return CUDA_SUCCESS;
}

void graph_destroy(CUgraph graph)
{
    while (graph->spare)
        take_span(&graph->spare, graph->spare);
    free(graph->work.items);
    free(graph);
}

CALL(cuGraphCreate, 10000, INIT, (CUgraph * out, unsigned flags), (out, flags))
{
    return flags ? CUDA_ERROR_INVALID_VALUE : ANSWER(out, sim_new(sizeof **out));
}

CALL(cuGraphDestroy, 10000, INIT, (CUgraph graph), (graph))
{
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

/* A node's handle is its position. */
static CUresult name_node(CUresult result, CUgraph graph, CUgraphNode *out)
{
    return result ? result : ANSWER(out, (CUgraphNode)graph->work.count);
}

CALL(cuGraphAddMemAllocNode, 11040, INIT,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *after, size_t count,
      CUDA_MEM_ALLOC_NODE_PARAMS *node),
     (out, graph, after, count, node))
{
    if (!out || !graph || (count && !after) || !node || !node->bytesize ||
        !is_device(node->poolProps.location.id))
        return CUDA_ERROR_INVALID_VALUE;
    return name_node(
        graph_allocate(graph, node->bytesize, node->poolProps.location.id, &node->dptr), graph,
        out);
}

CALL(cuGraphAddMemFreeNode, 11040, INIT,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *after, size_t count, CUdeviceptr base),
     (out, graph, after, count, base))
{
    if (!out || !graph || (count && !after))
        return CUDA_ERROR_INVALID_VALUE;
    return name_node(graph_free(graph, base), graph, out);
}

CALL(cuGraphInstantiateWithFlags, 11040, HEALTHY,
     (CUgraphExec * out, CUgraph graph, unsigned long long flags), (out, graph, flags))
{
    if (!out || !graph || flags > 15)
        return CUDA_ERROR_INVALID_VALUE;
    *out = sim_new(sizeof **out);
    (*out)->graph.has_memory_nodes = graph->has_memory_nodes;
    for (size_t i = 0; i < graph->work.count; i++)
        work_append(&(*out)->graph.work, &graph->work.items[i]);
    return CUDA_SUCCESS;
}

CALL(cuGraphExecDestroy, 10000, INIT, (CUgraphExec executable), (executable))
{
    return do_cuGraphDestroy((CUgraph)executable);
}

STREAM_CALL(cuGraphLaunch, _ptsz, 10000, HEALTHY, (CUgraphExec executable, CUstream stream),
            (executable, stream))
{
    CUresult result = executable ? stream_admit(stream) : CUDA_ERROR_INVALID_VALUE;

    if (result)
        return result;
    for (size_t i = 0; i < executable->graph.work.count; i++)
        stream_submit(stream, &executable->graph.work.items[i]);
    if (executable->graph.has_memory_nodes) /* the next call may name that memory */
        work_drain(stream_context(stream));
    return CUDA_SUCCESS;
}
