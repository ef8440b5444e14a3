/* An id table holds items by their number. Any thread may use it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct id_table {
	pthread_mutex_t lock;
	void *root;
	size_t len;
};

/*
 * @item is from malloc(), and starts with its uint64_t number. If the table has one of that number,
 * that one leaves it and is returned. Otherwise @item goes in, and the result is NULL; or, if there
 * is no room, @item itself.
 */
void *id_table_meet(struct id_table *t, void *item);

/* Removes and returns any item, or NULL. */
void *id_table_pop(struct id_table *t);

/* These two serve a table that holds bare numbers. */
void id_table_add(struct id_table *t, uint64_t id);
bool id_table_remove(struct id_table *t, uint64_t id);
