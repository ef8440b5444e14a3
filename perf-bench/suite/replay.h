/*
 * The replay feeds recorded samples from rings in ordinary memory through the recorder's own drain,
 * encoder, compressor and writer. It shows how that path scales with the number of rings, on a
 * machine that has fewer CPUs. It says nothing about the cost in the kernel.
 */
#pragma once

#include "perf-bench/workdir.h"
#include "read/file/recording.h"

#define REPLAY_MAX_RINGS 512
#define SLOW_SINK_BYTES_PER_S (140 * MIB)

/* The first samples of a recording, as the kernel wrote them. */
struct corpus {
	struct recording *recording;
	struct buffer records;
	ARRAY(size_t) offsets;
	struct map events_by_id;
};

int corpus_load(struct corpus *c, const char *path, struct error *err);
void corpus_free(struct corpus *c);

struct replay_request {
	const struct corpus *corpus;
	size_t rings;
	uint64_t samples; /* in all; the corpus is used over and over */
	bool slow_sink;	  /* a pipe read at the rate above, in place of a file */
};

struct replay_result {
	uint64_t samples, raw_bytes, file_bytes;
	uint64_t wall_ns;
	uint64_t cpu_ns;	 /* without the filling of the rings, and without the slow reader */
	uint64_t resident_bytes; /* how much the process grew, without the rings themselves */
};

int replay_run(const struct workdir *workdir, const struct replay_request *request,
	       struct replay_result *result, struct error *err);
