// As much of CUDA C as generated code uses. It includes nothing, so that a kernel builds quickly.
#pragma once

struct Index { unsigned x, y, z; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

// One operand of an `asm` statement: where an output goes, and an input's bits.
struct Operand { void* place; unsigned long long bits; };

extern "C" {
extern Index threadIdx, blockIdx, gridDim;
extern char* emulated_shared;
void emulate(const char* instruction, Operand* operands);
bool emulated_barrier(bool wish);
unsigned long long emulated_shuffle(unsigned long long bits, int source);
float __nv_half2float(unsigned short);
unsigned short __nv_float2half_rn(float);
}

#ifdef IS_A_KERNEL
extern "C" {
float fmaf(float, float, float), fminf(float, float), fmaxf(float, float), fabsf(float), sqrtf(float), expf(float),
    exp2f(float), logf(float), erff(float), tanhf(float), floorf(float);
double fma(double, double, double), fmin(double, double), fmax(double, double), fabs(double);
}

#define __device__
#define __global__
#define __forceinline__
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one after another.
#define __shared__ static
#define isnan __builtin_isnan

template <class To, class From> To bits_as(From from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}
// Each thread's registers that only PTX can see.
static float hidden[1024][2048];
template <class T> Operand output(T& place) { return {&place, bits_as<unsigned long long>(place)}; }
template <class T> Operand input(T value) { return {nullptr, bits_as<unsigned long long>(value)}; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

#define __int_as_float bits_as<float, int>
#define __uint_as_float bits_as<float, unsigned>
#define __float_as_int bits_as<int, float>
#define __float_as_uint bits_as<unsigned, float>
#define __longlong_as_double bits_as<double, long long>
#define __double_as_longlong bits_as<long long, double>
inline int __float2int_rz(float x) { return x >= 0x1p31f ? 0x7fffffff : (int)fmaxf(x, -0x1p31f); }
inline int __double2int_rz(double x) { return (int)fmax(fmin(x, 0x7fffffff), -0x1p31); }
inline long long __float2ll_rz(float x) { return x >= 0x1p63f ? 0x7fffffffffffffff : (long long)fmaxf(x, -0x1p63f); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline unsigned long __cvta_generic_to_shared(const void* place) { return (const char*)place - emulated_shared; }
inline void __threadfence() {}
inline void __syncthreads() { emulated_barrier(false); }
inline bool __syncthreads_or(bool wish) { return emulated_barrier(wish); }
inline void __syncwarp() { emulated_shuffle(0, 0); }
template <class T> T __shfl_sync(unsigned, T value, int source) {
    return bits_as<T>(emulated_shuffle(bits_as<unsigned long long>(value), source));
}

// Only one thread runs at a time.
template <class T> T exchanged(T* place, T value) { T old = *place; *place = value; return old; }
template <class T, class U> T atomicAdd(T* place, U x) { return exchanged<T>(place, *place + x); }
template <class T, class U> T atomicMin(T* place, U x) { return exchanged<T>(place, min<T>(*place, x)); }
template <class T, class U> T atomicMax(T* place, U x) { return exchanged<T>(place, max<T>(*place, x)); }
template <class T, class U> T atomicInc(T* place, U) { return exchanged<T>(place, *place + 1); }
template <class T, class U, class V> T atomicCAS(T* place, U old, V x) { return exchanged<T>(place, *place == (T)old ? x : *place); }

// Calls a kernel with the arguments that `cuLaunchKernel` was given.
template <unsigned long... N> struct Numbers {};
template <class... P, unsigned long... N> void call(void (*kernel)(P...), void** arguments, Numbers<N...>) {
    kernel(*(P*)arguments[N]...);
}
template <class... P> void call(void (*kernel)(P...), void** arguments) {
    call(kernel, arguments, Numbers<__integer_pack(sizeof...(P))...>{});
}
// The list ends with 0.
template <class... P> const unsigned long* sizes_of(void (*)(P...)) {
    static const unsigned long sizes[] = {sizeof(P)..., 0};
    return sizes;
}
#endif
