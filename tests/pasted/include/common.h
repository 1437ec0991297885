#pragma once
#include <cublas_v2.h>
#include <iostream>
#include <vector>

#ifdef USE_DOUBLE
typedef double real;
#else
typedef float real;
#endif

#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define ON_BOTH __host__ __device__

struct Scales {
  real alpha, beta;
  ON_BOTH real blend(real product, real old) const { return alpha * product + beta * old; }
  void print() const { std::cout << alpha << ' ' << beta << '\n'; }
};

inline void fill(std::vector<real> &values) { for (auto &value : values) value = rand(); }
