#include "client/cuda/buffers.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/cuda/table.h"

#define MAX_SPARE 32

static struct id_table lent = { PTHREAD_MUTEX_INITIALIZER };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *spare[MAX_SPARE];
static size_t spare_count;

/* This bypasses the program's mmap() and takes no fault, so the buffers are not in the recording.
 */
static uint8_t *map_buffer(void)
{
	long memory = syscall(SYS_mmap, NULL, (size_t)BUFFER_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0L);

	return memory == -1 ? NULL : (uint8_t *)memory;
}

uint8_t *buffers_lend(void)
{
	uint8_t *buffer;

	pthread_mutex_lock(&lock);
	buffer = spare_count ? spare[--spare_count] : NULL;
	pthread_mutex_unlock(&lock);
	buffer = buffer ? buffer : map_buffer();
	if (buffer)
		id_table_add(&lent, (uintptr_t)buffer);
	return buffer;
}

void buffers_take_back(uint8_t *buffer)
{
	bool is_kept;

	if (!id_table_remove(&lent, (uintptr_t)buffer))
		return;
	pthread_mutex_lock(&lock);
	is_kept = spare_count < MAX_SPARE;
	if (is_kept)
		spare[spare_count++] = buffer;
	pthread_mutex_unlock(&lock);
	if (!is_kept)
		syscall(SYS_munmap, buffer, (size_t)BUFFER_BYTES);
}

size_t buffers_out(void)
{
	size_t out;

	pthread_mutex_lock(&lent.lock);
	out = lent.len;
	pthread_mutex_unlock(&lent.lock);
	return out;
}
