// `mma.sync`, `wgmma` and `ldmatrix`, whose operands are spread over a warp's lanes.
#include <cmath>
#include <deque>

#include "instructions.h"

namespace {
struct Format { int bits; double (*read)(const void*); };

template <class T> T load(const void* from) { T value; memcpy(&value, from, sizeof value); return value; }
float of_bits(uint32_t bits) { return load<float>(&bits); }

Format format_of(const Instruction& own) {
    if (own.has(".bf16")) return {16, [](const void* at) -> double { return of_bits(load<uint16_t>(at) << 16); }};
    if (own.has(".f16")) return {16, [](const void* at) -> double { return __nv_half2float(load<uint16_t>(at)); }};
    if (own.has(".tf32")) return {32, [](const void* at) -> double { return of_bits(load<uint32_t>(at) & ~0x1fffu); }};
    if (own.has(".s8")) return {8, [](const void* at) -> double { return load<int8_t>(at); }};
    if (own.has(".u8")) return {8, [](const void* at) -> double { return load<uint8_t>(at); }};
    return {64, [](const void* at) { return load<double>(at); }};
}

const Call& of_lane(Lanes lanes, int lane) { return *(const Call*)lanes[lane]; }

// An element of an operand in registers, from its first place. `line` is a row of the left one or a column of the right.
double element(Lanes lanes, Format format, int first, int halves, int line, int k) {
    const int packed = std::max(1, 32 / format.bits), word = k / (4 * packed) * halves + line / 8;
    const Operand& operand = of_lane(lanes, line % 8 * 4 + k / packed % 4)[first + word];
    return format.read((const char*)&operand.bits + k % packed * format.bits / 8);
}

void warp_product(Lanes lanes) {
    const Instruction& own = of_lane(lanes, 0).instruction;
    const Format format = format_of(own);
    const int rows = own.number_after("aligned.m"), depth = own.number_after("n8k"), totals = rows / 4;
    const int right = totals + std::max(1, rows * depth * format.bits / 32 / std::max(32, format.bits));
    const bool is_integer = own.has(".s32");
    double lefts[16][32], rights[8][32];
    for (int k = 0; k < depth; k++)
        for (int line = 0; line < rows; line++) {
            lefts[line][k] = element(lanes, format, totals, rows / 8, line, k);
            if (line < 8) rights[line][k] = element(lanes, format, right, 1, line, k);
        }
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < 8; column++) {
            double sum = 0;
            for (int k = 0; k < depth; k++) sum += lefts[row][k] * rights[column][k];
            void* total = of_lane(lanes, row % 8 * 4 + column / 2)[row / 8 * 2 + column % 2].place;
            if (is_integer) *(uint32_t*)total += (int32_t)sum;
            else if (format.bits == 64) *(double*)total += sum;
            else *(float*)total += sum;
        }
}

void move_matrices(Lanes lanes) {
    const Instruction& own = of_lane(lanes, 0).instruction;
    const bool is_store = own.has("stmatrix"), is_transposed = own.has(".trans");
    const int count = own.number_after(".x");
    for (int matrix = 0; matrix < count; matrix++)
        for (int row = 0; row < 8; row++) {
            char* memory = shared_at(of_lane(lanes, 8 * matrix + row)[is_store ? 0 : count].bits, 16, 16);
            for (int column = 0; column < 8; column++) {
                const int line = is_transposed ? column : row, within = is_transposed ? row : column;
                Operand& operand = of_lane(lanes, 4 * line + within / 2)[matrix + is_store];
                if (is_store) memcpy(memory + 2 * column, (char*)&operand.bits + within % 2 * 2, 2);
                else memcpy((char*)operand.place + within % 2 * 2, memory + 2 * column, 2);
            }
        }
}

