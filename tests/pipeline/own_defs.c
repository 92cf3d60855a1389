#include "tests/pipeline/own_defs.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/op.h"
#include "pipeline/stages/stages.h"

static const fl_type scalar = { .dtype = FL_I64 };

static int64_t value_of(const fl_tensor *tensor)
{
    return *(const int64_t *)tensor->data;
}

static fl_status put(fl_context *context, fl_tensor *out, int64_t value)
{
    fl_status status = fl_output(context, out, &scalar);
    if (status == FL_OK)
        *(int64_t *)out->data = value;
    return status;
}

typedef struct numbers_params {
    int64_t count, first, bad_every;
} numbers_params;

typedef struct numbers {
    fl_source source;
    const numbers_params *params;
} numbers;

static fl_status numbers_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const numbers_params *p = ((numbers *)source)->params;
    int64_t value = p->first + request->place.index;
    if (request->place.index < 0 || request->place.index >= p->count)
        abort();
    if (p->bad_every && value % p->bad_every == 0)
        return fl_fail(&context->error, FL_ERR_DATA, "number %" PRId64 " is bad", value);
    fl_status status = fl_row_begin(source, request, context, row);
    if (status == FL_OK)
        status = put(context, &row->columns[0], value);
    return status == FL_OK ? put(context, &row->columns[1], 1000 * value) : status;
}

static fl_status numbers_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((numbers *)source)->params->count);
    return FL_OK;
}

static void no_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
}

static void describe_number(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    snprintf(text, capacity, "row %" PRId64, index);
}

/* It is not marked as counted, so the executor has to find its end as it does a TFRecord file's. */
static fl_status numbers_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                              fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .get = numbers_get,
                                               .reach = numbers_reach,
                                               .identity = no_identity };
    static const fl_reader reader = { .describe = describe_number };
    static fl_column columns[] = { { "x", { .dtype = FL_I64 } }, { "y", { .dtype = FL_I64 } } };
    numbers *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    *self = (numbers){ { &methods, &reader, .schema = { 2, columns } }, params };
    *out = &self->source;
    return FL_OK;
}

static fl_status drop_multiples(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    *out = *in;
    return value_of(in) % ((const fl_count_params *)state)->count == 0 ? FL_DROPPED : FL_OK;
}

static fl_status add_reversed(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_status status = FL_OK;
    for (int column = 0; column < 2 && status == FL_OK; column++) {
        const int64_t *values = in[column].data, count = in[column].type.shape[0];
        status = fl_output(context, &out[column], &in[column].type);
        for (int64_t i = 0; i < count && status == FL_OK; i++)
            ((int64_t *)out[column].data)[i] = values[i] + 10 * values[count - 1 - i];
    }
    return status;
}

static fl_status count_up_bind(const void *params, fl_binding *binding, fl_error *err)
{
    binding->out.columns->type = (fl_type){ FL_ANY_DTYPE, FL_ANY_RANK };
    return FL_OK;
}

static fl_status count_up(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_status status = fl_output(context, out, &(fl_type){ FL_I64, 1, { value_of(in) } });
    for (int64_t i = 0; i < value_of(in) && status == FL_OK; i++)
        ((int64_t *)out->data)[i] = i;
    return status;
}

static fl_status add_noise(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    return put(context, out, value_of(in) + 1000000 * fl_random_below(&context->random, 1000000));
}

static atomic_bool gate_is_open;

void open_gate(void)
{
    gate_is_open = true;
}

static fl_status wait_for_gate(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    while (!gate_is_open)
        sched_yield();
    *out = *in;
    return FL_OK;
}

static const fl_def own_defs[] = {
    { FL_ROLE_SOURCE, "numbers", .version = 1, .open = numbers_open,
      .params = (const fl_param[]){ FL_PARAM(INT, numbers_params, count, .required = true),
                                    FL_PARAM(INT, numbers_params, first, .preset = "0"),
                                    FL_PARAM(INT, numbers_params, bad_every, .preset = "0"),
                                    { 0 } } },
    { .name = "drop_multiples",
      .version = 1,
      .apply = drop_multiples,
      .drops = true,
      .params = (const fl_param[]){ FL_PARAM(INT, fl_count_params, count, .required = true), { 0 } } },
    { .name = "add_reversed", .apply = add_reversed, .inputs = 2 },
    { .name = "count_up", .bind = count_up_bind, .apply = count_up },
    { .name = "add_noise", .apply = add_noise, .random = true },
    { .name = "wait_for_gate", .apply = wait_for_gate },
};

void add_def(fl_job *job, const fl_def *def)
{
    size_t count = 0;
    while (job->defs[count])
        count++;
    const fl_def **defs = fl_arena_new(&job->arena, count + 2, sizeof(void *));
    cr_assert_not_null(defs);
    memcpy((void *)defs, (const void *)job->defs, count * sizeof(void *));
    defs[count] = def;
    job->defs = defs;
}

fl_job *job_with_own_defs(const char *text)
{
    fl_job *job;
    fl_error err;
    cr_assert_eq(fl_job_parse(text, &job, &err), FL_OK, "%s", err.message);
    for (size_t i = 0; i < FL_COUNT_OF(own_defs); i++)
        add_def(job, &own_defs[i]);
    return job;
}

fl_iterator *start(const char *text, int workers)
{
    fl_job *job = job_with_own_defs(text);
    fl_iterator *iterator;
    fl_error err;
    fl_job_set_workers(job, workers);
    cr_assert_eq(fl_iterator_create(job, &iterator, &err), FL_OK, "%s in %s", err.message, text);
    fl_job_free(job);
    return iterator;
}

const char *refusal(const char *text)
{
    static fl_error err;
    fl_job *job = job_with_own_defs(text);
    fl_iterator *iterator;
    cr_assert_eq(fl_iterator_create(job, &iterator, &err), FL_ERR_JOB, "%s", text);
    fl_job_free(job);
    return err.message;
}

static const int64_t *print_values(FILE *out, const int64_t *values, const int64_t *shape, int rank)
{
    if (rank == 0) {
        fprintf(out, "%" PRId64, *values);
        return values + 1;
    }
    fputc('[', out);
    for (int64_t i = 0; i < *shape; i++) {
        fputs(i ? " " : "", out);
        values = print_values(out, values, shape + 1, rank - 1);
    }
    fputc(']', out);
    return values;
}

const char *next_text(fl_iterator *iterator)
{
    static char text[4096];
    fl_batch *batch;
    fl_status status = fl_iterator_next(iterator, &batch, NULL);
    if (status != FL_OK)
        return status == FL_END ? "|" : "!";
    const DLTensor *tensor = fl_batch_column(batch, "x");
    FILE *out = fmemopen(text, sizeof text, "w");
    print_values(out, tensor->data, tensor->shape, tensor->ndim);
    fclose(out);
    fl_batch_release(batch);
    return text;
}

char *epoch_text(fl_iterator *iterator)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (const char *item, *gap = ""; *(item = next_text(iterator)) != '|'; gap = " ")
        fprintf(out, "%s%s", gap, item);
    fclose(out);
    return text;
}

void expect_epoch(fl_iterator *iterator, const char *expected)
{
    char *text = epoch_text(iterator);
    cr_expect_str_eq(text, expected);
    free(text);
}
