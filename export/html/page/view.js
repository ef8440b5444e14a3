/* All that the reader has chosen. It lives in the URL, so reload, Back and a sent link work. */

/* Browsers limit how often a URL may change, so a long gesture writes it only after pauses. */
const QUICK_STEPS = 40;
const URL_PAUSE_MS = 350;

/* What Reset clears. Times are ns along the axis, and an empty text chooses everything. */
const NO_SELECTION = {
	from: 0,
	to: data.span_ns,
	pid: "",
	program: "",
	object: "",
	marker: "",
	cause: "",
	bands: "",
	cpus: "",
};

const FIRST_VIEW = {
	...NO_SELECTION,
	event: Math.max(data.events.findIndex((event) => event.total.samples), 0),
	heat: "",
	layers: "",
	weight: "samples",
	colors: "",
	frame: 0,
	search: "",
	exact: 0,
	sort: "",
};

let view = FIRST_VIEW;

/* The last change was step @steps of @gesture. @timer is set while the URL lags behind the view. */
const journal = { gesture: null, steps: 0, timer: 0 };

/* A URL may have been edited, or made for another page. */
function soundView(wanted) {
	const least = Math.min(Math.max(data.column_ns / 4, 100), data.span_ns);
	const span = Math.ceil(clamp(wanted.to - wanted.from, least, data.span_ns));
	const from =
		Math.round(clamp((wanted.from + wanted.to - span) / 2, 0, data.span_ns - span));
	const event = data.events[wanted.event] ? wanted.event : FIRST_VIEW.event;

	return { ...wanted, from, to: Math.min(from + span, data.span_ns), event };
}

function viewInUrl() {
	const given = new URLSearchParams(location.hash.slice(1));

	return soundView(Object.fromEntries(Object.entries(FIRST_VIEW).map(([key, first]) => {
		const text = given.get(key);

		if (typeof first === "string")
			return [key, text ?? first];
		return [key, /^\d{1,20}$/.test(text) ? Number(text) : first];
	})));
}

function urlOf(shown) {
	const changed = Object.entries(shown).filter(([key, value]) => value !== FIRST_VIEW[key]);

	return `#${new URLSearchParams(changed)}`;
}

function updateUrl() {
	if (journal.timer)
		history.replaceState(history.state, "", urlOf(view));
	clearTimeout(journal.timer);
	journal.timer = 0;
}

/* Changes in a row with the same @gesture, such as typing, are one step for Back. */
function setView(change, gesture = null) {
	const next = soundView({ ...view, ...change });

	if (urlOf(next) === urlOf(view))
		return;
	journal.steps = gesture && gesture === journal.gesture ? journal.steps + 1 : 0;
	if (!journal.steps) {
		updateUrl();
		history.pushState({ hasEarlier: true }, "", urlOf(next));
	} else if (journal.steps < QUICK_STEPS) {
		history.replaceState(history.state, "", urlOf(next));
	} else {
		journal.timer ||= setTimeout(updateUrl, URL_PAUSE_MS);
	}
	journal.gesture = gesture;
	showView(next);
}

function goBack() {
	updateUrl();
	if (history.state?.hasEarlier)
		history.back();
}

function resetSelection() {
	setView(NO_SELECTION);
}

function followUrl() {
	clearTimeout(journal.timer);
	Object.assign(journal, { gesture: null, timer: 0 });
	showView(viewInUrl());
}

/* Returns a button that selects @value for the view's @key, or takes that back. */
function selector(key, value, where, ...children) {
	const made =
		button("", () => setView({ [key]: view[key] === value ? "" : value }), ...children);

	made.ariaPressed = String(view[key] === value);
	made.dataset.key = `${where} ${key} ${value}`;
	return made;
}