// An element of an operand in shared memory. `line` is its row or column, and `is_transposed` makes lines neighbours.
double described(uint64_t descriptor, bool is_transposed, Format format, int line, int k) {
    const uint64_t start = (descriptor & 0x3fff) * 16, leading = (descriptor >> 16 & 0x3fff) * 16, stride = (descriptor >> 32 & 0x3fff) * 16;
    if (descriptor >> 62 == 0) fail("a descriptor with no swizzle is not emulated");
    const int width = 256 >> (descriptor >> 62), in_a_row = width / 2, bytes = format.bits / 8;
    const uint64_t offset = is_transposed ? line / in_a_row * leading + k / 8 * stride + k % 8 * width + line % in_a_row * 2
                                          : line / 8 * stride + line % 8 * width + k * bytes;
    return format.read(shared_at(swizzled(start + offset, width), bytes, bytes));
}

// For each warp: the products that it has started, and then those of each group that it has committed.
using Group = std::vector<std::function<void()>>;
Group started[32];
std::deque<Group> committed[32];

void start_group_product(Lanes lanes) {
    const Call& first = of_lane(lanes, 0);
    const Instruction& own = first.instruction;
    const Format format = format_of(own);
    const int columns = own.number_after("m64n"), totals = columns / 2, warp = thread_number() / 32;
    const bool is_in_registers = (int)own.order.size() == totals + 6, adds = first[0].bits;
    const bool turns_right = format.bits == 16 && own.last_number(), turns_left = own.has("1, 1, 1, ");
    const int depth = 256 / format.bits;
    const uint64_t left = first[1 + totals].bits, right = first[own.order.size() - 1].bits;
    std::vector<double> lefts;
    std::vector<float*> places;
    for (int row = 0; row < 16; row++) {
        for (int k = 0; k < depth && is_in_registers; k++) lefts.push_back(element(lanes, format, 1 + totals, 2, row, k));
        for (int column = 0; column < columns; column++)
            places.push_back((float*)of_lane(lanes, row % 8 * 4 + column % 8 / 2)[1 + column / 8 * 4 + row / 8 * 2 + column % 2].place);
    }
    started[warp].push_back([=]() mutable {
        for (int at = 0; at < 16 * depth && !is_in_registers; at++)
            lefts.push_back(described(left, turns_left, format, warp % 4 * 16 + at / depth, at % depth));
        for (int column = 0; column < columns; column++) {
            double rights[32];
            for (int k = 0; k < depth; k++) rights[k] = described(right, turns_right, format, column, k);
            for (int row = 0; row < 16; row++) {
                double sum = 0;
                for (int k = 0; k < depth; k++) sum += lefts[row * depth + k] * rights[k];
                float* total = places[row * columns + column];
                if (format.bits == 8) *(uint32_t*)total = (adds ? *(uint32_t*)total : 0) + (int32_t)sum;
                else *total = (adds ? *total : 0) + sum;
            }
        }
    });
}

void commit_group(Lanes) { committed[thread_number() / 32].push_back(std::move(started[thread_number() / 32])); }

void wait_for_groups(Lanes lanes) {
    auto& groups = committed[thread_number() / 32];
    for (; (int)groups.size() > of_lane(lanes, 0).instruction.last_number(); groups.pop_front())
        for (auto& product : groups.front()) product();
}
}  // namespace

bool run_product(const Call& call) {
    const std::pair<const char*, void (*)(Lanes)> actions[] = {
        {"wgmma.mma_async", start_group_product}, {"wgmma.commit_group", commit_group}, {"wgmma.wait_group", wait_for_groups},
        {"mma.sync", warp_product}, {"matrix.sync", move_matrices}, {"wgmma.fence", [](Lanes) {}}, {"setmaxnreg", [](Lanes) {}}};
    for (auto [name, action] : actions)
        if (call.instruction.has(name)) return as_a_warp((void*)&call, action), true;
    return false;
}

void finish_products() {
    for (int warp = 0; warp < 32; warp++)
        if (!started[warp].empty() || !committed[warp].empty()) fail("a block ended while `wgmma` was running");
}
