/*
 * What CUDA's driver and NVTX load. It starts CUPTI, and flushes it until the process exits. It
 * never disables or finalises CUPTI: that loses records, and races with the program's threads.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/core/link.h"
#include "client/core/unwind.h"
#include "client/cuda/activity.h"
#include "client/cuda/calls.h"
#include "client/cuda/counters.h"
#include "client/cuda/launches.h"
#include "client/cuda/takeover.h"

#define FLUSH_INTERVAL_US 500000

/* Headers before CUDA 12.3 lack these. */
#define DOMAIN_STATE 6
#define STATE_FATAL_ERROR 1

const enum client_source link_source = SOURCE_CUDA;

/* The process in which CUPTI runs, or 0. A flush in a forked child would wait for ever. */
static _Atomic pid_t owner;

static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool ended;

/* A launch cannot afford getpid(), so a forked child learns in this way that it is no owner. */
static void end_in_child(void)
{
	ended = true;
}

static void on_event(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
		     const void *data)
{
	const CUpti_CallbackData *call = data;

	(void)unused;
	if (ended || !link_is_up() || launches_take(domain, id, call) || owner != getpid())
		return;
	if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
		if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
			activity_saw_context();
		counters_try(id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED ? CHANCE_CONTEXT
								       : CHANCE_INITIALISED);
	} else if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
		if (id == CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged)
			counters_try(call->callbackSite == CUPTI_API_EXIT ? CHANCE_ALLOCATED
									  : CHANCE_ALLOCATING);
		calls_take(id, call);
	} else if ((int)domain == DOMAIN_STATE) {
		ended = true;
		cupti_complain("CUPTI stopped, so later GPU data is missing",
			       *(const CUptiResult *)data);
	}
}

/* Once another profiler has CUPTI, a flush would disturb that one. Hold flush_lock. */
static CUptiResult flush(bool forced)
{
	static bool is_taken_over;
	uint32_t flags = forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0;
	CUptiResult result;

	if (is_taken_over)
		return CUPTI_SUCCESS;
	takeover_before_flush();
	result = cupti.cuptiActivityFlushAll(flags);
	if (!link_is_up())
		return result;
	is_taken_over = takeover_after_flush(forced && !result);
	if (is_taken_over)
		return CUPTI_SUCCESS;
	if (!result && activity_ask_for_devices())
		result = cupti.cuptiActivityFlushAll(flags);
	activity_count_drops(NULL, 0);
	return result;
}

/* CUPTI's own periodic flush hands over only full buffers. */
static void *keep_flushing(void *unused)
{
	pthread_setname_np(pthread_self(), "umrec-cupti");
	while (!ended) {
		usleep(FLUSH_INTERVAL_US);
		pthread_mutex_lock(&flush_lock);
		if (!ended)
			flush(false);
		pthread_mutex_unlock(&flush_lock);
	}
	return unused;
}

static void start_flushing(void)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, keep_flushing, NULL))
		link_note(NOTE_PROBLEM, 0,
			  "a thread could not start, so GPU records wait until exit. Raise `ulimit "
			  "-u`.");
	else
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void finish(void)
{
	CUptiResult result;

	if (owner != getpid() || atomic_exchange(&ended, true) || !link_is_up())
		return;
	pthread_mutex_lock(&flush_lock);
	result = flush(true);
	pthread_mutex_unlock(&flush_lock);
	activity_finish();
	counters_finish();
	if (result)
		cupti_complain("the last GPU records are missing", result);
	else
		link_note(NOTE_BUFFERING, 0, NULL);
}

