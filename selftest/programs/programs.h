/*
 * The self-test's programs, which `umrec workload selftest NAME` runs. Each prints one JSON object
 * with the truth that only it can know, such as its addresses. The rest of the truth is here.
 */
#pragma once

#include "base/json.h"

/*
 * This marks a function whose name a check expects to see. The names start with "known_", and
 * exports.list keeps them in a stripped umrec. A weak function is never cloned or merged.
 */
#define KNOWN __attribute__((noinline, weak))

/* After a call, this keeps the caller's frame on the stack. */
#define NO_TAIL_CALL() __asm__ volatile("")

/* The self-test sets this. Without it, no program sends a signal to its parent. */
#define SELFTEST_VARIABLE "UMREC_SELFTEST"

int selftest_program_main(int argc, char **argv);

/* On each allowed CPU in turn, it faults on the next TOUR_PAGES pages. */
#define TOUR_PAGES 32
void program_tour(struct json *truth);

/* It stops its recorder, takes FLOOD_FAULTS faults, and lets the recorder go on. */
#define FLOOD_FAULTS 20480
void program_flood(struct json *truth);

/* It faults on STACK_PAGES pages in known_write(), or spins in known_spin(), under these. */
#define STACK_PAGES 32
#define STACK_CALLERS "known_compare known_nest known_nest known_nest known_outer"
void program_nest(struct json *truth);
void program_spin(struct json *truth);

/* For each of these in turn, known_write() or known_read() faults on CAUSE_PAGES pages. */
#define CAUSE_PAGES 16
enum scene {
	SCENE_FIRST_TOUCH,
	SCENE_REFAULT,
	SCENE_ZERO_PAGE_WRITE,
	SCENE_PAGE_CACHE,
	SCENE_PROTECTION,
	SCENE_COPY_ON_WRITE,
	SCENES,
};
void program_causes(struct json *truth);

/*
 * known_write() faults on a block of known_freed(), and then on one of known_leaked(), which
 * reuses its address. known_temporary() frees each of its blocks at once.
 */
#define FREED_PAGES 48
#define LEAKED_PAGES 40
#define TEMPORARY_BLOCKS 1000
void program_heap(struct json *truth);

/* known_chase() follows pointers through a block of known_array() that no cache can hold. */
void program_chase(struct json *truth);

/* These only see whether the GPU works, do each kind of work, and time kernels. */
void program_gpu_probe(struct json *truth);
void program_gpu_work(struct json *truth);
void program_gpu_clock(struct json *truth);

#define GPU_BLOCKS 1024
#define GPU_THREADS 256
#define GPU_BYTES (sizeof(uint32_t) * GPU_BLOCKS * GPU_THREADS)
#define GPU_ADDS 5
#define GPU_LONG_WAIT_NS 20000000
#define GRAPH_NODES 3
#define GRAPH_LAUNCHES 4
#define CLOCK_ROUNDS 40
#define CLOCK_KERNEL_NS 1000000

/* It runs SIGTERM_KERNELS kernels, waits for them to be flushed, and sends its recorder SIGTERM. */
#define SIGTERM_KERNELS 100
void program_gpu_sigterm(struct json *truth);

/* The CPU writes one array of MANAGED_BYTES, the GPU that one and another, and the CPU reads both.
 */
#define MANAGED_BYTES (2 << 20)
void program_gpu_managed(struct json *truth);
