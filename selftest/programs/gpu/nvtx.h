/*
 * NVTX ranges without NVTX's headers. A program that uses NVTX 3 loads the tool that
 * NVTX_INJECTION64_PATH names, and lets it fill in tables of functions. This does the same.
 */
#pragma once

/* These do nothing unless a tool has taken them. Call them from one thread. */
void nvtx_push(const char *name);
void nvtx_pop(void);
