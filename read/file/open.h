/* Opens recordings and perf.data files, from a path, a pipe or a descriptor. */
#pragma once

#include "read/file/queue.h"
#include "read/file/recording.h"

/* Reads every header and checks every checksum. The path "-" is standard input. */
int recording_open(struct recording **recording, const char *path, struct error *err);

/* Opens the next file of @q, joined with the files that continue its recording. */
int recording_open_next(struct recording **recording, struct file_queue *q, struct error *err);

/* Opens a file that this process wrote, through a copy of @fd. No limit applies to it. */
int recording_open_fd(struct recording **recording, int fd, const char *name, struct error *err);

/* Opens as recording_open() does, but a pipe from a recorder on this machine may come back live. */
int recording_open_live(struct recording **recording, const char *path, struct error *err);

void recording_close(struct recording *r);
