/* This file sees each launch of a kernel or a graph, in the thread that makes it. */
#pragma once

#include "client/cuda/library.h"

void launches_enable(CUpti_SubscriberHandle subscriber);

/* Returns false if the call is no launch. Under --stacks, it sends the launch's stack. */
bool launches_take(CUpti_CallbackDomain domain, CUpti_CallbackId id,
		   const CUpti_CallbackData *call);
