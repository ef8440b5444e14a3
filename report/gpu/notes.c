#include "report/gpu/notes.h"

#include "base/units.h"
#include "read/ledger/ledger.h"

/* Many processes often report one problem. This takes @text. */
static void add_once(struct names *notes, char *text)
{
	array_for_each (note, notes) {
		if (!strcmp(*note, text)) {
			free(text);
			return;
		}
	}
	*array_push(notes) = text;
}

/* A problem without a code is only a caution, unless the records that it concerns are absent. */
static bool leaves_out(const struct client_account *client, const struct client_problem *problem,
		       bool wants_um)
{
	bool has_work = client->types & (1U << CLIENT_KERNEL | 1U << CLIENT_CUDA_CALL);

	if (wants_um)
		return problem->code || !(client->types >> CLIENT_UM & 1);
	return !has_work || problem->code == CUDA_PROBLEM_OTHER_PROFILER;
}

bool cuda_note_missing(struct names *notes, const struct recording *r, bool wants_um)
{
	struct client_total total = recording_client_total(r, SOURCE_CUDA);
	char *loss = client_total_describe_loss(&total);
	bool is_whole = !*loss && recording_is_complete(r);

	if (!total.clients)
		add_once(notes,
			 xasprintf("%s has nothing from CUDA. Record with --cuda; `umrec doctor` "
				   "says whether that can work.",
				   r->name));
	/* The last event is the side-band's. */
	if (r->meta.has_cuda && r->meta.events.len == 1)
		add_once(notes, xasprintf("%s was recorded without perf events, so it has nothing "
					  "of the CPU but its CUDA calls and ranges.",
					  r->name));
	array_for_each (client, &r->clients) {
		if (client->source != SOURCE_CUDA)
			continue;
		array_for_each (problem, &client->problems) {
			add_once(notes, xasprintf("%s: %s", r->name, problem->text));
			is_whole &= !leaves_out(client, problem, wants_um);
		}
	}
	if (*loss)
		add_once(notes, xasprintf("%s lost CUDA records (%s), so the figures are lower "
					  "bounds, and %s. When: umrec stats",
					  r->name, loss,
					  wants_um ? "modelled sizes may be wrong"
						   : "some gaps may be false"));
	if (!recording_is_complete(r))
		add_once(notes, xasprintf("%s is %s, so the figures are lower bounds.", r->name,
					  r->status.finished ? "damaged" : "unfinished"));
	free(loss);
	return is_whole;
}

bool cpu_note_missing(struct names *notes, const struct recording *r)
{
	struct ledger l;
	bool lacks;

	ledger_make(&l, r);
	lacks = ledger_note_shortfalls(&l, notes) || l.lost_samples;
	if (l.lost_samples)
		add_once(notes,
			 xasprintf("%s lost %s sample%s of the CPU. When: umrec stats", r->name,
				   format_count(l.lost_samples).text, plural(l.lost_samples)));
	ledger_free(&l);
	return lacks;
}
