#include "writer/accounts.h"

#include "process/memo.h"
#include "process/process.h"
#include "record/platform.h"
#include "record/sums.h"
#include "writer/store.h"
#include "writer/writer.h"

enum {
    ADDRESSES,
    HOST,
    ROWS = HOST + 1 + 256 /* the last one also takes any further device */
};

static struct {
    struct fl_account *accounts[FL_PLATFORM_COUNT][ROWS];
    uint64_t unserved[FL_PLATFORM_COUNT][ROWS]; /* bytes refused, less those allocated since */
    unsigned refusing;                          /* accounts that have refusals */
    fl_ref recent[4096];                        /* holdings, by their stacks */
    struct fl_memo holdings;
    struct fl_pool room; /* for holdings, so that those of one step lie together */
} state FL_PER_PROCESS;

static size_t row_of(bool addresses, int16_t device)
{
    return addresses ? ADDRESSES : device < 0 ? HOST : fl_min(HOST + 1 + (size_t)device, ROWS - 1);
}

/* NULL if the record has no room. */
static struct fl_account *account_of(uint8_t platform, int16_t device, uint8_t kind)
{
    bool addresses = kind == FAULTLINE_KIND_RESERVATION;
    struct fl_account **account = &state.accounts[platform][row_of(addresses, device)];

    if (!*account) {
        struct fl_account first = {.platform = platform, .device = device, .addresses = addresses};

        *account = fl_writer_add(FL_LIST_ACCOUNTS, &first, sizeof first);
    }
    return *account;
}

FL_COLD static fl_ref find_holding(const struct fl_holding *origin)
{
    uint64_t key = fl_mix(fl_mix(origin->kind, (uint64_t)origin->stack << 32 | origin->call),
                          (uint64_t)origin->account << 32 | origin->allocator);
    fl_ref ref = fl_memo_get(&state.holdings, key);
    struct fl_holding *holding;

    if (ref)
        return ref;
    holding = fl_pool_take(&state.room, (struct fl_store){FL_LIST_HOLDINGS, sizeof *holding}, 0);
    if (!holding)
        return 0;
    *holding = *origin;
    if (!fl_memo_set(&state.holdings, key, fl_ref_of(holding)))
        fl_writer_gap();
    return fl_ref_of(holding);
}

/* It is inline so that the origin can stay in registers. */
static FL_INLINE struct fl_holding *holding_like(struct fl_account *account, struct fl_site born,
                                                 fl_ref allocator, uint8_t kind)
{
    fl_ref owner = fl_ref_of(account);
    fl_ref *recent = &state.recent[fl_mix(0, born.stack) % FL_COUNT(state.recent)];
    const struct fl_holding *last = fl_at(*recent);

    if (!*recent || last->stack != born.stack || last->call != born.call ||
        last->account != owner || last->allocator != allocator || last->kind != kind)
        *recent = find_holding(
            &(struct fl_holding){owner, born.call, born.stack, allocator, .kind = kind});
    return *recent ? fl_at(*recent) : NULL;
}

static uint64_t *unserved_of(const struct fl_account *account)
{
    return &state.unserved[account->platform][row_of(account->addresses, account->device)];
}

/* A program has recovered from a refusal once it has got as much as it asked for, by a retry or in
 * pieces.
 */
static void serve(struct fl_account *account, uint64_t size)
{
    uint64_t *unserved;

    if (!account || !account->refusals)
        return;
    unserved = unserved_of(account);
    *unserved -= fl_min(*unserved, size);
    FL_STORE(account->served, account->served + (account->served < UINT32_MAX));
    if (*unserved)
        return;
    FL_STORE(account->refusals, 0);
    state.refusing--;
}

/* Host memory and addresses are no device's, so any allocation counts against a lack of them. */
static void recover(struct fl_account *account, uint64_t size)
{
    struct fl_account *const *all = state.accounts[account->platform];

    if (!state.refusing)
        return;
    serve(account, size);
    for (size_t row = ADDRESSES; row <= HOST; row++)
        if (all[row] != account)
            serve(all[row], size);
}

/* NULL for a range that is neither this process's memory nor its addresses. */
static struct fl_account *account_of_range(const struct fl_slot *range)
{
    return fl_slot_has_account(range) ? account_of(range->platform, range->device, range->kind)
                                      : NULL;
}

static void change_by_range(struct fl_account *account, const struct fl_slot *range, bool gained)
{
    if ((range->flags & FL_RANGE_POOLED) && !account->addresses)
        fl_sum_change(&account->pooled, range->size, gained);
    else
        fl_holding_change(account, holding_like(account, range->born, 0, range->kind), range->size,
                          gained);
}

void fl_account_add_range(const struct fl_slot *range)
{
    struct fl_account *account = account_of_range(range);

    if (!account)
        return;
    change_by_range(account, range, true);
    recover(account, range->size);
}

void fl_account_remove_range(const struct fl_slot *range)
{
    struct fl_account *account = account_of_range(range);

    if (!account)
        return;
    fl_account_before_free(account);
    change_by_range(account, range, false);
}

void fl_account_range_is_pooled(struct fl_slot *range)
{
    struct fl_account *account = account_of_range(range);

    if (account)
        change_by_range(account, range, false);
    range->flags |= FL_RANGE_POOLED;
    if (account)
        change_by_range(account, range, true);
}

static void change_by_block(struct fl_account *account, const struct fl_block *block, bool gained)
{
    if (block->flags & FL_BLOCK_POOLED)
        return;
    fl_sum_change(&account->in_blocks, block->size, gained);
    fl_holding_change(account, holding_like(account, block->born, block->allocator, 0), block->size,
                      gained);
}

void fl_account_add_block(const struct fl_block *block)
{
    struct fl_account *account = account_of(block->platform, block->device, 0);

    if (!account)
        return;
    account->block_count++;
    change_by_block(account, block, true);
    recover(account, block->size);
}

void fl_account_remove_block(const struct fl_block *block)
{
    struct fl_account *account = account_of(block->platform, block->device, 0);

    if (!account)
        return;
    fl_account_before_free(account);
    change_by_block(account, block, false);
}

void fl_account_block_is_pooled(struct fl_block *block)
{
    struct fl_account *account = account_of(block->platform, block->device, 0);

    if (account)
        change_by_block(account, block, false);
    block->flags |= FL_BLOCK_POOLED;
}

void fl_account_refused(const struct fl_slot *wanted, int result)
{
    struct fl_account *account = account_of(wanted->platform, wanted->device, wanted->kind);

    if (!account)
        return;
    account->refused = wanted->born;
    account->refused_size = wanted->size;
    account->refused_kind = wanted->kind;
    account->result = result;
    fl_account_mark(account, FL_MOMENT_REFUSAL);
    state.refusing += !account->refusals;
    *unserved_of(account) = wanted->size;
    FL_PUBLISH(account->refusals, account->served ? 1 : account->refusals + 1);
    FL_STORE(account->served, 0);
}

bool fl_accounts_have_refusals(void)
{
    return state.refusing;
}
