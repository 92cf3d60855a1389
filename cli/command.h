/*
 * A command is one file that defines a `command`, and one line in commands.def.
 * Its usage line, its help and the checks on its options all come from that definition.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    MOST_OPERANDS = 2
};

typedef struct operand {
    const char *name;  /* As in the usage line: "JOB". */
    const char *needs; /* For when it is missing: "a job file". NULL if it may be left out. */
    bool repeats;      /* The last may, so that the shell can expand a pattern. */
} operand;

typedef struct flag {
    const char *name;    /* Without its dashes. */
    const char *value;   /* As in the help: "N", "FILE", "KEY=VALUE". NULL for a switch. */
    const char *help;    /* May have several lines. */
    int64_t least, most; /* If `most` is set, the value is a whole number in this range. */
    char letter;         /* A short form, if any. */
    bool required;
    const char *const *choices; /* If set, the only values. Ends with NULL. */
} flag;

typedef struct given_flag {
    const flag *flag;
    const char *value; /* "" for a switch. */
} given_flag;

/* The command line, once it has been checked. */
typedef struct options {
    const char **operands; /* NULL for one that was left out. */
    int operand_count;
    given_flag *flags; /* In the order typed. */
    int flag_count;
} options;

typedef struct command {
    const char *name;
    operand operands[MOST_OPERANDS];
    const char *summary; /* One short line, with no full stop. */
    const char *details; /* More for its own help, if any. */
    const flag *flags;   /* Ends with { 0 }. */
    const char *example; /* What follows "feedline NAME ". */
    int (*run)(const options *given);
} command;

#define COMMAND(name) extern const command name##_command;
#include "cli/commands.def"
#undef COMMAND

bool has_flag(const options *given, const char *name);

/* The last value given, or NULL. */
const char *flag_text(const options *given, const char *name);
int64_t flag_number(const options *given, const char *name, int64_t otherwise);

/* Print "NAME OPERAND [OPERAND]" and return its width. */
int print_synopsis(FILE *out, const command *chosen);

/* Print "feedline: PROBLEM 'WORD'" with a pointer to the running command's help, and return EXIT_USAGE. */
int report_bad_usage(const char *problem, const char *word);

/* Read the words after the command's name, which is argv[0], then run it. Returns an exit status. */
int call_command(const command *chosen, int argc, char **argv);
