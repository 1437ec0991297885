// `cp.async`, TMA, and the barriers that wait for TMA.
#include <deque>
#include <map>

#include "instructions.h"

namespace {
constexpr int GARBAGE = 0xff;
using Work = std::vector<std::function<void()>>;

// One thread's copies of one kind.
struct Queue {
    Work started;
    std::deque<Work> committed;

    void commit() { committed.push_back(std::move(started)); }
    void wait(int left) {
        for (; (int)committed.size() > left; committed.pop_front())
            for (auto& copy : committed.front()) copy();
    }
};
std::map<int, Queue> copies, stores;

struct Barrier {
    int count, awaited, phase;
    long bytes;
    Work loads;

    void settle() {
        if (awaited == 0 && bytes == 0) awaited = count, phase ^= 1;
        if (awaited < 0) fail("too many threads arrived at a barrier");
        note_progress();
    }
};
std::map<uint64_t, Barrier> barriers;

Barrier& barrier_at(uint64_t address) {
    if (!barriers.count(address)) fail("a barrier was used before it was made");
    return barriers[address];
}

// Gives the work of moving one box between a vector and shared memory. `first` is the place of the map among the operands.
std::function<void()> box_copy(const Call& call, int first, uint64_t address, bool is_store) {
    const TensorMap map = *(const TensorMap*)call[first].bits;
    const int left = call[first + 1].bits, top = call[first + 2].bits, matrix = call[first + 3].bits, size = map.element_bytes;
    char* memory = shared_at(address, map.box[0] * map.box[1] * size, 128);
    if (left * size % 16 != 0) fail("TMA needs a box that starts at a multiple of 16 bytes");
    if (is_store && (left < 0 || top < 0)) fail("TMA cannot store from a negative place");
    if (!is_store) memset(memory, GARBAGE, map.box[0] * map.box[1] * size);
    return [=] {
        for (unsigned at = 0; at < map.box[0] * map.box[1]; at++) {
            const uint64_t row = (int64_t)top + at / map.box[0], column = (int64_t)left + at % map.box[0];
            char* near = emulated_shared + swizzled(address + at * size, map.swizzle_bytes);
            char* far = map.start + matrix * map.strides[1] + row * map.strides[0] + column * size;
            if (column < map.sizes[0] && row < map.sizes[1] && (uint64_t)matrix < map.sizes[2]) memcpy(is_store ? far : near, is_store ? near : far, size);
            else if (!is_store) memset(near, 0, size);
        }
    };
}

void on_a_barrier(const Call& call) {
    const Instruction& own = call.instruction;
    if (own.has(".init")) {
        shared_at(call[0].bits, 8, 8);
        barriers[call[0].bits] = {(int)call[1].bits, (int)call[1].bits, 0, 0, {}};
    } else if (own.has(".arrive")) {
        Barrier& barrier = barrier_at(call[0].bits);
        barrier.bytes += own.has("expect_tx") ? call[1].bits : 0, barrier.awaited--;
        barrier.settle();
    } else {
        Barrier& barrier = barrier_at(call[0].bits);
        if (barrier.phase == (int)call[1].bits)
            for (auto& load : Work(std::move(barrier.loads))) load();
        const bool is_over = *(unsigned*)call[2].place = barrier.phase != (int)call[1].bits;
        if (!is_over) let_others_run();
    }
}
}  // namespace

bool run_copy(const Call& call) {
    const Instruction& own = call.instruction;
    if (own.has("tensor.3d.shared")) {
        const TensorMap& map = *(const TensorMap*)call[1].bits;
        Barrier& barrier = barrier_at(call[5].bits);
        barrier.loads.push_back([&barrier, copy = box_copy(call, 1, call[0].bits, false), bytes = map.box[0] * map.box[1] * map.element_bytes] {
            copy(), barrier.bytes -= bytes, barrier.settle();
        });
        note_progress();
    } else if (own.has("tensor.3d.global")) {
        stores[thread_number()].started.push_back(box_copy(call, 0, call[4].bits, true));
    } else if (own.has("commit_group")) {
        (own.has("bulk") ? stores : copies)[thread_number()].commit();
    } else if (own.has("wait_group")) {
        (own.has("bulk") ? stores : copies)[thread_number()].wait(own.last_number());
    } else if (own.has("cp.async")) {
        const int bytes = own.number_after("[%1], "), read = call[2].bits;
        char *to = shared_at(call[0].bits, bytes, bytes), *from = (char*)call[1].bits;
        if (read > 0 && call[1].bits % bytes != 0) fail("`cp.async` was given a source that is not aligned");
        memset(to, GARBAGE, bytes);
        copies[thread_number()].started.push_back([=] { memset(to, 0, bytes), memcpy(to, from, read); });
    } else if (own.has("mbarrier")) {
        on_a_barrier(call);
    } else {
        return false;
    }
    return true;
}

void finish_copies() {
    for (auto* queues : {&copies, &stores})
        for (auto& [thread, queue] : *queues)
            if (!queue.started.empty() || !queue.committed.empty()) fail("a block ended while its copies were under way");
    for (auto& [address, barrier] : barriers)
        if (!barrier.loads.empty()) fail("a block ended while TMA was loading for it");
    copies.clear(), stores.clear(), barriers.clear();
}
