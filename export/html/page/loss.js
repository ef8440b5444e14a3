/* What the shown event lost. A gap has the samples of all events, and a fault makes two. */

/* Returns @cells with only a share of each lost sample, which @shareOf gives for a row. */
function lostCells(cells, shareOf) {
	const each = (series, take) => cells.each(
		series, (row, column, amount) => take(row, column, amount * shareOf(row), 0));
	const total = (series) => {
		let lost = 0;

		each(series, (row, column, amount) => (lost += amount));
		return lost;
	};

	return { ns: cells.ns, each, total };
}

function lossOf(event) {
	const isKnown = event.lost !== null, shares = new Map();
	const share = isKnown ? Math.min(event.lost / (facts.lost_samples || 1), 1) : 1;
	const shareOf = (row) => shares.get(row) ?? share;
	const noun = isKnown && event.every_fault ? "fault" : "sample";

	for (const packed = new Packed(isKnown ? event.lost_by_cpu : ""); packed.more;) {
		const [row, own, all] = packed.take(3);

		shares.set(row, Math.min(own / all, 1));
	}
	return {
		noun,
		shareOf,
		title: isKnown ? `lost ${noun}s` : "lost, all events",
		lost: isKnown ? event.lost : facts.lost_samples,
		kept: isKnown ? event.kept : facts.samples,
		all: lostCells(allRates, () => share),
		byCpu: lostCells(cpuRates, shareOf),
	};
}

function loss() {
	return currentEvent().loss ??= lossOf(currentEvent());
}

/* The largest gaps, with times along the axis. */
function unpackGaps() {
	const unpacked = [];

	for (const packed = new Packed(facts.largest_gaps); packed.more;) {
		const [row, start, ns, samples] = packed.take(4), from = start - data.start_ns;

		unpacked.push({ row, from, to: from + ns, ns, samples });
	}
	return unpacked;
}

const gaps = unpackGaps();

function selectedGaps() {
	return gaps.filter((gap) => !selection.hasTime ||
			(gap.from < selection.to && gap.to >= selection.from));
}

/* A row may lack samples if its process met a gap, but not in a time that has none. */
function selectionMayLack() {
	return !facts.complete || facts.unlisted_gaps > 0 || selectedGaps().length > 0;
}
