/*
 * CUPTI serves one tool. A profiler inside the program, such as PyTorch's, can register buffers of
 * its own, or switch CUPTI off, and nothing tells umrec. What shows it is that launches go on while
 * no records come.
 */
#pragma once

#include "client/cuda/library.h"

/* Call this once kernels and calls are being recorded, before any thread calls the others. */
void takeover_watch(CUpti_SubscriberHandle subscriber);

void takeover_count_launch(uint32_t correlation);

/* Call this whenever CUPTI takes or returns a buffer, with the buffer's last correlation id or 0.
 */
void takeover_note_buffer(uint32_t correlation);

/*
 * One thread at a time calls these two around each flush. After a @forced flush, CUPTI holds no
 * record back. The second returns true, once it has told the recorder, if CUPTI was taken over.
 */
void takeover_before_flush(void);
bool takeover_after_flush(bool forced);
