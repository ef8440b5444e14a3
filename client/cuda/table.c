#include "client/cuda/table.h"

#include <search.h>
#include <stdlib.h>

#define MAX_ITEMS 1000000

static int compare(const void *a, const void *b)
{
	uint64_t one = *(const uint64_t *)a, other = *(const uint64_t *)b;

	return (one > other) - (one < other);
}

static void *take(struct id_table *t, const void *key)
{
	void **node = tfind(key, &t->root, compare);
	void *item = node ? *node : NULL;

	if (item) {
		tdelete(item, &t->root, compare);
		t->len--;
	}
	return item;
}

void *id_table_meet(struct id_table *t, void *item)
{
	void *other;

	pthread_mutex_lock(&t->lock);
	other = take(t, item);
	if (!other && t->len < MAX_ITEMS && tsearch(item, &t->root, compare))
		t->len++;
	else if (!other)
		other = item;
	pthread_mutex_unlock(&t->lock);
	return other;
}

void *id_table_pop(struct id_table *t)
{
	void *item;

	pthread_mutex_lock(&t->lock);
	item = t->root ? take(t, *(void **)t->root) : NULL;
	pthread_mutex_unlock(&t->lock);
	return item;
}

void id_table_add(struct id_table *t, uint64_t id)
{
	uint64_t *item = malloc(sizeof(*item));

	id_table_remove(t, id);
	if (!item)
		return;
	*item = id;
	free(id_table_meet(t, item));
}

bool id_table_remove(struct id_table *t, uint64_t id)
{
	void *item;
	bool found;

	pthread_mutex_lock(&t->lock);
	item = take(t, &id);
	pthread_mutex_unlock(&t->lock);
	found = item;
	free(item);
	return found;
}
