/* A CUDA driver whose GPU is the host's memory. It runs no compiled code. It acts out the two kernels in
   tests/test_resets.py by their names, and takes any other launch for done. */
#define _GNU_SOURCE
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "script.h"

enum { OUT_OF_MEMORY = 2, READ_AND_WRITE = 3 };
#define DOES_NOTHING(name) int name(void) { return 0; }
/* The emulator in tests/emulator has its own versions of the functions that load and run code. */
#define REPLACEABLE __attribute__((weak))
#define GIVES_A_HANDLE(name) int name(void **handle) { MAY_FAIL; *handle = malloc(1); return 0; }

DOES_NOTHING(cuCtxSynchronize)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuFuncSetAttribute)
DOES_NOTHING(cuMemHostRegister_v2)
DOES_NOTHING(cuMemHostUnregister)
DOES_NOTHING(cuStreamQuery)
DOES_NOTHING(cuStreamWaitEvent)
GIVES_A_HANDLE(cuDevicePrimaryCtxRetain)
GIVES_A_HANDLE(cuEventCreate)
REPLACEABLE GIVES_A_HANDLE(cuModuleLoadData)
GIVES_A_HANDLE(cuStreamCreate)
REPLACEABLE GIVES_A_HANDLE(cuGraphCreate)
REPLACEABLE GIVES_A_HANDLE(cuGraphAddKernelNode_v2)
REPLACEABLE GIVES_A_HANDLE(cuGraphInstantiateWithFlags)
REPLACEABLE DOES_NOTHING(cuGraphExecKernelNodeSetParams_v2)
REPLACEABLE DOES_NOTHING(cuGraphLaunch)
REPLACEABLE DOES_NOTHING(cuGraphExecDestroy)
REPLACEABLE DOES_NOTHING(cuGraphDestroy)

static __thread void *current_context;
int cuCtxSetCurrent(void *context) { current_context = context; return 0; }
int cuCtxGetCurrent(void **context) { *context = current_context; return 0; }

int cuInit(void) { MAY_FAIL; return 0; }
int cuGetErrorString(int error, const char **text) { *text = error ? "a scripted error" : ""; return 0; }
int cuDriverGetVersion(int *version) { *version = scripted("driver", 13000); return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device) { *device = 0; return 0; }
int cuDeviceGetName(char *name) { strcpy(name, "Mock GPU"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes) { *bytes = 64ul << 30; return 0; }
int cuMemGetInfo_v2(size_t *left, size_t *total) { *left = 0; return cuDeviceTotalMem_v2(total); }
int cuEventElapsedTime(float *milliseconds) { *milliseconds = 1; return 0; }
int cuFuncGetAttribute(int *value) { *value = 1024; return 0; }

int cuDeviceGetAttribute(int *value, int attribute) {
    switch (attribute) {
    case 1: case 2: case 3: case 4: *value = 1024; break;             /* a block's size */
    case 5: case 6: case 7: *value = 65535; break;                    /* a grid's size */
    case 16: *value = scripted("multiprocessors", 8); break;
    case 97: *value = scripted("shared_bytes", 65535); break;
    case 17: *value = scripted("has_display", 0); break;
    case 75: *value = scripted("architecture", 90) / 10; break;
    case 76: *value = scripted("architecture", 90) % 10; break;
    case 102: case 103: *value = scripted("can_export", 1); break;    /* virtual memory, and its descriptors */
    default: *value = 0;
    }
    return 0;
}

int cuMemAlloc_v2(void **memory, size_t bytes) { MAY_FAIL; *memory = malloc(bytes); return 0; }
int cuMemHostAlloc(void **memory, size_t bytes) { *memory = malloc(bytes); return 0; }
int cuMemFree_v2(void *memory) { free(memory); return 0; }
int cuMemHostGetDevicePointer_v2(void **on_device, void *on_host) { *on_device = on_host; return 0; }
int cuMemsetD8Async(void *to, unsigned char value, size_t bytes) { MAY_FAIL; memset(to, value, bytes); return 0; }
int cuMemsetD32Async(uint32_t *to, uint32_t value, size_t count) { while (count--) to[count] = value; return 0; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes) { MAY_FAIL; memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }

/* An allocation's handle is a descriptor, and closing its mapping to writes makes a stray one end the process. */
int cuMemGetAllocationGranularity(size_t *bytes) { *bytes = 2 << 20; return 0; }
int cuMemCreate(uint64_t *handle, size_t bytes) {
    if (bytes > (size_t)scripted("free_bytes", INT64_MAX)) return OUT_OF_MEMORY;
    *handle = memfd_create("mock-gpu", MFD_CLOEXEC);
    return ftruncate(*handle, bytes) ? OUT_OF_MEMORY : 0;
}
int cuMemRelease(uint64_t handle) { return close(handle); }
int cuMemExportToShareableHandle(int *descriptor, uint64_t handle) { *descriptor = dup(handle); return 0; }
int cuMemImportFromShareableHandle(uint64_t *handle, long descriptor) { MAY_FAIL; *handle = dup(descriptor); return 0; }
int cuMemAddressReserve(void **start, size_t bytes) {
    *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return *start == MAP_FAILED ? OUT_OF_MEMORY : 0;
}
int cuMemAddressFree(void *start, size_t bytes) { return munmap(start, bytes); }
int cuMemMap(void *start, size_t bytes, size_t offset, uint64_t handle) {
    return mmap(start, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, handle, offset) == MAP_FAILED;
}
int cuMemUnmap(void *start, size_t bytes) { return mprotect(start, bytes, PROT_NONE); }
int cuMemSetAccess(void *start, size_t bytes, int *access) {
    return mprotect(start, bytes, access[2] == READ_AND_WRITE ? PROT_READ | PROT_WRITE : PROT_READ);
}

static int has_launched;

int cuStreamSynchronize(void) { return has_launched ? scripted("after_a_launch", 0) : 0; }
REPLACEABLE int cuModuleGetFunction(char **function, void *module, const char *name) { *function = strdup(name); return !module; }

REPLACEABLE int cuLaunchKernel(char *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                               unsigned bz, unsigned shared, void *stream, void **arguments) {
    MAY_FAIL;
    has_launched = scripted("after_a_launch", 0);
    if (strstr(function, "address_of")) {
        **(int64_t **)arguments[1] = *(int64_t *)arguments[0];
    } else if (strstr(function, "put")) {
        int32_t *v = *(int32_t **)arguments[0], x = *(int32_t *)arguments[3];
        for (int64_t i = *(int64_t *)arguments[1]; i < *(int64_t *)arguments[2]; i++) v[i] = x;
    }
    return 0;
}
