#include "record/output/flight.h"

#include <sys/stat.h>
#include <unistd.h>

/* The file is asked, because a kept part may have had later ones appended to it. */
static uint64_t size_of(const struct part *p)
{
	struct stat st;

	return fstat(p->destination.fd, &st) ? 0 : st.st_size;
}

void flight_trim(struct flight *f, const struct part *newest)
{
	uint64_t bytes = output_bytes(newest->output);
	size_t first = f->parts.len;

	for (; first; first--) {
		const struct part *p = f->parts.items[first - 1];

		bytes += size_of(p);
		/* The newest may be only just begun, so the one before it always stays. */
		if (f->length.ns ? p->status.now.time + f->length.ns <= newest->status.now.time
				 : bytes > f->length.bytes && first < f->parts.len)
			break;
	}
	if (!first)
		return;
	for (size_t i = 0; i < first; i++)
		part_close(f->parts.items[i]);
	f->parts.len -= first;
	memmove(f->parts.items, f->parts.items + first, f->parts.len * sizeof(struct part *));
}

/* Parts that follow each other in a file are read as one recording. */
int flight_write(struct flight *f, const struct part *newest, const char *path, struct error *err)
{
	struct destination d;
	int rc = destination_open(&d, path, err), code = 0;

	f->file_bytes = 0;
	for (size_t i = 0; !rc && !code && i <= f->parts.len; i++) {
		const struct part *p = i < f->parts.len ? f->parts.items[i] : newest;

		code = file_copy(p->destination.fd, d.fd);
		f->file_bytes += size_of(p);
	}
	if (code)
		rc = destination_explain(&d, code, err);
	/* Whatever was written is readable, and there may be no other copy. */
	if (d.temp_path && (!code || lseek(d.fd, 0, SEEK_CUR) > 0) &&
	    destination_publish(&d, code ? &(struct error){ 0 } : err))
		rc = -1;
	destination_close(&d);
	return rc;
}

/* Snapshots make short parts. They are joined, so that the descriptors stay few. */
static bool join_to_last(const struct flight *f, const struct part *p)
{
	struct part *last = f->parts.len ? f->parts.items[f->parts.len - 1] : NULL;
	off_t end = last ? lseek(last->destination.fd, 0, SEEK_END) : -1;

	if (end < 0 ||
	    (f->length.ns ? p->status.now.time - last->meta.start.time > f->length.ns / FLIGHT_PARTS
			  : end + size_of(p) > f->length.bytes / FLIGHT_PARTS))
		return false;
	if (file_copy(p->destination.fd, last->destination.fd))
		return ftruncate(last->destination.fd, end) != 0;
	last->status.now = p->status.now;
	return true;
}

void flight_keep(struct flight *f, struct part *p)
{
	if (!output_error(p->output) && join_to_last(f, p))
		part_close(p);
	else
		*array_push(&f->parts) = p;
}

void flight_fini(struct flight *f)
{
	array_for_each (p, &f->parts)
		part_close(*p);
	array_free(&f->parts);
}
