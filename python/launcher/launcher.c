/*
 * What a wheel puts on PATH, once under each command's name. It becomes the program of that name inside the
 * package, where the libraries are. A Python entry point would take several times as long as most commands.
 */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Packages as seen from their commands: any installation scheme of Python's, and `pip install --target`. */
#define PACKAGE_FOLDERS "/..{/lib*/python3*/*-packages,}"
/* One prefix may serve several Pythons, each with another release of feedline. */
#define PROGRAMS "/feedline-" FL_VERSION ".dist-info/../feedline/bin/"

static char *append_literally(char *pattern, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\*?[]{},", *text))
            *pattern++ = '\\';
        *pattern++ = *text;
    }
    *pattern = '\0';
    return pattern;
}

int main(int argc, char **argv)
{
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder)) {
        perror("feedline: cannot tell where this command is installed");
        return 1;
    }
    char *slash = strrchr(folder, '/');
    *slash = '\0';
    const char *command = slash + 1;
    const char *program = strcmp(command, "dataset-cache") == 0 ? "cache_admin" : command;

    char pattern[2 * sizeof folder + sizeof PACKAGE_FOLDERS PROGRAMS];
    append_literally(stpcpy(append_literally(pattern, folder), PACKAGE_FOLDERS PROGRAMS), program);
    glob_t found;
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0) {
        fprintf(stderr,
                "%s: the Python package feedline " FL_VERSION " is not installed beside this command. "
                "Install it again; to move the command, link to it.\n",
                command);
        return 1;
    }
    execv(found.gl_pathv[0], argv);
    fprintf(stderr, "%s: cannot run the package's program: %s\n", command, strerror(errno));
    globfree(&found);
    return 1;
}
