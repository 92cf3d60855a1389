#include "readers/records/gaps.h"

#include "formats/companions.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"

static int compare_sets(const fl_shard_name *a, const fl_shard_name *b)
{
    if (!a->ending || !b->ending)
        return !!a->ending - !!b->ending;
    int order = a->stem != b->stem ? a->stem - b->stem : strncmp(a->name, b->name, (size_t)a->stem);
    return order != 0 ? order : strcmp(a->ending, b->ending);
}

static int by_set_and_path(const void *first, const void *second)
{
    const fl_match *a = first, *b = second;
    fl_shard_name x = fl_shard_name_of(a->path), y = fl_shard_name_of(b->path);
    int order = compare_sets(&x, &y);
    return order != 0 ? order : strcmp(a->path, b->path);
}

typedef struct shard_set {
    const fl_match *first, *end;
    fl_shard_name model;
    int digits;  /* The fewest. */
    int *copies; /* Of each number. There are several if folders hold sets of one name. */
} shard_set;

static void sibling_of(const shard_set *set, const fl_match *match, long number, char path[PATH_MAX])
{
    int start = (int)(basename(match->path) - match->path) + set->model.stem;
    snprintf(path, PATH_MAX, "%.*s%0*ld%s", start, match->path, set->digits, number, set->model.ending);
}

static bool exists(const char *path)
{
    fl_object_info info;
    return fl_stat((fl_path){ .name = path }, &info, NULL) == FL_OK || info.is_link;
}

static bool is_alike(const fl_match *a, const fl_match *b)
{
    return a->pattern == b->pattern &&
           strncmp(a->path, b->path, (size_t)(basename(a->path) - a->path) + 1) == 0;
}

static fl_status check_match(const shard_set *set, const fl_match *match, int most_copies, fl_error *err)
{
    char path[PATH_MAX];
    long total = set->model.total;
    sibling_of(set, match, total, path);
    long first = set->copies[0] == 0 && (set->copies[total] > 0 || exists(path));
    for (long number = first; number < first + total; number++) {
        if (set->copies[number] == most_copies)
            continue;
        sibling_of(set, match, number, path);
        if (fl_name_matches(basename(match->pattern), basename(path)) && !exists(path))
            return fl_fail(err, FL_ERR_IO,
                           "the shard '%s' is missing; finish writing or copying the files, or name only "
                           "those that are to be read",
                           path);
    }
    return FL_OK;
}

static fl_status check_set(shard_set *set, fl_error *err)
{
    if (!(set->copies = calloc((size_t)set->model.total + 1, sizeof *set->copies)))
        return fl_fail_memory(err);
    int most_copies = 1;
    for (const fl_match *match = set->first; match < set->end; match++) {
        fl_shard_name name = fl_shard_name_of(match->path);
        set->digits = name.digits < set->digits ? name.digits : set->digits;
        if (name.number <= name.total && ++set->copies[name.number] > most_copies)
            most_copies++;
    }
    fl_status status = FL_OK;
    for (const fl_match *match = set->first; match < set->end && status == FL_OK; match++)
        if (fl_has_wildcard(basename(match->pattern)) && (match == set->first || !is_alike(match - 1, match)))
            status = check_match(set, match, most_copies, err);
    free(set->copies);
    return status;
}

fl_status fl_check_gaps(fl_match *matches, size_t count, fl_error *err)
{
    qsort(matches, count, sizeof *matches, by_set_and_path);
    fl_status status = FL_OK;
    for (const fl_match *first = matches; first < matches + count && status == FL_OK;) {
        shard_set set = { first, first + 1, fl_shard_name_of(first->path), INT_MAX };
        for (; set.end < matches + count; set.end++) {
            fl_shard_name next = fl_shard_name_of(set.end->path);
            if (compare_sets(&set.model, &next) != 0)
                break;
        }
        status = set.model.ending ? check_set(&set, err) : FL_OK;
        first = set.end;
    }
    return status;
}
