/* What /proc tells of another process. One that is gone or hidden gives 0 or false. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

pid_t fl_process_parent(pid_t process);

/* Whether `part` occurs in the first word of its command line, which daemons use as a title. */
bool fl_process_title_has(pid_t process, const char *part);

/* Whether it was started with the value that `variable` has here. */
bool fl_process_shares_variable(pid_t process, const char *variable);

/* Whether it is a shell that takes its commands from a terminal. */
bool fl_process_is_prompt(pid_t process);

/* How many CPUs its affinity mask has, provided that this thread's are among them. */
int fl_process_cpus_around(pid_t process);
