/* This file records the driver calls that manage memory, in the thread that makes them. */
#pragma once

#include "client/cuda/library.h"

CUptiResult calls_enable(CUpti_SubscriberHandle subscriber);
void calls_take(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Returns true, once, if the call with this correlation id was recorded here. */
bool calls_saw(uint32_t correlation);
