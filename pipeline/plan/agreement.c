/*
 * Each rank locks one byte of an empty file: the subject chooses a range, and the seeds a byte within it. A
 * lock elsewhere in that range is a rank that disagrees. The locks end with the process.
 */
#include "pipeline/plan/agreement.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "cache/protocol.h"
#include "cache/runtime_files.h"

enum {
    SEED_BITS = 22,
    SUBJECT_BITS = 40
};

typedef struct use {
    struct use *older;
    fl_hash subject, seeds;
    int64_t number;
} use;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static use *uses;
static int locked_file = -1;

static void hold(void)
{
    pthread_mutex_lock(&lock);
}

static void let_go(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child may be a rank of its own, and would not see the locks that it shares with its parent. */
static void start_child(void)
{
    if (locked_file >= 0)
        close(locked_file);
    locked_file = -1;
    let_go();
}

static void watch_forks(void)
{
    pthread_atfork(hold, let_go, start_child);
}

/*
 * How many other seeds this process has tried for the subject before these; -1 without memory. Ranks may go
 * through several seeds at their own pace, so each is held only against the others' with the same number.
 */
static int64_t number_of(fl_hash subject, fl_hash seeds)
{
    int64_t earlier = 0;
    for (const use *each = uses; each; each = each->older) {
        if (fl_hash_equal(each->subject, subject) && fl_hash_equal(each->seeds, seeds))
            return each->number;
        earlier += fl_hash_equal(each->subject, subject);
    }
    use *added = malloc(sizeof *added);
    if (!added)
        return -1;
    *added = (use){ uses, subject, seeds, earlier };
    uses = added;
    return earlier;
}

static bool is_locked(int64_t start, int64_t end)
{
    struct flock range = { .l_type = F_WRLCK, .l_start = start, .l_len = end - start };
    return start < end && fcntl(locked_file, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/* Where nothing can be locked, nothing can be told. */
static bool meets_other_seeds(const fl_ranks *ranks, fl_agreement own)
{
    fl_runtime_files files;
    if (locked_file < 0 && fl_runtime_files_find(FL_DEFAULT_PORT, &files, NULL) == FL_OK)
        locked_file = open(files.ranks.text, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    fl_hash launch = ranks->run;
    /* Ranks that were started by hand have one parent and one working directory. */
    char folder[PATH_MAX];
    if (fl_hash_equal(launch, (fl_hash){ 0 })) {
        fl_hash_number(&launch, getppid());
        fl_hash_text(&launch, getcwd(folder, sizeof folder));
    }
    fl_hash_number(&launch, own.subject);
    int64_t start = (int64_t)(launch.low >> (64 - SUBJECT_BITS) << SEED_BITS), size = INT64_C(1) << SEED_BITS;
    struct flock byte = { .l_type = F_RDLCK, .l_start = start + own.seeds % size, .l_len = 1 };
    return locked_file >= 0 && fcntl(locked_file, F_OFD_SETLK, &byte) == 0 &&
           (is_locked(start, byte.l_start) || is_locked(byte.l_start + 1, start + size));
}

static int64_t positive(fl_hash hash)
{
    return (int64_t)(hash.low >> 1 | 1);
}

fl_status fl_agree(const fl_ranks *ranks, fl_hash subject, fl_hash seeds, fl_agreement *out, fl_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    fl_hash_number(&subject, ranks->count);
    hold();
    int64_t number = number_of(subject, seeds);
    fl_hash_number(&subject, number);
    *out = (fl_agreement){ positive(subject), positive(seeds) };
    bool differs = number >= 0 && meets_other_seeds(ranks, *out);
    let_go();
    if (number < 0)
        return fl_fail_memory(err);
    if (differs)
        return fl_fail(err, FL_ERR_JOB,
                       "rank %" PRId64
                       " has another seed than a rank beside it, so their shards would overlap and miss "
                       "rows; give all ranks the same seed, and do not add the rank to it",
                       ranks->rank);
    return FL_OK;
}
