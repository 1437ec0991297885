/* An NVRTC whose machine code is the source itself, which the emulated driver then builds for the host. */
#include <stdlib.h>
#include <string.h>

#define DOES_NOTHING(name) int name(void) { return 0; }
#define IS_EMPTY(what)                                                     \
    int nvrtcGet##what##Size(void *program, size_t *size) { *size = 1; return !program; } \
    int nvrtcGet##what(void *program, char *text) { *text = 0; return !program; }

static const int ARCHITECTURES[] = {61, 75, 80, 89, 90, 120};

DOES_NOTHING(nvrtcCompileProgram)
IS_EMPTY(PTX)
IS_EMPTY(ProgramLog)

int nvrtcVersion(int *major, int *minor) { *major = 13, *minor = 99; return 0; }
int nvrtcGetNumSupportedArchs(int *count) { *count = sizeof ARCHITECTURES / sizeof(int); return 0; }
int nvrtcGetSupportedArchs(int *all) { memcpy(all, ARCHITECTURES, sizeof ARCHITECTURES); return 0; }
int nvrtcCreateProgram(char **program, const char *source) { *program = strdup(source); return 0; }
int nvrtcDestroyProgram(char **program) { free(*program); return 0; }
int nvrtcGetCUBINSize(char *program, size_t *size) { *size = strlen(program) + 1; return 0; }
int nvrtcGetCUBIN(char *program, char *image) { strcpy(image, program); return 0; }
