/*
 * The marks that umrec adds to the end of a call chain that it has unwound. They lie among the
 * kernel's PERF_CONTEXT_* marks, so no reader takes one for an address. A chain without one is
 * whole.
 */
#pragma once

/* The callers of the last frame could not be found. */
#define CHAIN_CUT (-4000ULL)

/* The user's part of the stack was not taken, or was given up to keep the sample. */
#define CHAIN_MISSING (-4001ULL)
