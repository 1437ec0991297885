// CUDA graphs whose kernels form one chain. As in the driver, a node has its own copy of its arguments.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "instructions.h"

using Kernel = void (*)(void**);
extern "C" int cuLaunchKernel(Kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**);

namespace {
struct Parameters { Kernel kernel; unsigned grid[3], block[3], shared; void **arguments, **extra, *other_kernel, *context; };
struct alignas(64) Argument { char bytes[128]; };
struct Node { Parameters parameters; std::vector<Argument> arguments; };
// A node's handle is its position, counted from 1.
using Graph = std::vector<Node>;

Node node_of(const Parameters& parameters) {
    Dl_info library;
    dladdr((void*)parameters.kernel, &library);
    const auto sizes = (const size_t* (*)())dlsym(dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD), "argument_sizes");
    Node node{parameters, {}};
    for (size_t at = 0; sizes()[at]; at++) memcpy(&node.arguments.emplace_back(), parameters.arguments[at], sizes()[at]);
    return node;
}
}

extern "C" {
int cuGraphCreate(Graph** graph) { *graph = new Graph; return 0; }
int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph) { *executable = new Graph(*graph); return 0; }
int cuGraphDestroy(Graph* graph) { delete graph; return 0; }
int cuGraphExecDestroy(Graph* executable) { delete executable; return 0; }

int cuGraphAddKernelNode_v2(size_t* node, Graph* graph, const size_t* before, size_t count, const Parameters* parameters) {
    if (graph->empty() ? count != 0 : count != 1 || *before != graph->size()) fail("a graph's kernels could run in any order");
    graph->push_back(node_of(*parameters));
    *node = graph->size();
    return 0;
}

int cuGraphExecKernelNodeSetParams_v2(Graph* executable, size_t node, const Parameters* parameters) {
    executable->at(node - 1) = node_of(*parameters);
    return 0;
}

int cuGraphLaunch(Graph* executable, void* stream) {
    if (FILE* log = getenv("EMULATOR_LOG") ? fopen(getenv("EMULATOR_LOG"), "a") : nullptr)
        fprintf(log, "a graph of %zu\n", executable->size()), fclose(log);
    for (auto& [own, arguments] : *executable) {
        std::vector<void*> pointers;
        for (Argument& argument : arguments) pointers.push_back(&argument);
        cuLaunchKernel(own.kernel, own.grid[0], own.grid[1], own.grid[2], own.block[0], own.block[1], own.block[2], own.shared,
                       stream, pointers.data());
    }
    return 0;
}
}
