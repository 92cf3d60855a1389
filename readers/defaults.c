#include "readers/defaults.h"

#include <string.h>

const fl_def fl_default_def = {
    .role = FL_ROLE_ENTRY,
    .name = "default",
    .params =
        (const fl_param[]){
            FL_PARAM(TEXTS, fl_default_params, values, .required = true,
                     .help = "A number or a text, or a list of them, which may be empty."),
            { 0 },
        },
};

const fl_node *fl_default_entry(fl_nodes entries, const char *name)
{
    for (int i = 0; i < entries.count; i++)
        if (strcmp(entries.nodes[i].key, name) == 0)
            return &entries.nodes[i];
    return NULL;
}
