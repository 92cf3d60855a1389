/* Whom to trust. A wheel's libcurl knows only where the system that built it keeps that. */
#pragma once

#include "model/environment.h"

/* Either may be NULL. */
typedef struct fl_certificates {
    const char *file, *folder;
} fl_certificates;

/* `environment` is optional, and remembers the answer. */
fl_certificates fl_certificates_find(fl_environment *environment);
