#include "record/clients/accounts.h"

#include "base/units.h"

#define MAX_PROBLEM_BYTES 400

/* A program may know when work that it has queued will end. */
#define FUTURE_NS (60 * NS_PER_S)

void accounts_open(struct accounts *all)
{
	all->encoder = client_encoder_new(all->index);
	accounts_tick(all);
}

void accounts_close(struct accounts *all)
{
	client_encoder_free(all->encoder);
	array_free(&all->accounts);
	names_free(&all->totals.problems);
}

static uint64_t new_id(struct accounts *all)
{
	return (uint64_t)++all->opened << 8 | all->index;
}

struct account *accounts_add(struct accounts *all, enum client_source source, uint32_t pid)
{
	struct account *a = xcalloc(1, sizeof(*a));

	a->stored = (struct client_account){
		.id = new_id(all), .source = source, .pid = pid, .started = all->now
	};
	a->changed = true;
	*array_push(&all->accounts) = a;
	return a;
}

static void flush(struct accounts *all)
{
	struct chunk_draft draft;

	if (client_encoder_is_empty(all->encoder))
		return;
	client_encoder_draft(all->encoder, &draft);
	while (sink_put(all->sink, &draft))
		sink_wait(all->sink);
	client_encoder_restart(all->encoder);
}

static void add_gap(struct accounts *all, struct account *a, uint64_t lost, uint64_t first,
		    uint64_t last)
{
	struct gap_list *gaps = &a->stored.gaps;
	struct gap *latest = gaps->len ? &gaps->items[gaps->len - 1] : NULL;
	uint64_t floor = latest ? latest->end : all->earliest;

	accounts_tick(all);
	first = first >= floor && first <= all->now ? first : floor;
	last = last >= first && last <= all->now ? last : all->now;
	if (!latest || (first > latest->end + NS_PER_MS && gaps->len < MAX_CLIENT_GAPS)) {
		latest = array_push(gaps);
		latest->start = first;
	}
	latest->end = last;
	add_capped(&latest->lost, lost);
	a->changed = true;
}

void accounts_note_gap(struct accounts *all, struct account *a, uint64_t lost, uint64_t first,
		       uint64_t last)
{
	add_capped(&a->stored.dropped, lost);
	add_gap(all, a, lost, first, last);
}

void account_note_problem(struct account *a, uint64_t code, const char *text)
{
	array_for_each (known, &a->stored.problems) {
		if (known->code == code && !strncmp(known->text, text, MAX_PROBLEM_BYTES))
			return;
	}
	if (a->stored.problems.len < MAX_CLIENT_PROBLEMS)
		*array_push(&a->stored.problems) =
			(struct client_problem){ code, xstrndup(text, MAX_PROBLEM_BYTES) };
	a->changed = true;
}

void account_note_invalid(struct account *a)
{
	a->stored.invalid++;
	a->changed = true;
}

static void take_note(struct accounts *all, struct account *a, const struct client_record *r)
{
	switch (r->note.kind) {
	case NOTE_PROBLEM:
		account_note_problem(a, r->note.number, client_string(r, 0));
		break;
	case NOTE_DROPPED:
		add_capped(&a->stored.source_dropped, r->note.number);
		add_gap(all, a, r->note.number, r->time - r->note.duration, r->time);
		break;
	case NOTE_BAD_TIMES:
		add_capped(&a->stored.bad_times, r->note.number);
		break;
	case NOTE_BUFFERING:
		/* Notes from different threads need not arrive in order. */
		a->flushed |= !r->note.number;
		a->stored.buffering = !a->flushed;
		break;
	case NOTE_VERSION:
		a->stored.version = r->note.number;
		break;
	default:
		a->stored.invalid++;
	}
}

static bool has_sound_times(const struct accounts *all, const struct client_record *r)
{
	uint64_t latest = all->now + FUTURE_NS;

	return r->time >= all->earliest && r->time <= latest &&
	       client_duration(r) <= latest - r->time;
}

