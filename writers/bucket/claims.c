#include "writers/bucket/claims.h"

/* The numbers in a claim's name. */
enum {
    JOB,
    FIRST,
    END,
    TOKEN,
    NUMBERS
};

static fl_url folder_of(const fl_journal *journal)
{
    return fl_url_in(journal->work, FL_CLAIMS_FOLDER);
}

/* A task goes by the claim of the process that holds its run. */
static fl_url own_claim(const fl_journal *journal)
{
    const fl_ledger_request *request = &journal->ledger->request;
    const uint64_t job = fl_job_number(&request->header);
    const uint64_t own[NUMBERS] = { job, (uint64_t)request->first, (uint64_t)request->end, journal->token },
                   holders[NUMBERS] = { job, 0, (uint64_t)request->run_end, request->run };
    return fl_url_of_numbers(folder_of(journal).text, request->run ? holders : own, NUMBERS);
}

static bool is_others(const fl_journal *journal, const fl_found_object *claim, uint64_t numbers[NUMBERS])
{
    return fl_numbers_in_name(claim->path, numbers, NUMBERS) == NUMBERS && numbers[TOKEN] != journal->token;
}

static fl_status refuse(const fl_ledger *ledger, fl_error *err)
{
    return fl_fail(
        err, FL_ERR_IO,
        "another process is writing this output in '%s', or was killed while it did; wait for it, or take "
        "the output over with --force (`force: true`). If it is another rank, add `shard: auto` to the job",
        ledger->location->folder);
}

/* Another job is stopped by the ledger's new header, and this job's earlier run by the loss of its claim. */
static fl_status settle_with(const fl_journal *journal, const uint64_t other[NUMBERS], fl_error *err)
{
    const fl_ledger *ledger = journal->ledger;
    const fl_ledger_request *request = &ledger->request;
    if (other[JOB] != fl_job_number(&request->header))
        return request->force || fl_ledger_is_same_output(ledger, &journal->header) ? FL_OK
                                                                                    : refuse(ledger, err);
    if (fl_may_have_twin(ledger) || other[FIRST] >= (uint64_t)request->end ||
        other[END] <= (uint64_t)request->first)
        return FL_OK;
    return request->force
               ? fl_object_remove(ledger->environment,
                                  fl_url_of_numbers(folder_of(journal).text, other, NUMBERS).text, err)
               : refuse(ledger, err);
}

fl_status fl_claim_make(const fl_journal *journal, fl_error *err)
{
    fl_environment *environment = journal->ledger->environment;
    fl_found_objects claims = { 0 };
    fl_status status = fl_object_put(environment, own_claim(journal).text, "", 0, err);
    if (status == FL_OK)
        status = fl_objects_list(environment, folder_of(journal).text, FL_NO_FOLDERS, &claims, err);
    uint64_t other[NUMBERS];
    for (size_t i = 0; i < claims.count && status == FL_OK; i++)
        if (is_others(journal, &claims.items[i], other))
            status = settle_with(journal, other, err);
    fl_arena_free(&claims.arena);
    return status;
}

fl_status fl_claim_is_held(const fl_journal *journal, bool *is_held, fl_error *err)
{
    return fl_object_exists(journal->ledger->environment, own_claim(journal).text, is_held, err);
}

fl_status fl_claim_check(const fl_journal *journal, fl_error *err)
{
    bool is_held = true, is_safe = fl_may_have_twin(journal->ledger) && !journal->ledger->request.run;
    fl_status status = is_safe ? FL_OK : fl_claim_is_held(journal, &is_held, err);
    return status == FL_OK && !is_held ? fl_journal_refuse_taken(journal, err) : status;
}

bool fl_claim_is_alone(const fl_journal *journal)
{
    fl_found_objects claims = { 0 };
    bool is_alone = fl_objects_list(journal->ledger->environment, folder_of(journal).text, FL_NO_FOLDERS,
                                    &claims, &(fl_error){ 0 }) == FL_OK;
    uint64_t other[NUMBERS];
    /* Another job's claim has been void since this one's header was stored. */
    for (size_t i = 0; i < claims.count; i++)
        is_alone &= !is_others(journal, &claims.items[i], other) ||
                    other[JOB] != fl_job_number(&journal->ledger->request.header);
    fl_arena_free(&claims.arena);
    return is_alone;
}

void fl_claim_remove(const fl_journal *journal, fl_environment *environment)
{
    fl_status status = fl_object_remove(environment, own_claim(journal).text, &(fl_error){ 0 });
    (void)status; /* It then counts as a killed process's. */
}
