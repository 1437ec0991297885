/* Stands before the real OpenCL loader, to make PoCL answer and fail as other drivers do. Whatever is not defined here
   is found in the loader. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "script.h"

/* Every parameter of these functions is a pointer or an integer, so each can be passed on as a word. */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i
#define REAL ((long (*)(WORDS))dlsym(RTLD_NEXT, __func__))
#define PASSED_ON REAL(a, b, c, d, e, f, g, h, i)
#define FAILS_WHEN_TOLD(name) int name(WORDS) { MAY_FAIL; return PASSED_ON; }

FAILS_WHEN_TOLD(clEnqueueFillBuffer)
FAILS_WHEN_TOLD(clEnqueueMarkerWithWaitList)
FAILS_WHEN_TOLD(clEnqueueWriteBuffer)

static int is_doomed;

int clEnqueueNDRangeKernel(WORDS) {
    MAY_FAIL;
    is_doomed = scripted("after_a_launch", 0);
    return PASSED_ON;
}

/* As NVIDIA's driver does, it keeps other threads waiting while it compiles. */
static _Atomic int is_compiling;

int clBuildProgram(WORDS) {
    long milliseconds = scripted("build_milliseconds", 0);
    is_compiling = milliseconds > 0;
    usleep(milliseconds * 1000);
    is_compiling = 0;
    return PASSED_ON;
}

int clFinish(WORDS) {
    while (is_compiling) usleep(1000);
    if (!is_doomed) return PASSED_ON;
    usleep(1100 * 1000);
    return is_doomed;
}

/* A file named after a query's number holds its answer. */
int clGetDeviceInfo(long device, unsigned query, size_t room, void *answer, size_t *size) {
    char name[16], bytes[4096];
    snprintf(name, sizeof name, "0x%X", query);
    FILE *file = scripted_file(name);
    if (!file) return REAL(device, query, room, (long)answer, (long)size, 0, 0, 0, 0);
    size_t length = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    if (answer) memcpy(answer, bytes, length < room ? length : room);
    if (size) *size = length;
    return 0;
}
