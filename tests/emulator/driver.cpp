// The part of a CUDA driver that runs kernels, on the host. `../drivers/cuda.c` has the rest.
#include <dlfcn.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <unordered_map>

#include "instructions.h"

size_t shared_bytes;
alignas(1024) static char shared_memory[256 << 10];
char* emulated_shared = shared_memory;

char* shared_at(uint64_t address, int bytes, int alignment) {
    if (address + bytes > shared_bytes || address % alignment != 0) fail("an access to shared memory is outside it, or not aligned");
    return emulated_shared + address;
}

static uint16_t rounded(const Instruction& own, uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    if (!own.has("bf16")) return __nv_float2half_rn(value);
    return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static std::unordered_map<const char*, Instruction> instructions;

extern "C" {
float __nv_half2float(unsigned short bits) { _Float16 half; memcpy(&half, &bits, 2); return half; }
unsigned short __nv_float2half_rn(float value) { _Float16 half = value; unsigned short bits; memcpy(&bits, &half, 2); return bits; }
bool emulated_barrier(bool wish) { return barrier(0, 0, wish); }

unsigned long long emulated_shuffle(unsigned long long bits, int source) {
    struct Sent { unsigned long long bits, received; int source; } own{bits, 0, source};
    as_a_warp(&own, [](Lanes lanes) {
        for (int lane = 0; lane < 32; lane++) ((Sent*)lanes[lane])->received = ((Sent*)lanes[((Sent*)lanes[lane])->source & 31])->bits;
    });
    return own.received;
}

void emulate(const char* text, Operand* operands) {
    auto [entry, is_new] = instructions.try_emplace(text);
    Instruction& own = entry->second;
    for (const char* at = text; is_new && (at = strchr(at, '%')); at++) own.order.push_back(atoi(at + 1));
    if (is_new) own.text = text;

    const Call call{own, operands};
    if (own.text.empty() || own.has("fence.proxy") || own.has(".reg .b32")) return;
    if (own.has("mov.b32"))
        for (size_t at = 0; at < own.order.size(); at += 2) *(uint32_t*)call[at].place = call[at + 1].bits;
    else if (own.has("cvt.rn")) *(uint32_t*)call[0].place = rounded(own, call[1].bits) << 16 | rounded(own, call[2].bits);
    else if (own.has("bar.sync")) barrier(1, own.last_number(), false);
    else if (own.has("bar.red")) *(uint32_t*)call[1].place = barrier(2, own.number_after("p, 2, "), call[0].bits);
    else if (!run_product(call) && !run_copy(call)) fail(text);
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) { *blocks = 1; return 0; }
int cuCtxGetDevice(int* device) { *device = 0; return 0; }

int cuTensorMapEncodeTiled(TensorMap* map, int type, unsigned rank, char* start, const uint64_t* sizes, const uint64_t* strides,
                           const uint32_t* box, const uint32_t*, int, int swizzle) {
    const uint32_t bytes = type == 4 ? 8 : 1 << type, swizzle_bytes = swizzle ? 16 << swizzle : 0;
    const bool is_aligned = ((uint64_t)start | strides[0] | strides[1] | box[0] * bytes) % 16 == 0;
    const bool fits = box[0] <= 256 && box[1] <= 256 && (!swizzle || box[0] * bytes == swizzle_bytes);
    *map = {start, {sizes[0], sizes[1], sizes[2]}, {strides[0], strides[1]}, {box[0], box[1]}, bytes, swizzle_bytes};
    return !(rank == 3 && is_aligned && fits && sizes[0] && sizes[1] && sizes[2]);
}

// EMULATOR_BUILD is a command that takes a source and the library to make of it.
int cuModuleLoadData(void** module, const char* source) {
    static int count;
    const std::string stem = std::string(getenv("MOCK_SCRIPT")) + "/kernel-" + std::to_string(getpid()) + "-" + std::to_string(count++);
    std::ofstream(stem + ".cu") << source;
    if (system((getenv("EMULATOR_BUILD") + (" " + stem + ".cu " + stem + ".so")).c_str()) != 0) fail("a kernel did not build");
    Dl_info own;
    dladdr((void*)emulate, &own);
    dlopen(own.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
    if (!(*module = dlopen((stem + ".so").c_str(), RTLD_NOW))) fail(dlerror());
    return 0;
}

int cuModuleGetFunction(void** function, void* module) { return !(*function = dlsym(module, "run_thread")); }

int cuLaunchKernel(void (*run_thread)(void**), unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void*, void** arguments) {
    constexpr int GARBAGE = 0xfe;
    gridDim = {gx, gy, gz}, shared_bytes = shared;
    for (uint64_t number = 0; number < (uint64_t)gx * gy * gz; number++) {
        blockIdx = {unsigned(number % gx), unsigned(number / gx % gy), unsigned(number / gx / gy)};
        memset(shared_memory, GARBAGE, shared + 64);
        run_block({bx, by, bz}, [&] { run_thread(arguments); });
        finish_products(), finish_copies();
        for (int at = 0; at < 64; at++)
            if (shared_memory[shared + at] != (char)GARBAGE) fail("a block wrote past the end of its shared memory");
    }
    return 0;
}
}
