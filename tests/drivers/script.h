/* A test steers a mock driver through the files in the folder that MOCK_SCRIPT names. */
#include <stdio.h>
#include <stdlib.h>

static FILE *scripted_file(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("MOCK_SCRIPT"), name);
    return fopen(path, "rb");
}

/* The number in a file, or `otherwise` if there is no such file. */
static long scripted(const char *name, long otherwise) {
    FILE *file = scripted_file(name);
    if (file) {
        if (fscanf(file, "%ld", &otherwise) != 1) abort();
        fclose(file);
    }
    return otherwise;
}

/* A function returns the error in the file of its own name, while that exists. */
#define MAY_FAIL                            \
    do {                                    \
        long error = scripted(__func__, 0); \
        if (error) return (int)error;       \
    } while (0)
