#include "pipeline/job/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/url.h"
#include "model/url_secrets.h"
#include "pipeline/registry.h"

const char *fl_version(void)
{
    return FL_VERSION;
}

static fl_status load(fl_job *job, fl_error *err)
{
    if (!fl_is_url(job->name))
        return fl_value_load(&job->arena, job->name, &job->root, err);
    char *text;
    size_t length;
    fl_status status = fl_load_file(job->name, FL_MAX_DOCUMENT_BYTES + 1, &text, &length, err);
    if (status == FL_OK)
        status = fl_value_parse(&job->arena, job->name, text, length, &job->root, err);
    free(text);
    return status == FL_ERR_DATA ? FL_ERR_JOB : status;
}

/* Reads the file `name` if there is no text. */
static fl_status create(const char *name, const char *text, fl_job **out, fl_error *err)
{
    *out = NULL;
    fl_job *job = calloc(1, sizeof *job);
    if (!job)
        return fl_fail_memory(err);
    job->defs = fl_registry;
    name = name ? fl_url_conceal(name, &job->arena) : NULL;
    job->name = name ? fl_arena_text(&job->arena, name, strlen(name)) : NULL;
    fl_status status;
    if (job->arena.failed)
        status = fl_fail_memory(err);
    else if (text)
        status = fl_value_parse(&job->arena, name, text, strlen(text), &job->root, err);
    else
        status = load(job, err);
    if (status == FL_OK && name && !text)
        status = fl_job_add_input(job, name, err);
    if (status == FL_OK && job->root->kind != FL_VALUE_MAP) {
        status = fl_fail(err, FL_ERR_JOB, "a job has keys such as 'source' and 'stages', but this is %s",
                         fl_value_summary(job->root).text);
        if (name)
            fl_error_prefix(err, "%s, line %d", name, job->root->line);
    }
    if (status == FL_OK)
        *out = job;
    else
        fl_job_free(job);
    return status;
}

fl_status fl_job_open(const char *path, fl_job **out, fl_error *err)
{
    return create(path, NULL, out, err);
}

fl_status fl_job_parse(const char *text, fl_job **out, fl_error *err)
{
    return create("the job", text, out, err);
}

fl_status fl_job_parse_named(const char *text, const char *name, fl_job **out, fl_error *err)
{
    return create(name, text, out, err);
}

void fl_job_set_workers(fl_job *job, int workers)
{
    job->workers = FL_MIN(FL_MAX(workers, 0), FL_MAX_WORKERS);
}

void fl_job_add_workers(fl_job *job, int workers)
{
    job->more_workers += FL_MIN(FL_MAX(workers, 0), FL_MAX_WORKERS - job->more_workers);
}

fl_status fl_job_set_rank(fl_job *job, int rank, int count, fl_error *err)
{
    if (rank < 0 || rank >= count)
        return fl_fail(err, FL_ERR_USAGE, "a rank counts from 0 and must be below the count (%d), got %d",
                       count, rank);
    job->rank = rank;
    job->rank_count = count;
    return FL_OK;
}

void fl_job_set_epochs(fl_job *job, int64_t epochs)
{
    job->epochs = FL_MAX(epochs, 0);
}

void fl_job_set_profiling(fl_job *job, fl_profiling profiling)
{
    job->profiling = profiling;
}

void fl_job_on_warning(fl_job *job, fl_message_callback callback, void *user)
{
    job->on_warning = (fl_listener){ callback, user };
}

void fl_job_on_bad_row(fl_job *job, fl_message_callback callback, void *user)
{
    job->on_bad_row = (fl_listener){ callback, user };
}

fl_status fl_job_add_function(fl_job *job, const char *name, fl_callback callback, void *user, fl_error *err)
{
    for (const fl_function *function = job->functions; function; function = function->older)
        if (strcmp(function->name, name) == 0)
            return fl_fail(err, FL_ERR_USAGE, "the job already has a function '%s'; choose another name",
                           name);
    return fl_function_add(&job->functions, &(fl_function){ NULL, name, callback, user }, &job->arena, err);
}

const fl_job_array *fl_job_find_array(const fl_job *job, const char *name)
{
    const fl_job_array *array = job->arrays;
    while (array && strcmp(array->name, name) != 0)
        array = array->older;
    return array;
}

fl_status fl_job_add_array(fl_job *job, const char *name, DLDataType type, int64_t count, const void *data,
                           fl_error *err)
{
    if (fl_job_find_array(job, name))
        return fl_fail(err, FL_ERR_USAGE, "the job already has an array '%s'; choose another name", name);
    if ((type.code != kDLInt && type.code != kDLFloat) || type.bits != 64 || type.lanes != 1 || count < 0 ||
        count > INT32_MAX)
        return fl_fail(err, FL_ERR_USAGE, "the array '%s' must hold up to %d values, of int64 or float64",
                       name, INT32_MAX);
    fl_job_array *array = fl_arena_new(&job->arena, 1, sizeof *array);
    const char *copy = fl_arena_text(&job->arena, name, strlen(name));
    if (!array || !copy)
        return fl_fail_memory(err);
    *array = (fl_job_array){ job->arrays, copy, type.code == kDLInt ? FL_KIND_INTS : FL_KIND_FLOATS,
                             (int)count, data };
    job->arrays = array;
    return FL_OK;
}

fl_status fl_path_list_add(const fl_path_list **list, const char *path, fl_arena *arena, fl_error *err)
{
    fl_path_list *entry = fl_arena_new(arena, 1, sizeof *entry);
    const char *copy = fl_arena_text(arena, path, strlen(path));
    if (!entry || !copy)
        return fl_fail_memory(err);
    *entry = (fl_path_list){ *list, copy };
    *list = entry;
    return FL_OK;
}

fl_status fl_job_add_input(fl_job *job, const char *path, fl_error *err)
{
    return fl_path_list_add(&job->inputs, path, &job->arena, err);
}

fl_status fl_job_add_output(fl_job *job, const char *path, fl_error *err)
{
    return fl_path_list_add(&job->outputs, path, &job->arena, err);
}

fl_status fl_job_add_snapshot(fl_job *job, fl_snapshot *snapshot, fl_error *err)
{
    return fl_snapshots_add(&job->snapshots, snapshot, &job->arena, err);
}

const fl_def *fl_job_find_def(const fl_job *job, const char *name)
{
    const fl_def *const *def = job->defs;
    while (*def && strcmp((*def)->name, name) != 0)
        def++;
    return *def;
}

const fl_def *fl_find_output(const char *name)
{
    const fl_def *const *def = fl_registry;
    while (*def && ((*def)->role != FL_ROLE_OUTPUT || strcmp((*def)->name, name) != 0))
        def++;
    return *def;
}

void fl_job_free(fl_job *job)
{
    if (job)
        fl_arena_free(&job->arena);
    free(job);
}
