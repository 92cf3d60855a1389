#include "tests/faults/program/sharing.h"

#include <stdlib.h>

enum {
    MOST_PARCELS = 64,
    TICKETS = 3
};

static fl_status open_job(const char *path, fl_snapshot *snapshot, fl_job **job, fl_error *err)
{
    fl_status status = fl_job_open(path, job, err);
    if (status != FL_OK)
        return status;
    fl_job_set_workers(*job, 2);
    fl_job_set_epochs(*job, 1);
    return snapshot ? fl_job_add_snapshot(*job, snapshot, err) : FL_OK;
}

static fl_status write_part(fl_job *job, const char *part, fl_error *err)
{
    fl_iterator *iterator = NULL;
    fl_status status = fl_job_set_part(job, part, err);
    if (status == FL_OK)
        status = fl_iterator_create(job, &iterator, err);
    for (fl_batch *batch; status == FL_OK && (status = fl_iterator_next(iterator, &batch, err)) == FL_OK;)
        fl_batch_release(batch);
    fl_iterator_free(iterator);
    return status == FL_END ? FL_OK : status;
}

fl_status write_in_parts(const char *path, fl_error *err)
{
    fl_job *job = NULL;
    fl_parts *parts = NULL;
    fl_snapshot *snapshot;
    fl_status status = fl_snapshot_create(&snapshot, err);
    if (status == FL_OK)
        status = open_job(path, snapshot, &job, err);
    if (status == FL_OK)
        status = fl_parts_list(job, &parts, err);
    for (int64_t i = 0; status == FL_OK && i < fl_parts_count(parts); i++)
        status = write_part(job, fl_parts_get(parts, i, NULL), err);
    if (status == FL_OK)
        status = fl_parts_commit(parts, err);
    fl_parts_free(parts);
    fl_job_free(job);
    fl_snapshot_free(snapshot);
    return status;
}

static fl_status start_helper(const char *path, const fl_snapshot *listed, const fl_iterator *helped,
                              fl_iterator **out, fl_error *err)
{
    void *saved;
    size_t size;
    char *brief = NULL;
    fl_snapshot *copy = NULL;
    fl_job *job = NULL;
    fl_status status = fl_snapshot_save(listed, &saved, &size, err);
    if (status == FL_OK)
        status = fl_snapshot_load(saved, size, &copy, err);
    if (status == FL_OK)
        status = open_job(path, copy, &job, err);
    if (status == FL_OK)
        status = fl_iterator_brief(helped, &brief, err);
    if (status == FL_OK)
        status = fl_job_set_brief(job, brief, err);
    if (status == FL_OK)
        status = fl_iterator_create(job, out, err);
    fl_job_free(job);
    fl_snapshot_free(copy);
    free(brief);
    free(saved);
    return status;
}

static fl_status supply_more(fl_iterator *helped, fl_iterator *helper, void **parcel, fl_error *err)
{
    fl_ticket tickets[TICKETS];
    int64_t count;
    size_t size = 0;
    fl_status status = fl_iterator_take_tickets(helped, 0, tickets, TICKETS, &count, err);
    if (status == FL_OK)
        status = fl_iterator_compute(helper, tickets, count, parcel, &size, err);
    return status == FL_OK ? fl_iterator_supply(helped, *parcel, size, err) : status;
}

fl_status read_with_helper(const char *path, void (*use)(fl_batch *), fl_error *err)
{
    fl_job *job = NULL;
    fl_iterator *helped = NULL, *helper = NULL;
    fl_snapshot *snapshot;
    void *parcels[MOST_PARCELS] = { 0 };
    int count = 0;
    fl_status status = fl_snapshot_create(&snapshot, err);
    if (status == FL_OK && (status = open_job(path, snapshot, &job, err)) == FL_OK) {
        fl_job_use_helpers(job);
        status = fl_iterator_create(job, &helped, err);
    }
    if (status == FL_OK)
        status = start_helper(path, snapshot, helped, &helper, err);
    for (fl_batch *batch; status == FL_OK && count < MOST_PARCELS;) {
        if (fl_iterator_statistic(helped, FL_STAT_AWAITED_TICKET) >= 0)
            status = supply_more(helped, helper, &parcels[count++], err);
        else if ((status = fl_iterator_next(helped, &batch, err)) == FL_OK)
            use(batch);
    }
    fl_iterator_free(helped);
    fl_iterator_free(helper);
    fl_job_free(job);
    fl_snapshot_free(snapshot);
    while (count > 0)
        free(parcels[--count]);
    return status == FL_END ? FL_OK : status;
}
