/* The CPU and a kernel take turns on a managed grid. A table is prefetched once. */
#include "check.h"

#define BYTES (2 << 20)
#define COUNT (BYTES / sizeof(int))
#define TURNS 3

__global__ void add_table(int *grid, const int *table)
{
	size_t i = blockIdx.x * blockDim.x + threadIdx.x;

	grid[i] += table[i];
}

static __attribute__((noinline)) int *make_grid(void)
{
	int *grid;

	CHECK(cudaMallocManaged(&grid, BYTES));
	return grid;
}

static __attribute__((noinline)) int *make_table(void)
{
	int *table;

	CHECK(cudaMallocManaged(&table, BYTES));
	return table;
}

/* One element at a time, so that the faults come in order. */
static __attribute__((noinline)) void fill(volatile int *values, int value)
{
	for (size_t i = 0; i < COUNT; i++)
		values[i] = value;
}

static void prefetch(const int *values)
{
#if CUDART_VERSION >= 13000
	CHECK(cudaMemPrefetchAsync(values, BYTES, { cudaMemLocationTypeDevice, 0 }, 0));
#else
	CHECK(cudaMemPrefetchAsync(values, BYTES, 0));
#endif
}

int main(void)
{
	int *grid, *table;
	bool right;

	need_gpu();
	grid = make_grid();
	table = make_table();
	fill(table, 1);
	prefetch(table);
	for (int turn = 0; turn < TURNS; turn++) {
		fill(grid, turn);
		add_table<<<COUNT / 256, 256>>>(grid, table);
		CHECK(cudaDeviceSynchronize());
	}
	right = grid[0] == TURNS;
	CHECK(cudaFree(grid));
	CHECK(cudaFree(table));
	return !right;
}
