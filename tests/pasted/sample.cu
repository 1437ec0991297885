/* A whole program in the style of NVIDIA's samples: templates that the host code instantiates, and helper headers. */

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include <cooperative_groups.h>
#include <cuda_runtime.h>
#include <helper_cuda.h>
#include <helper_functions.h>

namespace cg = cooperative_groups;

#if !defined(__linux__) && !defined(_WIN32)
#error This program needs Linux or Windows
#endif

const char *sampleName = "blockTotals";
int *pArgc = NULL;
texture<float, 1> unusedTexture;

// Dynamic shared memory of any type needs one name.
template <class T> struct Scratch {
  __device__ inline operator T *() {
    extern __shared__ int raw[];
    return (T *)raw;
  }
  void describe() const { std::cout << sizeof(T) << std::endl; }
};

template <class T, unsigned int blockSize> __global__ void blockTotals(const T *in, T *out, uint n) {
  cg::thread_block block = cg::this_thread_block();
  T *partial = Scratch<T>();
  uint32_t t = threadIdx.x;
  T own = 0;
  for (uint64_t i = blockIdx.x * blockSize + t; i < n; i += blockSize * gridDim.x) own += in[i];
  partial[t] = own;
  for (uint half = blockSize / 2; half > 0; half /= 2) {
    cg::sync(block);
    if (t < half) partial[t] += partial[t + half];
  }
  if (t == 0) out[blockIdx.x] = partial[0];
}

__global__ static void extremes(const float *in, float *least, int *most, int n) {
  float low = INFINITY;
  int high = INT_MIN;
  for (int i = 0; i < n; i++) low = fminf(low, in[i]), high = max(high, (int)in[i]);
  *least = low, *most = high;
}

template <class T> void launch(int threads, T *in, T *out, int n) {
  switch (threads) {
  case 64: blockTotals<T, 64><<<4, 64, 64 * sizeof(T)>>>(in, out, n); break;
  case 256: blockTotals<T, 256><<<4, 256, 256 * sizeof(T)>>>(in, out, n); break;
  }
}

template void launch<int>(int threads, int *in, int *out, int n);

int main(int argc, char **argv) {
  printf("%s starting {\n", sampleName);
  findCudaDevice(argc, (const char **)argv);
  float *in, *out;
#pragma unroll
  for (int round = 0; round < 2; round++) checkCudaErrors(cudaMalloc(round ? &in : &out, 4096));
  launch<float>(256, in, out, 1024);
  exit(EXIT_SUCCESS);
}
