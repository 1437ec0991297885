// In the style of a PyTorch extension: a macro of PyTorch's chooses the type.
#include <torch/extension.h>

#include <ATen/cuda/CUDAContext.h>
#include <cuda.h>
#include <limits>
#include <vector>

#define CHECK_INPUT(x) TORCH_CHECK(x.is_cuda() && x.is_contiguous(), #x " must be a contiguous CUDA tensor")
#define ELEMENTWISE(name, formula)                                      \
  __global__ void name##_kernel(const float *in, float *out, int64_t n) { \
    const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;            \
    if (i < n) { const float x = in[i]; out[i] = formula; }             \
  }

namespace {
template <typename scalar_t> __device__ __forceinline__ scalar_t gate(scalar_t x) { return x / (1 + std::exp(-x)); }

__device__ float widened(at::Half x) { return static_cast<float>(x); }

template <typename scalar_t>
__global__ void swish_kernel(const scalar_t *__restrict__ in, scalar_t *__restrict__ out, size_t n) {
  const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = min(gate(in[i]), std::numeric_limits<scalar_t>::max());
}

template <typename scalar_t>
__global__ void shift_kernel(const torch::PackedTensorAccessor32<scalar_t, 3, torch::RestrictPtrTraits> in,
                             const at::PackedTensorAccessor64<float, 1> bias,
                             torch::PackedTensorAccessor<scalar_t, 2, torch::RestrictPtrTraits, size_t> out) {
  const int n = blockIdx.y, c = blockIdx.x * blockDim.x + threadIdx.x;
  if (c < in.size(2)) out[n][c] = in[n][in.size(1) - 1][c] + bias[c];
}
} // namespace

ELEMENTWISE(square, x * x)

torch::Tensor swish(torch::Tensor in) {
  CHECK_INPUT(in);
  auto out = torch::empty_like(in);
  AT_DISPATCH_FLOATING_TYPES(in.scalar_type(), "swish", ([&] {
    swish_kernel<scalar_t><<<(in.numel() + 255) / 256, 256>>>(in.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), in.numel());
    shift_kernel<scalar_t><<<1, 256>>>(in.packed_accessor32<scalar_t, 3, torch::RestrictPtrTraits>(), {}, {});
  }));
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("swish", &swish, "x times its sigmoid"); }
