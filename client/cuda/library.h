/* libcupti, found at run time, so that one build serves every CUDA from 11.8 on. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

#define CUPTI_FUNCTIONS(EACH)                                                                      \
	EACH(cuptiGetVersion)                                                                      \
	EACH(cuptiGetResultString)                                                                 \
	EACH(cuptiSubscribe)                                                                       \
	EACH(cuptiEnableCallback)                                                                  \
	EACH(cuptiSetThreadIdType)                                                                 \
	EACH(cuptiActivityRegisterTimestampCallback)                                               \
	EACH(cuptiActivityRegisterCallbacks)                                                       \
	EACH(cuptiActivityConfigureUnifiedMemoryCounter)                                           \
	EACH(cuptiActivityEnable)                                                                  \
	EACH(cuptiActivityFlushAll)                                                                \
	EACH(cuptiActivityGetNextRecord)                                                           \
	EACH(cuptiActivityGetNumDroppedRecords)

struct cupti_library {
	void *handle;
#define MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
	CUPTI_FUNCTIONS(MEMBER)
#undef MEMBER
};

extern struct cupti_library cupti;

/* Prefers one that the program has loaded. After false, the recorder has been told why. */
bool cupti_load(void);

/* Tells the recorder that @lost, such as "no GPU data", follows from @code, and the remedy. */
void cupti_complain(const char *lost, CUptiResult code);

/* Whether asking again later cannot change the answer. */
bool cupti_refusal_is_final(CUptiResult code);
