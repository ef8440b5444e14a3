/* These are the buffers that CUPTI writes its records to. Any thread may use them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * CUPTI takes a buffer for each thread, and holds it back while one of its records is unfinished.
 * So this size, about 400 launches, bounds what each thread loses if the process is killed.
 */
#define BUFFER_BYTES (128 << 10)

/* Returns NULL if there is no memory. */
uint8_t *buffers_lend(void);

/* Ignores a buffer that it did not lend: a program that used CUPTI before may have had some out. */
void buffers_take_back(uint8_t *buffer);

/* Returns how many buffers CUPTI has. */
size_t buffers_out(void);