/* A refusal usually holds for every kind, and is told in one line. Returns false after one. */
static bool enable_kinds(void)
{
	static const struct {
		CUpti_ActivityKind kind;
		const char *name;
	} kinds[] = {
		{ CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels" },
		{ CUPTI_ACTIVITY_KIND_MEMCPY, "copies" },
		{ CUPTI_ACTIVITY_KIND_MEMCPY2, "copies between GPUs" },
		{ CUPTI_ACTIVITY_KIND_MEMORY2, "allocations" },
		{ CUPTI_ACTIVITY_KIND_MEMSET, "memsets" },
		{ CUPTI_ACTIVITY_KIND_RUNTIME, "runtime calls" },
		{ CUPTI_ACTIVITY_KIND_DRIVER, "driver calls" },
		{ CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API, "launches by libraries" },
		{ CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "synchronisation" },
		{ CUPTI_ACTIVITY_KIND_DEVICE, "names of GPUs" },
		{ CUPTI_ACTIVITY_KIND_MARKER, "NVTX ranges" },
	};
	size_t count = sizeof(kinds) / sizeof(*kinds), refused = 0;
	CUptiResult refusal = CUPTI_SUCCESS;
	char lost[256], *end = lost;

	for (size_t i = 0; i < count; i++) {
		CUptiResult result = cupti.cuptiActivityEnable(kinds[i].kind);

		if (result) {
			end = stpcpy(stpcpy(end, refused++ ? ", no " : "no "), kinds[i].name);
			refusal = result;
		}
	}
	if (refused == count)
		counters_forgo();
	if (refused)
		cupti_complain(refused == count ? "no GPU data" : lost, refusal);
	return !refused;
}

static void enable(CUpti_SubscriberHandle subscriber)
{
	CUptiResult result = calls_enable(subscriber);

	if (result)
		cupti_complain("no sites for managed memory", result);
	launches_enable(subscriber);
	if (enable_kinds() && !result)
		takeover_watch(subscriber);
	cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
				  CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
	cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
				  CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
	cupti.cuptiEnableCallback(1, subscriber, (CUpti_CallbackDomain)DOMAIN_STATE,
				  STATE_FATAL_ERROR);
}

/* After a refused subscription nothing more is touched: that would break the other profiler. */
static void start(void)
{
	CUpti_SubscriberHandle subscriber;
	CUptiResult result;

	if (!link_is_up() || !cupti_load())
		return;
	unwind_prepare();
	result = cupti.cuptiSubscribe(&subscriber, on_event, NULL);
	if (!result)
		result = cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
	if (!result)
		result = cupti.cuptiActivityRegisterTimestampCallback(activity_clock);
	if (!result)
		result = cupti.cuptiActivityRegisterCallbacks(activity_lend_buffer,
							      activity_take_buffer);
	if (result) {
		cupti_complain("no GPU data", result);
		return;
	}
	link_note(NOTE_BUFFERING, 1, NULL);
	activity_count_drops(NULL, 0);
	owner = getpid();
	enable(subscriber);
	atexit(finish);
	pthread_atfork(NULL, NULL, end_in_child);
	start_flushing();
}

/*
 * When NVTX comes first, CUPTI may initialise the driver, which calls us with its own lock held.
 * So only NVTX @waits for a start that is under way, and never for one in its own thread.
 */
static bool is_running(bool waits)
{
	static _Atomic pid_t starter;
	static atomic_bool started;
	static THREAD_LOCAL bool starts;

	if (atomic_compare_exchange_strong(&starter, &(pid_t){ 0 }, getpid())) {
		starts = true;
		start();
		started = true;
	}
	while (waits && !starts && !started && starter == getpid())
		usleep(1000);
	if (owner && owner != getpid() && link_is_up())
		link_note(
			NOTE_PROBLEM, 0,
			"no GPU data from a process that was forked after its parent had used CUDA "
			"or NVTX. Start it with exec, or fork earlier.");
	return owner == getpid();
}

/* The driver's entry. Failure would be the program's, so there is none. */
EXPORTED int InitializeInjection(void);

int InitializeInjection(void)
{
	is_running(false);
	return 1;
}

/* For umrec doctor: the file of the libcupti that a program would get, or NULL. */
EXPORTED const char *umrec_find_cupti(uint32_t *version, bool *is_usable);

const char *umrec_find_cupti(uint32_t *version, bool *is_usable)
{
	const char *path = cupti_find(version);

	*is_usable = *version >= CUPTI_OLDEST_VERSION;
	return path;
}

/* NVTX's entries, which may come before the driver's. They go on to the libcupti that is in use. */
static int forward(const char *name, void *argument)
{
	int (*entry)(void *) = is_running(true) ? (int (*)(void *))dlsym(cupti.handle, name) : NULL;

	return entry ? entry(argument) : 0;
}

#define FORWARDED(name)                                                                            \
	EXPORTED int name(void *argument);                                                         \
	int name(void *argument)                                                                   \
	{                                                                                          \
		return forward(#name, argument);                                                   \
	}

FORWARDED(InitializeInjectionNvtx)
FORWARDED(InitializeInjectionNvtx2)
FORWARDED(InitializeInjectionNvtxExtension)
