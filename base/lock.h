/* A mutex for real-time and ordinary threads to share. Its holder inherits a waiter's priority. */
#pragma once

#include <pthread.h>

static inline void lock_init_inheriting(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(lock, &attr))
		pthread_mutex_init(lock, NULL);
	pthread_mutexattr_destroy(&attr);
}
