#include "client/cuda/takeover.h"

#include "client/core/link.h"
#include "client/cuda/buffers.h"

#define MOST_RECORDS_IN_BUFFER (BUFFER_BYTES / sizeof(CUpti_ActivityAPI))

static _Atomic CUpti_SubscriberHandle watched;

/* Threads that launch together may lose a count to each other, which spares them a locked add. */
static _Atomic uint64_t launches;
static _Atomic uint64_t launches_at_last_buffer;
static _Atomic uint32_t last_launched, last_delivered; /* correlation ids */

/* These belong to the thread that flushes. */
static uint64_t launches_before_flush, launches_before_last_flush;
static uint32_t launched_before_flush;

void takeover_watch(CUpti_SubscriberHandle subscriber)
{
	watched = subscriber;
}

void takeover_count_launch(uint32_t correlation)
{
	atomic_store_explicit(&launches, atomic_load_explicit(&launches, memory_order_relaxed) + 1,
			      memory_order_relaxed);
	atomic_store_explicit(&last_launched, correlation, memory_order_relaxed);
}

void takeover_note_buffer(uint32_t correlation)
{
	uint32_t known = last_delivered;

	launches_at_last_buffer = launches;
	while (correlation && (!known || (int32_t)(correlation - known) > 0) &&
	       !atomic_compare_exchange_weak(&last_delivered, &known, correlation))
		continue;
}

void takeover_before_flush(void)
{
	launches_before_last_flush = launches_before_flush;
	launches_before_flush = launches;
	launched_before_flush = last_launched;
}

/* cuptiFinalize() and cuptiUnsubscribe() end the callbacks too, so no launch is seen after them. */
static bool is_unsubscribed(void)
{
	uint32_t is_enabled = true;

	return cupti.cuptiGetCallbackState &&
	       (cupti.cuptiGetCallbackState(&is_enabled, watched, CUPTI_CB_DOMAIN_DRIVER_API,
					    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) ||
		!is_enabled);
}

/* Each launch makes a record, which needs room in a buffer that is out, or else a new buffer. */
static bool lacks_records(bool forced)
{
	if (forced)
		return launched_before_flush &&
		       (int32_t)(launched_before_flush - last_delivered) > 0;
	return launches_before_last_flush >
	       launches_at_last_buffer + buffers_out() * MOST_RECORDS_IN_BUFFER;
}

bool takeover_after_flush(bool forced)
{
	if (!watched || (!is_unsubscribed() && !lacks_records(forced)))
		return false;
	link_note(NOTE_PROBLEM, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED,
		  "later GPU data is missing: another profiler in the program, such as "
		  "torch.profiler, has taken CUPTI over. Run without it.");
	watched = NULL;
	return true;
}
