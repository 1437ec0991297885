// A block's threads, as coroutines on one real thread.
#pragma once

#include <functional>
#include <vector>

#include "cuda.h"

[[noreturn]] void fail(const char* why);

// Runs one block to its end. One warp goes as far as it can before another starts, in a seeded random order, so a missing
// barrier soon gives a wrong result.
void run_block(Index size, const std::function<void()>& thread);

int thread_number();
void wait_until(const std::function<bool()>& is_ready);
void let_others_run();
// Tells the scheduler that something has changed, so that the block is not deadlocked.
void note_progress();

// Waits for all 32 lanes, each of which brings something. `action` is then given all that, and runs once.
using Lanes = void* const*;
void as_a_warp(void* own, void (*action)(Lanes));

// A barrier for `count` threads, or with 0 for all that have not ended. Gives whether any of them wishes.
bool barrier(int name, int count, bool wish);
