/* What `feedline verify` has found, and its two ways of printing that. */
#pragma once

#include "base/hash.h"
#include "cli/cli.h"

typedef struct place {
    const char *path;
    int64_t record; /* In that file; -1 if the row is not a record. */
} place;

typedef struct finding {
    place place;
    const char *cause;
} finding;

typedef struct finding_list {
    finding *items;
    size_t count;
} finding_list;

typedef struct sound_row {
    fl_hash hash;
    place place;
    int64_t label;
} sound_row;

/* Rows with the same content. */
typedef struct duplicates {
    const sound_row *rows;
    size_t count;
} duplicates;

typedef struct findings {
    int64_t rows, bad_rows;
    finding_list bad, warnings, misnamed;
    finding_list deep, transparent, turned; /* Sound images that hold more than `decode` gives by default. */
    sound_row *sound;                       /* To be released with free(). */
    size_t sound_count;
    duplicates *groups;
    size_t group_count;
} findings;

void add_finding(finding_list *list, place where, const char *cause);

/* Group the duplicates among the sound rows, and put everything in the order of its places. */
void sort_findings(findings *found);

void print_findings(const findings *found);
fl_value *findings_to_value(const findings *found);
