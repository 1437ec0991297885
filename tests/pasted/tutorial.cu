// In the style of a tutorial on matrix products: a runner picks each kernel's tile sizes.
#include <algorithm>
#include <cstdio>
#include "common.h"
#include "common.h"

using namespace std;

__global__ void gemm_naive(int M, int N, int K, Scales s, const real *A, const real *B, real *C) {
  const uint row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= M || col >= N) return;
  real total = 0;
  for (int k = 0; k < K; ++k) total += A[row * K + k] * B[k * N + col];
  C[row * N + col] = s.blend(total, C[row * N + col]);
}

template <const int SIDE, const int THREADS = SIDE * SIDE>
__global__ void __launch_bounds__(THREADS) gemm_tiled(int M, int N, int K, Scales s, const real *A, const real *B, real *C) {
  __shared__ real a[SIDE][SIDE], b[SIDE][SIDE];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * SIDE + y, col = blockIdx.x * SIDE + x;
  real total = 0;
  for (int turn = 0; turn < CEIL_DIV(K, SIDE); ++turn) {
    const int k = turn * SIDE;
    a[y][x] = row < M && k + x < K ? A[row * K + k + x] : 0;
    b[y][x] = col < N && k + y < K ? B[(k + y) * N + col] : 0;
    __syncthreads();
    for (int j = 0; j < std::min(SIDE, K - k); ++j) total += a[y][j] * b[j][x];
    __syncthreads();
  }
  if (row < M && col < N) C[row * N + col] = s.blend(total, C[row * N + col]);
}

void run_tiled(int M, int N, int K, Scales s, real *A, real *B, real *C) {
  const uint TILE = 4 * 4;
  dim3 grid(CEIL_DIV(N, TILE), CEIL_DIV(M, TILE)), block(TILE, TILE);
  gemm_tiled<TILE><<<grid, block>>>(M, N, K, s, A, B, C);
}

int main() {
  cublasHandle_t handle;
  cublasCreate(&handle);
  vector<real> a(64 * 64);
  fill(a);
  cout << "done }" << endl;
}