void accounts_take(struct accounts *all, struct account *a, const struct client_record *r)
{
	a->changed = true;
	if (r->type == CLIENT_NOTE) {
		take_note(all, a, r);
		return;
	}
	if (!has_sound_times(all, r)) {
		add_capped(&a->stored.bad_times, 1);
		return;
	}
	a->stored.records++;
	a->stored.types |= 1U << r->type;
	if (client_encoder_add(all->encoder, r)) {
		for (size_t i = 0; i < r->frame_count; i++)
			hit_set_add(&all->hits, r->pid, r->frames[i] - 1);
	}
	if (r->type == CLIENT_UM && r->um.kind == UM_CPU_FAULT)
		hit_set_add(&all->hits, r->pid, r->um.value);
	if (client_encoder_is_full(all->encoder))
		flush(all);
}

static void add_problem(struct client_totals *totals, const char *text)
{
	array_for_each (known, &totals->problems) {
		if (!strcmp(*known, text))
			return;
	}
	if (totals->problems.len < MAX_CLIENT_PROBLEMS)
		*array_push(&totals->problems) = xstrdup(text);
}

void client_totals_add(struct client_totals *sum, const struct client_totals *part)
{
	for (int source = 0; source < SOURCE_COUNT; source++)
		client_total_merge(&sum->sources[source], &part->sources[source]);
	for (int source = 0; source < SOURCE_COUNT; source++)
		sum->programs[source] += part->programs[source];
	sum->ring_bytes += part->ring_bytes;
	sum->types |= part->types;
	array_for_each (text, &part->problems)
		add_problem(sum, *text);
}

static void put_ledger(struct accounts *all, struct client_ledger *ledger)
{
	struct chunk_header header = { .kind = CHUNK_CLIENT_LEDGER,
				       .flags = chunk_flags(CHUNK_CLIENT_LEDGER),
				       .stream = all->index,
				       .sequence = all->ledger_sequence++ };

	while (sink_put_object(all->sink, &header, client_ledger_schema, ledger))
		sink_wait(all->sink);
	ledger->accounts.len = 0;
}

static void add_to_totals(struct accounts *all, struct account *a)
{
	client_total_add(&all->totals.sources[a->stored.source], &a->stored);
	all->totals.types |= a->stored.types;
	array_for_each (problem, &a->stored.problems)
		add_problem(&all->totals, problem->text);
	schema_free(client_account_schema, &a->stored);
}

void accounts_checkpoint(struct accounts *all)
{
	struct client_ledger ledger = { 0 }; /* it only borrows the accounts' lists */
	size_t kept = 0;

	flush(all);
	array_for_each (a, &all->accounts) {
		if ((*a)->changed)
			*array_push(&ledger.accounts) = (*a)->stored;
		(*a)->changed = false;
		if (ledger.accounts.len == MAX_CLIENTS_PER_CHUNK)
			put_ledger(all, &ledger);
	}
	if (ledger.accounts.len)
		put_ledger(all, &ledger);
	array_free(&ledger.accounts);
	array_for_each (a, &all->accounts) {
		if ((*a)->closed) {
			add_to_totals(all, *a);
			free(*a);
		} else {
			all->accounts.items[kept++] = *a;
		}
	}
	all->accounts.len = kept;
}

void accounts_redirect(struct accounts *all, struct output *output)
{
	/* What a source still holds goes to the next output, so nothing is cut short here. */
	array_for_each (a, &all->accounts) {
		(*a)->was_buffering = (*a)->stored.buffering;
		(*a)->stored.buffering &= (*a)->closed;
		(*a)->changed = true;
	}
	accounts_checkpoint(all);
	sink_redirect(all->sink, output);
	array_for_each (a, &all->accounts) {
		struct client_account next = { .id = new_id(all),
					       .source = (*a)->stored.source,
					       .pid = (*a)->stored.pid,
					       .started = all->now,
					       .version = (*a)->stored.version,
					       .buffering = (*a)->was_buffering };

		add_to_totals(all, *a);
		(*a)->stored = next;
		(*a)->changed = true;
	}
}
