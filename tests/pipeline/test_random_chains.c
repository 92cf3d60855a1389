/* Random chains of stages against a model that does the same to plain lists. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/pipeline/own_defs.h"

enum {
    CHAINS = 400,
    MOST_ITEMS = 2048,
    LONGEST_ITEM = 64
};

typedef struct model {
    char job[1024];
    int count;
    char items[MOST_ITEMS][LONGEST_ITEM];
    bool batched, has_gaps;
    bool may_shuffle; /* Then the items are not predicted. */
} model;

#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

static int draw(fl_random *random, int least, int most)
{
    return least + (int)fl_random_below(random, most - least + 1);
}

static void keep_range(model *m, int first, int end)
{
    m->count = FL_MAX(FL_MIN(m->count, end) - first, 0);
    memmove(m->items, m->items + first, (size_t)m->count * sizeof *m->items);
}

static void drop_multiples(model *m, int divisor)
{
    int kept = 0;
    for (int i = 0; i < m->count; i++)
        if (strtol(m->items[i], NULL, 10) % divisor != 0)
            memmove(m->items[kept++], m->items[i], LONGEST_ITEM);
    m->count = kept;
    m->has_gaps = true;
}

static void batch(model *m, int size, bool drop_remainder)
{
    int batches = (m->count + (drop_remainder ? 0 : size - 1)) / size;
    for (int b = 0; b < batches; b++) {
        char text[LONGEST_ITEM] = "[";
        for (int i = b * size; i < FL_MIN(m->count, (b + 1) * size); i++)
            APPEND(text, "%s%.20s", i > b * size ? " " : "", m->items[i]);
        APPEND(text, "]");
        memcpy(m->items[b], text, sizeof text);
    }
    m->count = batches;
    m->batched = true;
}

static void shard(model *m, int shards, int id, int remainder)
{
    static char all[MOST_ITEMS][LONGEST_ITEM];
    int total = m->count, ends[] = { (total + shards - 1) / shards * shards, total / shards * shards, total };
    memcpy(all, m->items, (size_t)total * sizeof *all);
    m->count = 0;
    for (int position = id; total > 0 && position < ends[remainder]; position += shards)
        memcpy(m->items[m->count++], all[position % total], LONGEST_ITEM);
}

/* Here a row's length is its value. */
static void bucket(model *m, int boundary, int small_size, int large_size)
{
    char open[2][LONGEST_ITEM] = { "", "" };
    int sizes[] = { small_size, large_size }, held[2] = { 0 }, closed = 0;
    for (int i = 0; i < m->count + 2; i++) {
        int b = i < m->count ? strtol(m->items[i], NULL, 10) >= boundary : i - m->count;
        if (i < m->count)
            APPEND(open[b], "%s%.20s", held[b]++ ? " " : "[", m->items[i]);
        if (held[b] == sizes[b] || (i >= m->count && held[b] > 0)) {
            snprintf(m->items[closed++], LONGEST_ITEM, "%.60s]", open[b]);
            open[b][0] = '\0';
            held[b] = 0;
        }
    }
    m->count = closed;
    m->batched = m->has_gaps = true;
}

static void add_random_stage(model *m, fl_random *random)
{
    static const char *const remainders[] = { "pad", "drop", "exact" };
    int kind = draw(random, 0, 7), small = draw(random, 2, 4), large = draw(random, 1, 30),
        three = draw(random, 0, 2);
    if (kind == 0) {
        APPEND(m->job, "take: %d, ", large);
        keep_range(m, 0, large);
    } else if (kind == 1) {
        APPEND(m->job, "skip: %d, ", small);
        keep_range(m, small, MOST_ITEMS);
    } else if (kind == 2 && m->count * small <= 200) {
        APPEND(m->job, "repeat: %d, ", small);
        for (int pass = 1; pass < small; pass++)
            memcpy(m->items + pass * m->count, m->items, (size_t)m->count * sizeof *m->items);
        m->count *= small;
    } else if (kind == 3 && !m->batched) {
        APPEND(m->job, "drop_multiples: %d, ", small + 1);
        drop_multiples(m, small + 1);
    } else if (kind == 4 && !m->batched) {
        APPEND(m->job, "batch: {batch_size: %d, drop_remainder: %s}, ", small, three ? "false" : "true");
        batch(m, small, !three);
    } else if (kind == 5 && !m->has_gaps) {
        APPEND(m->job, "shard: {num_shards: %d, shard_id: %d, remainder: %s}, ", small, large % small,
               remainders[three]);
        shard(m, small, large % small, three);
    } else if (kind == 6 && !m->batched) {
        APPEND(m->job,
               "bucket_batch_by_length: {column_names: y, bucket_boundaries: %d, bucket_batch_sizes: [%d, "
               "%d]}, ",
               1000 * large, small, three + 1);
        bucket(m, large, small, three + 1);
    } else if (kind == 7 && m->may_shuffle) {
        APPEND(m->job, "shuffle: %d, ", large + 1);
    }
}

static void make_random_chain(model *m, fl_random *random, bool may_shuffle)
{
    *m = (model){ .count = draw(random, 0, 40), .may_shuffle = may_shuffle };
    APPEND(m->job, "{source: {numbers: %d}, stages: [%s", m->count,
           may_shuffle ? "shuffle, add_noise, " : "");
    for (int i = 0; i < m->count; i++)
        APPEND(m->items[i], "%d", i);
    for (int stages = draw(random, 0, 6); stages > 0; stages--)
        add_random_stage(m, random);
    APPEND(m->job, "]}");
}

Test(random_chains, each_epoch_holds_what_the_model_predicts)
{
    static model m;
    fl_random random = { 1 };
    for (int chain = 0; chain < CHAINS; chain++) {
        make_random_chain(&m, &random, false);
        fl_iterator *iterator = start(m.job, draw(&random, 1, 4));
        for (int epoch = 0; epoch < 3; epoch++) {
            for (int i = 0; i <= m.count; i++) {
                const char *got = next_text(iterator), *wanted = i < m.count ? m.items[i] : "|";
                if (strcmp(got, wanted) != 0)
                    cr_assert_fail("item %d of epoch %d is %s, not %s, in %s", i, epoch, got, wanted, m.job);
            }
        }
        fl_iterator_free(iterator);
    }
}

Test(random_chains, a_restored_state_gives_the_same_remainder_with_other_workers)
{
    static model m;
    fl_random random = { 2 };
    for (int chain = 0; chain < CHAINS; chain++) {
        make_random_chain(&m, &random, true);
        fl_iterator *original = start(m.job, 1), *restored = start(m.job, 3);
        for (int delivered = draw(&random, 0, 2 * m.count + 2); delivered > 0; delivered--)
            next_text(original);
        next_text(restored);
        char *state;
        cr_assert_eq(fl_iterator_save(original, &state, NULL), FL_OK);
        cr_assert_eq(fl_iterator_restore(restored, state, NULL), FL_OK);
        for (int epoch = 0; epoch < 2; epoch++) {
            char *wanted = epoch_text(original), *got = epoch_text(restored);
            cr_assert_str_eq(got, wanted, "%s, not %s, from %s in %s", got, wanted, state, m.job);
            free(wanted);
            free(got);
        }
        free(state);
        fl_iterator_free(original);
        fl_iterator_free(restored);
    }
}
