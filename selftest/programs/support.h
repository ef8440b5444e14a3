/* What the self-test's programs share. A program that cannot do its part says why, and exits. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/json.h"

/* Exits with status 1 unless @worked. @what is the call, whose errno is shown. */
void require(bool worked, const char *what);

size_t page_bytes(void);

/* Maps untouched small pages. With @truth, adds their "start" and "end", and "page_bytes". */
char *map_pages(size_t pages, struct json *truth);

/* These access one byte in each page. */
void known_write(char *start, size_t pages);
void known_read(const char *start, size_t pages);

void run_on(int cpu);

/* Returns the parent, to send signals to. It exits unless the self-test has started that. */
pid_t recorder_pid(void);

/* Waits, for a few seconds at most, until every thread of the parent sleeps or is stopped. */
void wait_for_idle_recorder(void);
