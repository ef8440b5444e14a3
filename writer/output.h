/*
 * An output holds what all writers of a file share: the next offset and the first error. It also
 * has the one thread that makes plain writes, for a stream and where io_uring is refused.
 * Any thread may call the functions between open and close.
 */
#pragma once

#include "writer/arena.h"
#include "writer/destination.h"

struct output;

/* Borrows @destination until the output is closed. */
struct output *output_open(const struct destination *destination);

/* Before this, every sink must be closed, or else be redirected while this output is idle. */
void output_close(struct output *out);

const struct destination *output_destination(const struct output *out);

/* Gives @block its place in the output. */
void output_place(struct output *out, struct block *block);

/* Hands @block to the writing thread, which sets it done. Blocks are written in this order. */
void output_enqueue(struct block *block);

/* Whoever has written @block calls this to give it back to its arena. */
void output_release(struct block *block);

/* Returns whether every block that has a place has been written. */
bool output_is_idle(const struct output *out);

/* The eventfd @fd is written when the output grows to @bytes. */
void output_set_alarm(struct output *out, uint64_t bytes, int fd);

/* After the first failure nothing more is written, and blocks are done at once. */
void output_fail(struct output *out, int code);
int output_error(const struct output *out);

uint64_t output_bytes(const struct output *out);
uint64_t output_chunks(const struct output *out);
bool output_used_plain_writes(const struct output *out);
