#include "export/html/flame.h"

#define MAX_NODES 250000
#define MAX_KNOWN_STACKS 250000
#define SHOWN_NODES 40000
#define SHOWN_BYTES 700000

struct weight {
	uint64_t samples; /* or the sum of their periods, if those vary */
	uint64_t cost;	  /* latency: in ns for faults, else in cycles */
};

/* A parent comes before its children. A root is its own parent. */
struct node {
	uint32_t parent;
	bool kernel, kept;
	const char *name, *dso; /* interned, or NULL */
	struct weight own, cut;
	struct weight total; /* these two only after weigh() */
	double share;	     /* of its event, by whichever weight gives it more */
};

struct flame {
	ARRAY(struct node) nodes;
	size_t roots;
	struct map children; /* by parent and name */
	struct map stacks;   /* by a hash of the code addresses, to the leaf */
	bool cut_early;	     /* so a branch that came back lacks its first samples */
};

struct flame *flame_new(size_t events)
{
	struct flame *f = xcalloc(1, sizeof(*f));

	for (f->roots = 0; f->roots < events; f->roots++)
		array_push(&f->nodes)->parent = f->roots;
	return f;
}

void flame_free(struct flame *f)
{
	array_free(&f->nodes);
	map_free(&f->children);
	map_free(&f->stacks);
	free(f);
}

/* Code without a name is told apart by its file. */
static uint64_t key_of(const struct node *n)
{
	return page_mix(page_mix(1, n->parent), (uintptr_t)(n->name ? n->name : n->dso));
}

static uint32_t child_of(struct flame *f, const struct node *wanted)
{
	uint64_t key = key_of(wanted), known = map_get(&f->children, key);

	if (known)
		return known;
	map_put(&f->children, key, f->nodes.len);
	*array_push(&f->nodes) = *wanted;
	return f->nodes.len - 1;
}

static void add_weight(struct weight *to, struct weight more)
{
	to->samples += more.samples;
	to->cost += more.cost;
}

static void weigh(struct flame *f)
{
	struct node *nodes = f->nodes.items;
	uint32_t *roots = xcalloc(f->nodes.len + 1, sizeof(*roots));

	array_for_each (n, &f->nodes) {
		n->total = n->own;
		add_weight(&n->total, n->cut);
	}
	for (size_t i = f->nodes.len; i-- > f->roots;)
		add_weight(&nodes[nodes[i].parent].total, nodes[i].total);
	for (size_t i = 0; i < f->nodes.len; i++) {
		struct weight part = nodes[i].total, whole;

		roots[i] = i < f->roots ? i : roots[nodes[i].parent];
		whole = nodes[roots[i]].total;
		nodes[i].share = MAX(percent(part.samples, whole.samples),
				     percent(MIN(part.cost, INT64_MAX), whole.cost));
		/* Sums of a damaged file's weights may wrap. */
		nodes[i].share = MIN(nodes[i].share, nodes[nodes[i].parent].share);
		nodes[i].kept = i < f->roots;
	}
	free(roots);
}

/* Removes the nodes that are not marked as kept. The parent of a kept one is kept. */
static void cut(struct flame *f)
{
	uint32_t *moved = xcalloc(f->nodes.len + 1, sizeof(*moved));
	struct node *nodes = f->nodes.items;
	size_t len = 0;

	for (size_t i = f->roots; i < f->nodes.len; i++) {
		if (!nodes[i].kept)
			add_weight(&nodes[nodes[i].parent].cut, nodes[i].total);
	}
	map_free(&f->children);
	map_free(&f->stacks);
	for (size_t i = 0; i < f->nodes.len; i++) {
		if (!nodes[i].kept)
			continue;
		moved[i] = len;
		nodes[len] = nodes[i];
		nodes[len].parent = moved[nodes[len].parent];
		if (len >= f->roots)
			map_put(&f->children, key_of(&nodes[len]), len);
		len++;
	}
	f->nodes.len = len;
	free(moved);
}

