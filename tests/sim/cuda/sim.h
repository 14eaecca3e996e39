/* What the parts of the simulated libcuda share. One lock guards everything here: each entry point
 * holds it from start to end. control.h is the view from outside. */
#ifndef SIM_CUDA_SIM_H
#define SIM_CUDA_SIM_H

/* Makes cuda.h declare every version of a function under its own name. */
#define __CUDA_API_VERSION_INTERNAL
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "control.h"
#include "kernel.h"
#include "spans.h"

#define DEVICES 2
#define DEVICE_BYTES (80ULL << 30)
#define GRANULE (2ULL << 20)
#define MULTIPROCESSORS 132
#define PACKING 512ULL

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static inline bool is_device(int ordinal)
{
    return ordinal >= 0 && ordinal < DEVICES;
}

/* Ends a call whose one result is a value. */
#define ANSWER(out, value) ((out) ? (*(out) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

/* calls.c: the entry points */

enum needs {
    NOTHING = 0,
    INIT = 1,
    CONTEXT = INIT | 2,        /* a live current context */
    HEALTHY = CONTEXT | 4,     /* without a sticky error */
    NO_CAPTURE = INIT | 8,     /* illegal during a capture that is not relaxed */
    VIRTUAL_MEMORY = INIT | 16 /* devices that support it */
};

struct call {
    const char *symbol;
    void *function;
    int since; /* the CUDA version from which cuGetProcAddress gives this variant */
    unsigned needs;
    bool per_thread;
    unsigned long count, failures;
    CUresult failure;
};

