#include "writer/uring.h"

#include <errno.h>
#include <liburing.h>

#include "base/alloc.h"

#define DEPTH 32

struct uring {
	struct io_uring ring;
	struct output *latest; /* which is told if nothing can be submitted */
	unsigned int in_flight;
	struct block *first, *last; /* waiting to start */
};

int uring_open(struct uring **uring, struct output *out)
{
	struct uring *u = xcalloc(1, sizeof(*u));
	int rc = io_uring_queue_init(DEPTH, &u->ring, 0);

	/* This feature came in Linux 5.6, together with the write operation. */
	if (!rc && !(u->ring.features & IORING_FEAT_RW_CUR_POS)) {
		io_uring_queue_exit(&u->ring);
		rc = -EOPNOTSUPP;
	}
	if (rc) {
		free(u);
		u = NULL;
	} else {
		u->latest = out;
	}
	*uring = u;
	return rc;
}

void uring_close(struct uring *uring)
{
	if (uring)
		io_uring_queue_exit(&uring->ring);
	free(uring);
}

void uring_place_workers(struct uring *uring, const struct cpumask *cpus)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&uring->ring);

	/* A thread has no pool of workers to configure until it has submitted something. */
	io_uring_prep_nop(sqe);
	io_uring_sqe_set_data(sqe, NULL);
	uring->in_flight++;
	uring_advance(uring);
	io_uring_register_iowq_aff(&uring->ring, sizeof(*cpus), (const cpu_set_t *)cpus);
}

static void wait_in_line(struct uring *u, struct block *block)
{
	block->queued = NULL;
	*(u->first ? &u->last->queued : &u->first) = block;
	u->last = block;
}

static void finish_write(struct uring *u, struct block *block, int result)
{
	if (result > 0)
		block->written += result;
	if (block->written == block->len)
		output_release(block);
	else if (result > 0)
		wait_in_line(u, block);
	else
		/*
		 * The fault may be io_uring's own: no worker could start, or the file system does
		 * not take it. A plain write either succeeds or finds the true cause.
		 */
		output_enqueue(block);
}

static void start_write(struct uring *u, struct block *block)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&u->ring);

	io_uring_prep_write(sqe, output_destination(block->output)->fd,
			    block->data + block->written, block->len - block->written,
			    block->offset + block->written);
	io_uring_sqe_set_data(sqe, block);
	u->in_flight++;
}

bool uring_advance(struct uring *uring)
{
	struct io_uring_cqe *cqe;
	int rc;

	while (uring->in_flight && !io_uring_peek_cqe(&uring->ring, &cqe)) {
		if (io_uring_cqe_get_data(cqe))
			finish_write(uring, io_uring_cqe_get_data(cqe), cqe->res);
		io_uring_cqe_seen(&uring->ring, cqe);
		uring->in_flight--;
	}
	while (uring->first && uring->in_flight < DEPTH) {
		struct block *block = uring->first;

		uring->first = block->queued;
		start_write(uring, block);
	}
	rc = io_uring_sq_ready(&uring->ring) ? io_uring_submit(&uring->ring) : 0;
	if (rc < 0 && uring->latest && rc != -EAGAIN && rc != -EINTR && rc != -EBUSY &&
	    rc != -ENOMEM)
		output_fail(uring->latest, rc);
	if (!uring->in_flight)
		uring->latest = NULL;
	return uring->first || io_uring_sq_ready(&uring->ring);
}

void uring_write(struct uring *uring, struct block *block)
{
	uring->latest = block->output;
	wait_in_line(uring, block);
	uring_advance(uring);
}

int uring_fd(const struct uring *uring)
{
	return uring->ring.ring_fd;
}
