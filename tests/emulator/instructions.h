// The PTX instructions that tiles use, written from NVIDIA's "Parallel Thread Execution ISA".
//
// What is asynchronous happens as late as it may, and its destination holds garbage until then.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "threads.h"

struct Instruction {
    std::string text;
    // Its operands' numbers, in the order in which the text has them.
    std::vector<int> order;

    bool has(const char* part) const { return text.find(part) != text.npos; }
    int number_after(const char* part) const { return atoi(text.c_str() + text.find(part) + strlen(part)); }
    // The number that ends at the last `;`.
    int last_number() const { return atoi(text.c_str() + text.rfind(' ', text.rfind(';')) + 1); }
};

// An instruction as one thread runs it.
struct Call {
    const Instruction& instruction;
    Operand* operands;

    Operand& operator[](int place) const { return operands[instruction.order.at(place)]; }
};

struct TensorMap { char* start; uint64_t sizes[3], strides[2]; uint32_t box[2], element_bytes, swizzle_bytes; };

extern size_t shared_bytes;
char* shared_at(uint64_t address, int bytes, int alignment);
// Swaps the pieces of 16 bytes within a row of this width, as TMA and `wgmma` do.
inline uint64_t swizzled(uint64_t address, int width) { return width < 32 ? address : address ^ (address >> 7 & (width / 16 - 1)) << 4; }

// Each of these gives whether the instruction was one of its own.
bool run_product(const Call& call);
bool run_copy(const Call& call);
// These fail if anything is still under way when a block ends.
void finish_products();
void finish_copies();