/* It may run hundreds of times, so it finds its threshold from powers of two and does not sort. */
static void make_room(struct flame *f)
{
	size_t counts[64] = { 0 }, kept = 0;
	int last = 0;

	weigh(f);
	array_for_each (n, &f->nodes)
		counts[n->share > 0x1p-50 ? 63 - __builtin_clzll(MIN(n->share, 100) * 0x1p50)
					  : 0]++;
	for (last = 63; last > 0 && kept + counts[last] <= MAX_NODES / 2; last--)
		kept += counts[last];
	array_for_each (n, &f->nodes)
		n->kept |= n->share * 0x1p50 >= (double)(2ULL << last);
	cut(f);
	f->cut_early = true;
}

static uint32_t add_stack(struct flame *f, struct resolver *r, unsigned int event)
{
	uint32_t at = child_of(f, &(struct node){ .parent = event, .name = r->who.comm });

	for (size_t i = r->stack.len; i--;) {
		const struct location *l = &r->stack.items[i];
		const struct place *place = resolver_place(r, l, DETAIL_SOURCE);

		for (size_t depth = place->depth; depth--;)
			at = child_of(f, &(struct node){ .parent = at,
							 .kernel = l->kernel,
							 .name = place->frames[depth].function,
							 .dso = l->dso });
	}
	return at;
}

void flame_add(struct flame *f, struct resolver *r, unsigned int event, const struct item *sample,
	       uint64_t weight)
{
	uint64_t id = page_mix(event, (uintptr_t)r->who.comm), leaf;

	resolver_unwind(r, sample);
	array_for_each (l, &r->stack)
		id = page_mix(id + (uintptr_t)l->code, l->offset);
	leaf = map_get(&f->stacks, id);
	if (!leaf) {
		if (f->nodes.len >= MAX_NODES)
			make_room(f);
		if (f->stacks.len >= MAX_KNOWN_STACKS)
			map_free(&f->stacks);
		leaf = add_stack(f, r, event);
		map_put(&f->stacks, id, leaf);
	}
	add_weight(&f->nodes.items[leaf].own,
		   (struct weight){ weight, sample->completion.known ? sample->completion.latency_ns
								     : sample->sample.weight });
}

static void pack_node(struct page *p, const struct node *n, size_t step, struct buffer *out)
{
	page_pack(out, step);
	page_pack(out, page_name(p, n->name));
	page_pack(out, page_name(p, n->dso) * 2 + n->kernel);
	page_pack(out, n->total.samples);
	page_pack(out, n->total.cost);
	page_pack(out, n->cut.samples);
	page_pack(out, n->cut.cost);
}

static int compare_shares(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

	return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a, b);
}

static void keep_what_fits(struct flame *f, struct page *p)
{
	size_t names_before = p->name_bytes;
	ARRAY(struct node *) ranked = { 0 };
	struct buffer trial = { 0 };

	array_for_each (n, &f->nodes)
		*array_push(&ranked) = n;
	array_sort(&ranked, compare_shares);
	for (size_t i = 0; i < MIN(ranked.len, SHOWN_NODES) &&
			   trial.len / 3 * 4 + p->name_bytes - names_before < SHOWN_BYTES;
	     i++) {
		struct node largest = *ranked.items[i];

		largest.cut = largest.total;
		pack_node(p, &largest, SHOWN_NODES, &trial);
		ranked.items[i]->kept = true;
	}
	buffer_free(&trial);
	array_free(&ranked);
}

void flame_put(struct flame *f, struct page *p)
{
	struct buffer packed = { 0 };

	weigh(f);
	keep_what_fits(f, p);
	cut(f);
	for (size_t i = 0; i < f->nodes.len; i++)
		pack_node(p, &f->nodes.items[i], i - f->nodes.items[i].parent, &packed);
	json_begin_object(&p->json, "flame");
	json_count(&p->json, "count", f->nodes.len);
	json_bool(&p->json, "cut_early", f->cut_early);
	page_put_bytes(p, "nodes", &packed);
	json_end_object(&p->json);
	buffer_free(&packed);
}
