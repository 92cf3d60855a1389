/* What `feedline verify` has found, and its two ways of printing that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct place {
    const char *path;
    int64_t record; /* In that file; -1 if the row is not a record. */
} place;

typedef struct finding {
    place place;
    char *cause;
} finding;

typedef struct finding_list {
    finding *items;
    size_t count;
} finding_list;

typedef struct sound_row {
    uint64_t hash[2];
    place place;
    int64_t label;
} sound_row;

typedef struct findings {
    int64_t rows, bad_rows;
    finding_list bad, warnings, misnamed;
    sound_row *sound;
    size_t sound_count;
} findings;

/* `cause` becomes the list's. */
void add_finding(finding_list *list, place where, char *cause);

/* Put the lists in the order of their places, and keep in `sound` only the duplicates, group by group. */
void sort_findings(findings *found);

void print_findings(const findings *found);
void print_findings_json(const findings *found);
void findings_free(findings *found);
