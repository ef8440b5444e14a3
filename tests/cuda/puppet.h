/* The files of the puppet share these. Each verb takes its arguments from the rest of its line. */
#pragma once

#include "tests/cuda/double.h"

extern uint64_t epoch;

char *word(void);
uint64_t number(void);
const char *name(void);

/* These verbs, in streams.c, are what a program does without managed memory. */
void call(void), train_step(void), graph(void), kernel(void), copy(void), fill(void);
void synchronise(void), memory(void), range(void), launch_many(void);
