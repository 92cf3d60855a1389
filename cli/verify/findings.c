#include "cli/verify/findings.h"

void add_finding(finding_list *list, place where, const char *cause)
{
    APPEND(list->items, list->count, (finding){ where, format_text("%s", cause) });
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
    int order = memcmp(&a->hash, &b->hash, sizeof a->hash);
    return order ? order : compare_places(a->place, b->place);
}

static int by_first_place(const void *a, const void *b)
{
    return compare_places(((const duplicates *)a)->rows->place, ((const duplicates *)b)->rows->place);
}

static void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 0)
        qsort(items, count, size, compare);
}

void sort_findings(findings *found)
{
    sort(found->bad.items, found->bad.count, sizeof(finding), by_place);
    sort(found->warnings.items, found->warnings.count, sizeof(finding), by_place);
    sort(found->misnamed.items, found->misnamed.count, sizeof(finding), by_place);
    sort(found->deep.items, found->deep.count, sizeof(finding), by_place);
    sort(found->transparent.items, found->transparent.count, sizeof(finding), by_place);
    sort(found->turned.items, found->turned.count, sizeof(finding), by_place);
    sort(found->sound, found->sound_count, sizeof(sound_row), by_hash);
    for (size_t first = 0, end = 0; first < found->sound_count; first = end) {
        while (end < found->sound_count && fl_hash_equal(found->sound[end].hash, found->sound[first].hash))
            end++;
        if (end - first > 1)
            APPEND(found->groups, found->group_count, (duplicates){ found->sound + first, end - first });
    }
    sort(found->groups, found->group_count, sizeof(duplicates), by_first_place);
}

static void print_place(const char *before, place where)
{
    printf(where.record < 0 ? "%s%s" : "%s%s, record %" PRId64, before, escaped(where.path), where.record);
}

static void print_list(const char *heading, const finding_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        print_place(heading, list->items[i].place);
        printf(": %s\n", escaped(list->items[i].cause));
    }
}

/* A whole dataset may be so, and one line is then enough. */
static void print_note(const finding_list *list, const char *what, const char *advice)
{
    if (list->count == 0)
        return;
    printf("note       %s with %s, such as ", counted((int64_t)list->count, "image").text, what);
    print_place("", list->items->place);
    printf("; %s\n", advice);
}

/* The worst comes last, where it is still on the screen. */
void print_findings(const findings *found)
{
    print_note(&found->deep, "a depth above 8 bits", "only decode's `mode: unchanged` keeps it");
    print_note(&found->transparent, "transparency", "decode drops it unless it has a `background`");
    print_note(&found->turned, "an EXIF orientation", "decode ignores it unless it has `apply_exif: true`");
    int64_t copies = 0;
    for (size_t group = 0; group < found->group_count; group++) {
        const sound_row *rows = found->groups[group].rows;
        for (size_t i = 1; i < found->groups[group].count; i++, copies++) {
            print_place("duplicate  ", rows[i].place);
            print_place(": the same as ", rows->place);
            puts(rows[i].label == rows->label ? "" : ", but with another label");
        }
    }
    print_list("misnamed   ", &found->misnamed);
    print_list("warning    ", &found->warnings);
    print_list("bad        ", &found->bad);
    printf("%s checked: %" PRId64 " bad, %s, %zu misnamed, %s\n", counted(found->rows, "row").text,
           found->bad_rows, counted((int64_t)found->warnings.count, "warning").text, found->misnamed.count,
           counted(copies, "duplicate").text);
}

static fl_value *add_place(fl_value *list, place where)
{
    fl_value *entry = add_map(list, NULL);
    add_text(entry, "path", where.path);
    if (where.record >= 0)
        add_int(entry, "record", where.record);
    return entry;
}

static void add_findings(fl_value *values, const finding_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        add_text(add_place(values, list->items[i].place), "cause", list->items[i].cause);
}

static void add_duplicates(fl_value *entry, duplicates group)
{
    bool labels_differ = false;
    for (size_t i = 0; i < group.count; i++)
        labels_differ |= group.rows[i].label != group.rows->label;
    add_bool(entry, "labels_differ", labels_differ);
    fl_value *rows = add_list(entry, "rows");
    for (size_t i = 0; i < group.count; i++)
        add_place(rows, group.rows[i].place);
}

fl_value *findings_to_value(const findings *found)
{
    fl_value *report = value_of("{rows: $}", of_int(found->rows));
    add_findings(add_list(report, "bad"), &found->bad);
    add_findings(add_list(report, "warnings"), &found->warnings);
    add_findings(add_list(report, "misnamed"), &found->misnamed);
    add_findings(add_list(report, "deep"), &found->deep);
    add_findings(add_list(report, "transparent"), &found->transparent);
    add_findings(add_list(report, "turned"), &found->turned);
    fl_value *groups = add_list(report, "duplicates");
    for (size_t i = 0; i < found->group_count; i++)
        add_duplicates(add_map(groups, NULL), found->groups[i]);
    return report;
}
