#undef _FORTIFY_SOURCE  // It would forbid a jump to another stack.
#include "threads.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>

Index threadIdx, blockIdx, gridDim;

namespace {
constexpr int MOST_THREADS = 1024, NAMED_BARRIERS = 16;
constexpr size_t STACK_BYTES = 1 << 20;

struct Thread { jmp_buf resume; Index index; bool has_started, has_ended; };
struct Meeting { int arrived, turn; bool wish, verdict; };
struct Warp { Meeting meeting; void* brought[32]; void (*action)(Lanes); };

std::vector<Thread> threads;
std::vector<Warp> warps;
Meeting barriers[NAMED_BARRIERS];
jmp_buf scheduler;
const std::function<void()>* body;
int current, running;
long progress;

void start() {
    (*body)();
    threads[current].has_ended = true, running--, progress++;
    _longjmp(scheduler, 1);
}

void resume(int number) {
    static char* stacks = (char*)mmap(nullptr, MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    current = number, threadIdx = threads[number].index;
    if (_setjmp(scheduler)) return;
    if (threads[current].has_started) _longjmp(threads[current].resume, 1);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks + current * STACK_BYTES, 0, STACK_BYTES};
    threads[current].has_started = true;
    makecontext(&context, start, 0);
    setcontext(&context);
}

void end_turn(Meeting& meeting) {
    meeting = {0, meeting.turn + 1, false, meeting.wish};
    progress++;
}
}  // namespace

void fail(const char* why) {
    fprintf(stderr, "the emulator stopped in thread %d of block %u: %s\n", current, blockIdx.x, why);
    abort();
}

int thread_number() { return current; }
void note_progress() { progress++; }
void let_others_run() { if (!_setjmp(threads[current].resume)) _longjmp(scheduler, 1); }
void wait_until(const std::function<bool()>& is_ready) { while (!is_ready()) let_others_run(); }

void run_block(Index size, const std::function<void()>& thread) {
    static std::mt19937 random;
    body = &thread, running = size.x * size.y * size.z;
    threads.assign(running, {}), warps.assign((running + 31) / 32, {});
    std::fill(barriers, barriers + NAMED_BARRIERS, Meeting{});
    for (unsigned at = 0; at < threads.size(); at++) threads[at].index = {at % size.x, at / size.x % size.y, at / size.x / size.y};

    std::vector<int> order(warps.size());
    std::iota(order.begin(), order.end(), 0);
    for (int idle_rounds = 0; running > 0;) {
        const long at_the_start = progress;
        std::shuffle(order.begin(), order.end(), random);
        for (int warp : order)
            for (long before = -1; before != progress;) {
                before = progress;
                for (int number = 32 * warp; number < std::min<int>(32 * warp + 32, threads.size()); number++)
                    if (!threads[number].has_ended) resume(number);
            }
        idle_rounds = progress == at_the_start ? idle_rounds + 1 : 0;
        if (idle_rounds > 2) fail("every thread is waiting for another");
    }
}

void as_a_warp(void* own, void (*action)(Lanes)) {
    Warp& warp = warps[current / 32];
    if (warp.meeting.arrived > 0 && warp.action != action) fail("a warp's lanes are at different instructions");
    warp.brought[current % 32] = own, warp.action = action;
    const int turn = warp.meeting.turn;
    if (++warp.meeting.arrived == 32) action(warp.brought), end_turn(warp.meeting);
    while (warp.meeting.turn == turn) let_others_run();
}

bool barrier(int name, int count, bool wish) {
    Meeting& meeting = barriers[name];
    const int turn = meeting.turn;
    meeting.arrived++, meeting.wish |= wish, progress++;
    wait_until([&] {
        if (meeting.turn == turn && meeting.arrived == (count ? count : running)) end_turn(meeting);
        return meeting.turn != turn;
    });
    return meeting.verdict;
}
