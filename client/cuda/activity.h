/* This file turns CUPTI's buffers into records. Any thread of CUPTI calls the first three. */
#pragma once

#include "client/cuda/library.h"

uint64_t activity_clock(void);
void activity_lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records);
void activity_take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
			  size_t used);

/* Passes on how many records CUPTI has dropped since it was last asked. */
void activity_count_drops(CUcontext context, uint32_t stream);

/* Ends the NVTX ranges that are still open. */
void activity_finish(void);

void activity_saw_context(void);

/* After a flush, asks for the GPUs' descriptions if none has come. Returns whether it did. */
bool activity_ask_for_devices(void);
