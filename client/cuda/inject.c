/*
 * What CUDA's driver and NVTX load. It starts CUPTI, and flushes it until the process exits. It
 * never disables or finalises CUPTI: that loses records, and races with the program's threads.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/core/link.h"
#include "client/core/unwind.h"
#include "client/cuda/activity.h"
#include "client/cuda/calls.h"
#include "client/cuda/counters.h"

#define FLUSH_INTERVAL_US 500000

/* Headers before CUDA 12.3 lack these. */
#define DOMAIN_STATE 6
#define STATE_FATAL_ERROR 1

const enum client_source link_source = SOURCE_CUDA;

/* The process in which CUPTI runs, or 0. A flush in a forked child would wait for ever. */
static _Atomic pid_t owner;

static pthread_mutex_t flush_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool ended;

static void on_event(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
		     const void *data)
{
	const CUpti_CallbackData *call = data;

	(void)unused;
	if (owner != getpid() || ended || !link_is_up())
		return;
	if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
		counters_try(false);
	} else if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
		/* The call itself may be what makes the first context. */
		if (id == CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged)
			counters_try(call->callbackSite == CUPTI_API_EXIT);
		calls_take(id, call);
	} else if ((int)domain == DOMAIN_STATE) {
		ended = true;
		cupti_complain("CUPTI stopped, so later GPU data is missing",
			       *(const CUptiResult *)data);
	}
}

/* CUPTI's own periodic flush hands over only full buffers. */
static void *keep_flushing(void *unused)
{
	pthread_setname_np(pthread_self(), "umrec-cupti");
	while (!ended) {
		usleep(FLUSH_INTERVAL_US);
		pthread_mutex_lock(&flush_lock);
		if (!ended && !cupti.cuptiActivityFlushAll(0) && link_is_up())
			activity_count_drops(NULL, 0);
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
	result = cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	pthread_mutex_unlock(&flush_lock);
	activity_count_drops(NULL, 0);
	activity_finish();
	counters_finish();
	if (result)
		cupti_complain("the last GPU records are missing", result);
	else
		link_note(NOTE_BUFFERING, 0, NULL);
}

static void check(const char *lost, CUptiResult result)
{
	if (result)
		cupti_complain(lost, result);
}

static void enable(CUpti_SubscriberHandle subscriber)
{
	check("no kernels", cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
	check("no copies", cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY));
	check("no copies between GPUs", cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2));
	check("no __managed__ variables", cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2));
	check("no NVTX ranges", cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MARKER));
	check("no sites for managed memory", calls_enable(subscriber));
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
	check("no GPU data", result);
	if (result)
		return;
	link_note(NOTE_BUFFERING, 1, NULL);
	activity_count_drops(NULL, 0);
	owner = getpid();
	enable(subscriber);
	atexit(finish);
	start_flushing();
}

static bool is_running(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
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
	is_running();
	return 1;
}

/* NVTX's entries, which may come before the driver's. They go on to the libcupti that is in use. */
static int forward(const char *name, void *argument)
{
	int (*entry)(void *) = is_running() ? (int (*)(void *))dlsym(cupti.handle, name) : NULL;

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
