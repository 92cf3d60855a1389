/* What a C program is told about the columns that belong together. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "tests/pipeline/own_defs.h"

/* `x` is [], [0] and [0, 1], end to end. */
static fl_batch *ragged_batch_after(const char *stage)
{
    char text[512];
    snprintf(text, sizeof text,
             "{source: {numbers: 3}, stages: [count_up, batch: {batch_size: 3, ragged: x}, %s]}", stage);
    fl_iterator *iterator = start(text, 2);
    fl_batch *batch;
    fl_error err;
    cr_assert_eq(fl_iterator_next(iterator, &batch, &err), FL_OK, "%s", err.message);
    fl_iterator_free(iterator);
    return batch;
}

Test(groups, a_ragged_column_names_its_offsets_and_they_name_it)
{
    fl_batch *batch = ragged_batch_after("type_cast: float32");
    cr_expect_str_eq(fl_batch_column_offsets(batch, "x"), "x_offsets");
    cr_expect_str_eq(fl_batch_column_parent(batch, "x_offsets"), "x");
    cr_expect_arr_eq(fl_batch_column(batch, "x_offsets")->data, ((int64_t[]){ 0, 0, 1, 3 }),
                     4 * sizeof(int64_t));
    for (const char **name = (const char *[]){ "x_offsets", "y", "absent", NULL }; *name; name++)
        cr_expect_null(fl_batch_column_offsets(batch, *name), "%s", *name);
    cr_expect(!fl_batch_column_validity(batch, "x") && !fl_batch_column_parent(batch, "x"));
    cr_expect(!fl_batch_column_offsets(batch, NULL) && !fl_batch_column_parent(batch, NULL));
    fl_batch_release(batch);
}

Test(groups, the_link_follows_the_columns_and_not_their_names)
{
    fl_batch *batch =
        ragged_batch_after("rename: {input_columns: [x, y], output_columns: [words, words_offsets]}");
    cr_expect_str_eq(fl_batch_column_offsets(batch, "words"), "x_offsets");
    cr_expect_null(fl_batch_column_parent(batch, "words_offsets"));
    fl_batch_release(batch);
}

Test(groups, offsets_that_no_longer_fit_are_a_plain_column)
{
    for (const char **stage = (const char *[]){ "slice: ':2'", "project: [y, x_offsets]",
                                                "type_cast: {data_type: int32, column: x_offsets}", NULL };
         *stage; stage++) {
        fl_batch *batch = ragged_batch_after(*stage);
        cr_expect_not_null(fl_batch_column(batch, "x_offsets"));
        cr_expect(!fl_batch_column_offsets(batch, "x") && !fl_batch_column_parent(batch, "x_offsets"), "%s",
                  *stage);
        fl_batch_release(batch);
    }
}
