/* show_ranks [RANK COUNT]: what the library makes of the launchers, and of a program's own ranks, as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/ranks/launcher.h"

int main(int argc, char **argv)
{
    fl_environment environment = { 0 };
    if (argc == 3) {
        environment.rank = (int)strtol(argv[1], NULL, 10);
        environment.rank_count = (int)strtol(argv[2], NULL, 10);
    }
    fl_ranks ranks;
    if (fl_ranks_of(&environment, &ranks, NULL) != FL_OK)
        return 1;
    printf("{\"place\": [%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "], \"run\": %" PRIu64
           ", \"cpus\": %d}\n",
           ranks.rank, ranks.count, ranks.local_rank, ranks.local_count, ranks.run.low,
           fl_launcher_cpus(&environment));
    return 0;
}
