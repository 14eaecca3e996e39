#include "peers.h"

#include <search.h>

#ifdef HAVE_UMF
#include <umf/memory_pool.h>
#include <umf/memory_provider.h>

/* UMF's tracker sits between a pool and its provider. Ours do nothing, so it is all that costs. */
static umf_memory_provider_handle_t tracker;
static umf_memory_pool_handle_t pool;
static void *next_address;

static umf_result_t succeed(void)
{
    return UMF_RESULT_SUCCESS;
}

static umf_result_t give_name(void *self, const char **name)
{
    (void)self;
    *name = "null";
    return UMF_RESULT_SUCCESS;
}

static umf_result_t provide(void *self, size_t size, size_t alignment, void **address)
{
    (void)self, (void)size, (void)alignment;
    *address = next_address;
    return UMF_RESULT_SUCCESS;
}

static umf_result_t keep_tracker(umf_memory_provider_handle_t given, const void *params,
                                 void **self)
{
    (void)params;
    *self = tracker = given;
    return UMF_RESULT_SUCCESS;
}

static void umf_start(void)
{
    void *nothing = succeed;
    const umf_memory_provider_ops_t provider_ops = {.version = UMF_PROVIDER_OPS_VERSION_CURRENT,
                                                    .initialize = nothing,
                                                    .finalize = nothing,
                                                    .alloc = provide,
                                                    .free = nothing,
                                                    .get_last_native_error = nothing,
                                                    .get_recommended_page_size = nothing,
                                                    .get_min_page_size = nothing,
                                                    .get_name = give_name};
    const umf_memory_pool_ops_t pool_ops = {
        .version = UMF_POOL_OPS_VERSION_CURRENT, .initialize = keep_tracker, .get_name = give_name};
    umf_memory_provider_handle_t provider;

    REQUIRE(umfMemoryProviderCreate(&provider_ops, NULL, &provider) == UMF_RESULT_SUCCESS);
    REQUIRE(umfPoolCreate(&pool_ops, provider, NULL, 0, &pool) == UMF_RESULT_SUCCESS);
}

static void umf_insert(struct block *block)
{
    void *address;

    next_address = (void *)block->base;
    REQUIRE(umfMemoryProviderAlloc(tracker, block->size, 0, &address) == UMF_RESULT_SUCCESS);
}

static void umf_remove(struct block *block)
{
    REQUIRE(umfMemoryProviderFree(tracker, (void *)block->base, block->size) == UMF_RESULT_SUCCESS);
}

static int umf_holds(const struct probe *probe)
{
    umf_memory_pool_handle_t found;

    return umfPoolByPtr((void *)probe->address, &found) == UMF_RESULT_SUCCESS && found == pool;
}

const struct peer peer_umf = {"UMF", umf_start, umf_insert, umf_remove, umf_holds};
#else
const struct peer peer_umf = {.name = "UMF"};
#endif

#ifdef HAVE_UCX
#include <ucs/datastruct/pgtable.h>

static ucs_pgtable_t table;

static ucs_pgt_dir_t *new_directory(const ucs_pgtable_t *owner)
{
    (void)owner;
    return malloc(sizeof(ucs_pgt_dir_t));
}

static void free_directory(const ucs_pgtable_t *owner, ucs_pgt_dir_t *directory)
{
    (void)owner;
    free(directory);
}

static void ucx_start(void)
{
    REQUIRE(ucs_pgtable_init(&table, new_directory, free_directory) == UCS_OK);
}

static void ucx_insert(struct block *block)
{
    ucs_pgt_region_t *region = allocate(1, sizeof *region);

    *region = (ucs_pgt_region_t){block->base, block->base + block->size};
    REQUIRE(ucs_pgtable_insert(&table, region) == UCS_OK);
}

static void ucx_remove(struct block *block)
{
    ucs_pgt_region_t *region = ucs_pgtable_lookup(&table, block->base);

    REQUIRE(region && ucs_pgtable_remove(&table, region) == UCS_OK);
    free(region);
}

static int ucx_holds(const struct probe *probe)
{
    const ucs_pgt_region_t *region = ucs_pgtable_lookup(&table, probe->address);

    return region && region->start == probe->base;
}

const struct peer peer_ucx = {"UCX", ucx_start, ucx_insert, ucx_remove, ucx_holds};
#else
const struct peer peer_ucx = {.name = "UCX"};
#endif

static void *tree;

/* Blocks that overlap are equal. */
static int order(const void *left, const void *right)
{
    const struct block *a = left, *b = right;

    return a->base + a->size <= b->base ? -1 : a->base >= b->base + b->size;
}

static void tree_insert(struct block *block)
{
    struct block **node = tsearch(block, &tree, order);

    REQUIRE(node && *node == block);
}

static void tree_remove(struct block *block)
{
    REQUIRE(tdelete(block, &tree, order));
}

static int tree_holds(const struct probe *probe)
{
    struct block **node = tfind(&(struct block){probe->address, 1}, &tree, order);

    return node && (*node)->base == probe->base;
}

const struct peer peer_tsearch = {"tsearch", NULL, tree_insert, tree_remove, tree_holds};
