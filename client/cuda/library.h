/* umrec finds libcupti at run time, so that one build serves every CUDA from 11.8 on. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

#define CUPTI_OLDEST_VERSION 18 /* CUDA 11.8 */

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

/* umrec does without these if the library lacks them. */
#define CUPTI_OPTIONAL_FUNCTIONS(EACH)                                                             \
	EACH(cuptiGetCallbackName) EACH(cuptiGetCallbackState) EACH(cuptiActivityEnableAndDump)

struct cupti_library {
	void *handle;
#define MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
	CUPTI_FUNCTIONS(MEMBER)
	CUPTI_OPTIONAL_FUNCTIONS(MEMBER)
#undef MEMBER
};

extern struct cupti_library cupti;

/*
 * Fills in `cupti`, preferring a library that the program has loaded, and returns the library's
 * path or NULL. Sets @version to 0 if the library lacks a function.
 */
const char *cupti_find(uint32_t *version);

/* Finds libcupti for a recording. If it returns false, it has told the recorder why. */
bool cupti_load(void);

/* Tells the recorder that @lost, such as "no GPU data", follows from @code, and the remedy. */
void cupti_complain(const char *lost, CUptiResult code);

/* Returns the cause and remedy of a refusal that asking again cannot change, or else NULL. */
const char *cupti_known_refusal(CUptiResult code);
