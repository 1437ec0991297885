// CUB's side of skeletons.py. Each function queues its work, with `room` as temporary storage.
#include <cub/cub.cuh>

struct AboveHalf {
    __device__ bool operator()(float x) const { return x > 0.5f; }
};

#define PEER(name, call) \
    extern "C" int name(void* room, size_t bytes, const float* in, void* out, int* count, int n) { return call; }

PEER(sum, cub::DeviceReduce::Sum(room, bytes, in, (float*)out, n))
PEER(scan, cub::DeviceScan::InclusiveSum(room, bytes, in, (float*)out, n))
PEER(filter, cub::DeviceSelect::If(room, bytes, in, (float*)out, count, n, AboveHalf{}))
PEER(histogram, cub::DeviceHistogram::HistogramEven(room, bytes, in, (int*)out, 257, 0.f, 1.f, n))
PEER(sort, cub::DeviceRadixSort::SortKeys(room, bytes, in, (float*)out, n))
