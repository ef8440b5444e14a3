/* The driver's calls that allocate, free, prefetch and advise, caught in the calling thread. */
#pragma once

#include "client/cuda/library.h"

CUptiResult calls_enable(CUpti_SubscriberHandle subscriber);
void calls_take(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Whether the call with this correlation id was recorded here. It says so only once. */
bool calls_saw(uint32_t correlation);
