#include "writer/output.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/cpumask.h"
#include "base/file.h"
#include "base/lock.h"

struct output {
	const struct destination *destination;
	atomic_uint_fast64_t bytes, chunks, written_chunks, alarm_bytes;
	atomic_int alarm_fd;
	atomic_int error;
	atomic_bool has_thread;

	pthread_t thread;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t wake;
	struct block *first, *last;
	bool closing;
	struct cpumask affinity;
};

static struct block *next_block(struct output *out)
{
	struct block *block;

	pthread_mutex_lock(&out->lock);
	while (!out->first && !out->closing)
		pthread_cond_wait(&out->wake, &out->lock);
	block = out->first;
	if (block)
		out->first = block->queued;
	pthread_mutex_unlock(&out->lock);
	return block;
}

static void *write_blocks(void *arg)
{
	struct output *out = arg;

	/* Any reader may have started this thread; it must not stay on that reader's CPU. */
	cpumask_set_affinity(&out->affinity);
	pthread_setname_np(pthread_self(), "umrec-write");
	for (struct block *block; (block = next_block(out));) {
		if (!output_error(out))
			output_fail(out, file_write_all(out->destination->fd, block->data,
							block->len, block->offset));
		output_release(block);
	}
	return NULL;
}

struct output *output_open(const struct destination *destination)
{
	struct output *out = xcalloc(1, sizeof(*out));

	out->destination = destination;
	cpumask_get_affinity(&out->affinity);
	lock_init_inheriting(&out->lock);
	pthread_cond_init(&out->wake, NULL);
	return out;
}

void output_close(struct output *out)
{
	if (!out)
		return;
	if (output_used_plain_writes(out)) {
		pthread_mutex_lock(&out->lock);
		out->closing = true;
		pthread_cond_signal(&out->wake);
		pthread_mutex_unlock(&out->lock);
		pthread_join(out->thread, NULL);
	}
	pthread_cond_destroy(&out->wake);
	pthread_mutex_destroy(&out->lock);
	free(out);
}

const struct destination *output_destination(const struct output *out)
{
	return out->destination;
}

void output_place(struct output *out, struct block *block)
{
	uint64_t offset = atomic_fetch_add_explicit(&out->bytes, block->len, memory_order_relaxed);
	uint64_t alarm = atomic_load_explicit(&out->alarm_bytes, memory_order_acquire);

	atomic_fetch_add_explicit(&out->chunks, 1, memory_order_relaxed);
	block->output = out;
	block->offset = out->destination->seekable ? (int64_t)offset : -1;
	if (offset < alarm && offset + block->len >= alarm)
		eventfd_write(out->alarm_fd, 1);
}

void output_release(struct block *block)
{
	struct output *out = block->output;

	atomic_store_explicit(&block->done, true, memory_order_release);
	atomic_fetch_add_explicit(&out->written_chunks, 1, memory_order_release);
}

bool output_is_idle(const struct output *out)
{
	return atomic_load_explicit(&out->written_chunks, memory_order_acquire) ==
	       output_chunks(out);
}

void output_set_alarm(struct output *out, uint64_t bytes, int fd)
{
	out->alarm_fd = fd;
	out->alarm_bytes = bytes;
}

void output_enqueue(struct block *block)
{
	struct output *out = block->output;
	int rc = 0;

	block->queued = NULL;
	pthread_mutex_lock(&out->lock);
	if (!output_used_plain_writes(out))
		rc = pthread_create(&out->thread, NULL, write_blocks, out);
	if (rc) {
		output_fail(out, -rc);
		output_release(block);
	} else {
		atomic_store_explicit(&out->has_thread, true, memory_order_relaxed);
		*(out->first ? &out->last->queued : &out->first) = block;
		out->last = block;
		pthread_cond_signal(&out->wake);
	}
	pthread_mutex_unlock(&out->lock);
}

void output_fail(struct output *out, int code)
{
	int none = 0;

	if (code)
		atomic_compare_exchange_strong(&out->error, &none, code);
}

int output_error(const struct output *out)
{
	return atomic_load_explicit(&out->error, memory_order_relaxed);
}

uint64_t output_bytes(const struct output *out)
{
	return atomic_load_explicit(&out->bytes, memory_order_relaxed);
}

uint64_t output_chunks(const struct output *out)
{
	return atomic_load_explicit(&out->chunks, memory_order_relaxed);
}

bool output_used_plain_writes(const struct output *out)
{
	return atomic_load_explicit(&out->has_thread, memory_order_relaxed);
}