#define ENTRY(symbol, body, since, needs, per_thread, params, args)                            \
    __attribute__((visibility("default"))) CUresult symbol params;                             \
    static struct call call_##symbol = {#symbol, symbol, since, needs, per_thread, 0, 0, 0};   \
    static struct call *row_##symbol __attribute__((used, section("calls"))) = &call_##symbol; \
    CUresult symbol params                                                                     \
    {                                                                                          \
        CUresult refusal = call_enter(&call_##symbol);                                         \
        return call_leave(refusal ? refusal : body args);                                      \
    }

/* Heads the body of an exported function, and adds its row to the table of calls. */
#define CALL(symbol, since, needs, params, args)                  \
    static CUresult do_##symbol params;                           \
    ENTRY(symbol, do_##symbol, since, needs, false, params, args) \
    static CUresult do_##symbol params

/* The same for a function with a twin, _ptsz or _ptds, for the per-thread default stream. */
#define STREAM_CALL(symbol, twin, since, needs, params, args)          \
    static CUresult do_##symbol params;                                \
    ENTRY(symbol##twin, do_##symbol, since, needs, true, params, args) \
    CALL(symbol, since, needs, params, args)

struct settings {
    bool beside_a_tool, late_assertions, mps, shared_errors, warp_ends;
    unsigned long slow_dump, dump_limit, dump_padding, late_sign_ms, version, other_layout,
        old_allocations;
    bool initialized, no_virtual_memory, launch_blocking;
    unsigned long map_delay_us, queue_depth;
};

extern struct settings settings;
extern __thread bool in_per_thread_call;

CUresult call_enter(struct call *call);
CUresult call_leave(CUresult result);
void sim_lock(void);
void sim_unlock(void);
void *sim_new(size_t size); /* zeroed; aborts on failure */

/* context.c */

#define CHANNELS 20

/* A stream's place in the order of work. It outlives the stream, as that work may. */
struct lane {
    CUcontext context;
    bool blocking; /* it synchronizes with the legacy stream */
    uint64_t due;  /* the serial number up to which its work has been waited for */
};

enum exception {
    NO_EXCEPTION,
    KERNEL_FAULT,
    COPY_FAULT,
    ASSERTION
};

struct dump_settings {
    bool on, user_trigger, trigger_host, lightweight;
    unsigned flags;
    char file[1024];
};

struct CUctx_st {
    CUdevice device;
    unsigned flags, references, attachments;
    unsigned peers;   /* bit n: may touch device n's memory */
    uint32_t objects; /* the first of its handles in the kernel driver */
    bool alive;
    bool made_with_dumps, loses_faults;
    bool stuck;      /* in a dump that had no file */
    CUresult sticky; /* its work has stopped; context_error() is what calls see */
    enum exception exception;
    enum {
        HANDLED,
        UNNOTICED,
        DUMPING
    } stage;                  /* of libcuda's work on that exception */
    unsigned assertion_line;  /* of a text that is yet to be printed */
    unsigned long calls_left; /* until the next stage */
    uint64_t pc;              /* of the kernel that is running */
    struct launch *faulted;   /* that kernel's launch, once it has faulted with dumps on */
    struct fault raised;
    struct dump_settings dump; /* copied when it was made */
    struct lane legacy;
    uint64_t blocking_due, all_due; /* as a lane's, for its blocking streams and for all */
    CUcontext next;
};

CUcontext context_current(void);
void context_fault(CUcontext context, CUresult error, const struct fault *fault);
void contexts_drain(void);
void contexts_examine(void);
void contexts_attach_dump(CUcontext faulted);
void contexts_lose_dumps(CUcontext only); /* NULL is all */
void contexts_fail(CUresult error);       /* with no sign of a fault of their own */

/* The sticky error, for a call to return. The kernel driver learns if the call then does. */
CUresult context_error(CUcontext context);
void context_returned(CUresult result);

/* Through the context's own debugger, or through one that is made for a dump. */
void context_control(CUcontext context, bool for_dump, uint32_t command, void *params,
                     uint32_t size);

/* exception.c */

struct dump_settings dump_settings_for(unsigned context_flags);
bool flags_ask_for_dump(unsigned context_flags);
void assertion_print(CUcontext context);
void exception_raise(CUcontext context, bool dumps);
void exception_examine(CUcontext context);
void exception_hang_if_stuck(CUcontext context);

/* dump.c */

bool dump_write(CUcontext context); /* false if the file cannot be made */

/* code.c */

#define CUBIN_MACHINE 190
#define CODE_BYTES 256
#define FAULTING_OFFSET 0x40

/* A CUfunction starts with this. */
struct code {
    uint64_t private[16]; /* what the real one has there */
    uint64_t address;
    struct loaded *loaded;
};

void code_load(struct code *code, const char *ptx, const char *name);
void *code_relocated_cubin(uint64_t address, const char *ptx, const char *name, size_t *size);
bool code_is_loaded(uint64_t address);
void code_unload(struct code *code);

/* heap.c: addresses, and the bytes behind them */

struct heap;

struct heap *heap_for(enum sim_cuda_kind kind, int device, uint64_t size);
uint64_t heap_footprint(const struct heap *heap, uint64_t size);
uint64_t heap_take(struct heap *heap, uint64_t size, uint64_t alignment, uint64_t hint);
void heap_give(struct heap *heap, uint64_t base, uint64_t size);
uint64_t heap_placement(void);            /* from sim_cuda_place, or 0 */
int granule_packed_for(uint64_t address); /* the device whose small blocks it holds, or -1 */
char *granule_bytes(uint64_t address);

/* memory.c */

struct range {
    struct span span;
    enum sim_cuda_kind kind;
    int device;
    uint64_t id;
    struct heap *heap; /* that gets the addresses back, if any */
    CUcontext context; /* with which it dies, if any */
    CUmemoryPool pool;
    struct physical *physical;
    struct import *import;
    bool sync_memops;
    unsigned char access[DEVICES]; /* of a mapping */
};

extern struct span *ranges, *reservations;

static inline bool is_host_kind(enum sim_cuda_kind kind)
{
    return kind == SIM_CUDA_HOST || kind == SIM_CUDA_MANAGED || kind == SIM_CUDA_REGISTERED;
}

struct range *range_holding(uint64_t address);
struct range *range_usable(uint64_t address);
struct range *range_at(uint64_t base, unsigned kinds); /* kinds has a bit for each that will do */
struct range *range_add(enum sim_cuda_kind kind, uint64_t base, uint64_t size, int device);
CUresult range_allocate(enum sim_cuda_kind kind, uint64_t size, int device, struct range **out);
void range_remove(struct range *range);
void ranges_release(CUcontext context);
bool ranges_cover(uint64_t base, uint64_t size);
unsigned range_access(const struct range *range, CUcontext context); /* CUmemAccess_flags */

/* parameters.c: a kernel that the text does not declare with `.entry` has none */

const char *parameter_list(const char *ptx, const char *name); /* after its parenthesis, or NULL */
size_t variable_size(const char *ptx, const char *name);       /* 0 if it is not declared */
CUresult parameter_info(const char *ptx, const char *name, size_t index, size_t *offset,
                        size_t *size);

/* pool.c */

struct CUmemPoolHandle_st {
    int device;
    unsigned char access[DEVICES];
    CUmemoryPool next;
};

CUmemoryPool pool_create(int device);

/* virtual.c */

bool grants_are_valid(const CUmemAccessDesc *grants, size_t count);
void grants_apply(const CUmemAccessDesc *grants, size_t count, unsigned char access[DEVICES]);
char *physical_bytes(struct physical *physical);
void physical_release(struct physical *physical);
const CUmemAllocationProp *physical_properties(const struct physical *physical);

/* share.c */

int file_holding(const void *data, size_t size, uint64_t offset); /* a descriptor, or -1 */
void import_forget(struct import *import);

/* work.c: what the GPU does */

struct work {
    void (*run)(CUcontext context, const struct work *work);
    uint64_t address, argument, size;
    uint64_t code;         /* of a kernel */
    struct launch *launch; /* its own copy, if a dump may need it */
    unsigned width;        /* of a fill's pattern */
    bool to_pageable, from_pageable;
};

void run_copy(CUcontext context, const struct work *work);
void run_fill(CUcontext context, const struct work *work);
char *kernel_touch(CUcontext context, uint64_t address, bool write); /* NULL after a fault */

/* queue.c */

struct point {
    struct lane *lane;
    uint64_t serial;
};

struct lane *lane_create(CUcontext context, bool blocking);
struct lane *lane_legacy(CUcontext context);
void lane_enqueue(struct lane *lane, const struct work *work);
struct point lane_mark(struct lane *lane);
void lane_follow(struct lane *lane, struct point point);
void lane_follow_all(struct lane *lane); /* of its context */
bool context_is_busy_for_ever(CUcontext context);

/* These wait, and return the context's sticky error. */
CUresult point_reach(struct point point);
CUresult lane_finish(struct lane *lane);
CUresult work_drain(CUcontext context);

/* programs.c: the kernels that can be acted out */

struct program {
    const char *name;
    void (*run)(CUcontext context, const struct work *work);
    /* Where among the arguments the work's address, argument and size are. 0 is none for size. */
    size_t address_at, argument_at, size_at;
};

const struct program *program_named(const char *name); /* or NULL */
bool work_never_ends(const struct work *work);

/* launch.c */

#define PARAMETERS 32
#define ARGUMENT_BYTES 1024

struct launch {
    CUDA_KERNEL_NODE_PARAMS_v2 params; /* its two lists only say which one was given */
    _Alignas(8) char arguments[ARGUMENT_BYTES];
    size_t size;
};

#define ARGUMENT_LIST (PARAMETERS + 1)

CUmodule module_new(char *text); /* takes the text over */
CUresult launch_prepare(const CUDA_KERNEL_NODE_PARAMS_v2 *params, struct launch *out);
CUDA_KERNEL_NODE_PARAMS_v2 launch_describe(struct launch *launch, void *list[ARGUMENT_LIST]);
void *launch_relocated_cubin(const struct launch *launch, size_t *size); /* from malloc */
void launch_enqueue(struct lane *lane, const struct launch *launch);

/* copy.c and fill.c */

CUDA_MEMCPY3D copy_resolve(const CUDA_MEMCPY3D *given); /* decides what unified addresses are */
void copy_enqueue(struct lane *lane, const CUDA_MEMCPY3D *copy);
void fill_enqueue(struct lane *lane, const CUDA_MEMSET_NODE_PARAMS *fill);

/* graph.c */

/* What a program submits to a stream, or keeps in a node. */
struct action {
    CUgraphNodeType type;
    union {
        struct launch launch;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        CUgraph child;
        CUDA_MEM_ALLOC_NODE_PARAMS allocation;
        CUdeviceptr freed;
        CUevent event;
    };
    bool skipped; /* a child that is the body of a false condition */
};

struct CUgraphNode_st {
    struct action action;
    void *argument_list[ARGUMENT_LIST]; /* lent by cuGraphKernelNodeGetParams */
    uint64_t id, original;              /* the latter is the id of the node that it is a clone of */
    bool is_followed;                   /* by another node, in a capture */
    CUgraph graph;
    CUgraphNode prev, next;
};

struct CUgraph_st {
    CUgraphNode nodes;
    struct span *spare; /* addresses that a free node has made available again */
    bool has_memory_nodes;
};

void action_enqueue(struct lane *lane, const struct action *action);
void node_set(CUgraphNode node, const struct action *action);
CUgraphNode graph_add(CUgraph graph, const struct action *action);
CUgraph graph_create(void);
CUgraph graph_clone(CUgraph graph);
CUgraphNode graph_find_clone(CUgraph clone, CUgraphNode original); /* or NULL */
void graph_destroy(CUgraph graph);

/* graph-memory.c */

CUresult graph_allocate(CUgraph graph, uint64_t size, int device, CUdeviceptr *out);
CUresult graph_free(CUgraph graph, CUdeviceptr base);
void graph_forget_memory(CUgraph graph);
bool is_graph_memory(uint64_t address);
void run_allocate(CUcontext context, const struct work *work);
void run_free(CUcontext context, const struct work *work);

/* stream.c */

#define FRONTIER_NODES 16

/* The nodes on which the next one of a capturing stream will depend. */
struct frontier {
    size_t count;
    CUgraphNode nodes[FRONTIER_NODES];
};

struct CUevent_st {
    struct point point;       /* of the latest record, if that was not captured */
    unsigned long long in;    /* else the id of the capture, */
    struct frontier frontier; /* and the nodes before it */
};

void event_record(CUevent event, struct lane *lane);

struct CUstream_st {
    struct lane *lane;
    struct capture *capture;
    struct frontier frontier;
    CUstream next; /* in its capture */
};

CUresult stream_create(CUcontext context, unsigned flags, CUstream *out);
CUstream stream_resolve(CUstream stream); /* NULL stands for the legacy stream */
CUcontext stream_context(CUstream stream);
struct lane *stream_lane(CUstream stream);
CUresult stream_admit(CUstream stream); /* whether it can take work now */
CUresult stream_submit(CUstream stream, const struct action *action);
CUresult stream_launched(CUstream stream); /* waits under CUDA_LAUNCH_BLOCKING */

/* capture.c: all but stream_capture take a resolved stream */

struct capture {
    unsigned long long id;
    CUgraph graph;
    CUstreamCaptureMode mode;
    bool invalidated;
    const void *thread;
    CUstream origin, streams;
    struct capture *next;
};

CUgraph stream_capture(CUstream stream); /* the graph that it is recording, or NULL */
void capture_add(CUstream stream, const struct action *action);
CUresult capture_join(CUstream stream, unsigned long long id, const struct frontier *frontier);
void capture_leave(CUstream stream);
CUresult capture_fail(struct capture *capture, CUresult error);
CUresult captures_admit(CUstream stream);
CUresult captures_forbid_call(void);
CUresult captures_forbid_wait(CUcontext context);
void captures_abandon(CUcontext context);

#endif
