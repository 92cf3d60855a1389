#include "cli/dataset/findings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"
#include "cli/text.h"

void add_finding(finding_list *list, place where, char *cause)
{
    list->items = grow(list->items, list->count, sizeof *list->items);
    list->items[list->count].place = where;
    list->items[list->count++].cause = cause;
}

static int compare_places(place a, place b)
{
    int order = a.path == b.path ? 0 : strcmp(a.path, b.path);
    return order ? order : (a.record > b.record) - (a.record < b.record);
}

static int by_place(const void *left, const void *right)
{
    const finding *a = left, *b = right;
    int order = compare_places(a->place, b->place);
    return order ? order : strcmp(a->cause, b->cause);
}

static int by_hash(const void *left, const void *right)
{
    const sound_row *a = left, *b = right;
    int order = memcmp(a->hash, b->hash, sizeof a->hash);
    return order ? order : compare_places(a->place, b->place);
}

/* Where the run of equal rows that starts at `first` ends. */
static size_t group_end(const findings *found, size_t first)
{
    size_t end = first + 1;
    while (end < found->sound_count &&
           memcmp(found->sound[end].hash, found->sound[first].hash, sizeof found->sound->hash) == 0)
        end++;
    return end;
}

typedef struct group {
    const sound_row *rows;
    size_t count;
} group;

static int by_first_place(const void *a, const void *b)
{
    return compare_places(((const group *)a)->rows->place, ((const group *)b)->rows->place);
}

static void keep_duplicates(findings *found)
{
    group *groups = allocate(found->sound_count / 2, sizeof *groups);
    size_t group_count = 0, total = 0;
    for (size_t first = 0, end; first < found->sound_count; first = end) {
        end = group_end(found, first);
        if (end - first > 1) {
            groups[group_count++] = (group){ found->sound + first, end - first };
            total += end - first;
        }
    }
    qsort(groups, group_count, sizeof *groups, by_first_place);
    sound_row *kept = allocate(total, sizeof *kept), *next = kept;
    for (size_t i = 0; i < group_count; i++)
        next = mempcpy(next, groups[i].rows, groups[i].count * sizeof *kept);
    free(groups);
    free(found->sound);
    found->sound = kept;
    found->sound_count = total;
}

void sort_findings(findings *found)
{
    finding_list *lists[] = { &found->bad, &found->warnings, &found->misnamed };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        if (lists[i]->count > 0)
            qsort(lists[i]->items, lists[i]->count, sizeof(finding), by_place);
    if (found->sound_count > 0)
        qsort(found->sound, found->sound_count, sizeof *found->sound, by_hash);
    keep_duplicates(found);
}

static bool labels_differ(const findings *found, size_t first, size_t end)
{
    for (size_t i = first + 1; i < end; i++)
        if (found->sound[i].label != found->sound[first].label)
            return true;
    return false;
}

static void print_place(const char *heading, place where)
{
    printf("%-11s", heading);
    put_escaped(stdout, where.path);
    if (where.record >= 0)
        printf(", record %" PRId64, where.record);
}

static void print_list(const char *heading, const finding_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        print_place(heading, list->items[i].place);
        fputs(": ", stdout);
        put_escaped(stdout, list->items[i].cause);
        putchar('\n');
    }
}

/* The worst comes last, where it is still on the screen. */
void print_findings(const findings *found)
{
    int64_t copies = 0;
    for (size_t first = 0, end; first < found->sound_count; first = end) {
        end = group_end(found, first);
        for (size_t i = first + 1; i < end; i++, copies++) {
            print_place("duplicate", found->sound[i].place);
            fputs(": the same as ", stdout);
            put_escaped(stdout, found->sound[first].place.path);
            if (found->sound[first].place.record >= 0)
                printf(", record %" PRId64, found->sound[first].place.record);
            puts(found->sound[i].label == found->sound[first].label ? "" : ", but with another label");
        }
    }
    print_list("misnamed", &found->misnamed);
    print_list("warning", &found->warnings);
    print_list("bad", &found->bad);
    printf("%" PRId64 " row%s checked: %" PRId64 " bad, %zu warning%s, %zu misnamed, %" PRId64
           " duplicate%s\n",
           found->rows, plural(found->rows), found->bad_rows, found->warnings.count,
           plural((int64_t)found->warnings.count), found->misnamed.count, copies, plural(copies));
}

static void print_place_json(const char *before, place where)
{
    printf("%s{\"path\": ", before);
    put_quoted(stdout, where.path);
    if (where.record >= 0)
        printf(", \"record\": %" PRId64, where.record);
}

static void print_list_json(const char *key, const finding_list *list)
{
    printf(", \"%s\": [", key);
    for (size_t i = 0; i < list->count; i++) {
        print_place_json(i ? ", " : "", list->items[i].place);
        fputs(", \"cause\": ", stdout);
        put_quoted(stdout, list->items[i].cause);
        putchar('}');
    }
    putchar(']');
}

void print_findings_json(const findings *found)
{
    printf("{\"rows\": %" PRId64, found->rows);
    print_list_json("bad", &found->bad);
    print_list_json("warnings", &found->warnings);
    print_list_json("misnamed", &found->misnamed);
    fputs(", \"duplicates\": [", stdout);
    for (size_t first = 0, end; first < found->sound_count; first = end) {
        end = group_end(found, first);
        printf("%s{\"labels_differ\": %s, \"rows\": [", first ? ", " : "",
               labels_differ(found, first, end) ? "true" : "false");
        for (size_t i = first; i < end; i++) {
            print_place_json(i > first ? ", " : "", found->sound[i].place);
            putchar('}');
        }
        fputs("]}", stdout);
    }
    puts("]}");
}

static void free_list(finding_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].cause);
    free(list->items);
}

void findings_free(findings *found)
{
    free_list(&found->bad);
    free_list(&found->warnings);
    free_list(&found->misnamed);
    free(found->sound);
}
