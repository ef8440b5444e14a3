/* What the self-test's PTX is meant to be. A test compares the machine code of the two. */

__global__ void known_add(unsigned int *words)
{
	words[blockIdx.x * blockDim.x + threadIdx.x]++;
}

__global__ void known_node(unsigned int *words)
{
	words[blockIdx.x * blockDim.x + threadIdx.x]++;
}

__global__ void known_wait(unsigned long ns)
{
	unsigned long start, now;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
	do
		asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	while (now - start < ns);
}
