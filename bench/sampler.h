/* A profiler for machines that have no perf and no hardware counters: a timer interrupts a thread,
 * and the handler notes where. Time in a page fault goes to the instruction that took it.
 */
#ifndef SAMPLER_H
#define SAMPLER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

void bench_sample_thread(int thread, long period_ns, bool by_caller);
void bench_stop_sampling(void);

/* Those since the last call. They stay in place until sampling starts again. */
size_t bench_take_samples(const uintptr_t **addresses);

#pragma GCC visibility pop

#endif
