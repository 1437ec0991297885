// In the style of a textbook: a matrix is a struct that holds a pointer, and traits choose a type.
#include <iostream>

typedef struct {
  char tag;
  int rows, cols;
  const float *cells;
} Input;

template <typename T> struct Output {
  T *cells;
  T scale;
};

template <typename T> struct Pair { typedef T Type; };
template <> struct Pair<float> { typedef float2 Type; };
template <> struct Pair<double> { typedef double2 Type; };

__global__ void product(const Input a, const Input b, Output<float> c) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= a.rows || col >= b.cols) return;
  float total = a.tag + b.tag;
  for (int k = 0; k < a.cols; ++k) total += a.cells[row * a.cols + k] * b.cells[k * b.cols + col];
  c.cells[row * b.cols + col] = c.scale * total;
}

template <typename T> __global__ void lengths(const typename Pair<T>::Type *points, T *out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = sqrt(points[i].x * points[i].x + points[i].y * points[i].y);
}

template <typename T> class Survey {
 public:
  void measure(int n);
};

template <typename T> void Survey<T>::measure(int n) {
  lengths<T><<<1, n>>>(nullptr, nullptr, n);
  std::cout << "measured";
}

template class Survey<double>;
