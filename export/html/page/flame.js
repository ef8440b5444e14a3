/* The flame graph, with its root at the top. */

const FRAME_PIXELS = 19;
const FRAMES_BELOW = 48;
const FRAMES_ABOVE = 4;
const MARK_PIXELS = 4;

/*
 * A box has a node, a row, an x and a width. A grey box also has a title, and stands for the @parts
 * of that node, which are children, or else for the stacks that were cut there.
 */
function boxTitle(box) {
	return box.title ?? tree.functionOf(box.node).title;
}

function boxWeight(box, { branch, cut }) {
	if (!box.title)
		return branch[box.node];
	return box.parts ? sum(box.parts, (node) => branch[node]) : cut[box.node];
}

class Flame {
	constructor() {
		this.canvas = byId("flame-canvas");
		this.boxes = [];
		this.listen();
	}

	get root() {
		return tree.roots[view.event];
	}

	get weight() {
		const { latency_ns, cycles } = currentEvent().total;

		return view.weight === "cost" && (latency_ns || cycles) ? "cost" : "samples";
	}

	get causes() {
		return view.colors === "cause" ? listCauses() : [];
	}

	/* The zoom outlasts a selection that has nothing in its frame. A caller stands in. */
	nearestShown(node) {
		const { branch } = stackWeights(this.weight);

		if (!(node >= this.root && node < tree.ends[this.root]))
			return this.root;
		while (node !== this.root && !branch[node])
			node = tree.parents[node];
		return node;
	}

	show() {
		const event = currentEvent(), choice = byId("flame-weight");

		byId("flame").hidden = !event.total.samples;
		if (byId("flame").hidden)
			return;
		const focus = this.nearestShown(view.frame);

		this.cursor = focus === this.focus ? this.nearestShown(this.cursor) : focus;
		this.focus = focus;
		this.search = currentSearch(this.weight);
		choice.options[0].textContent = `by ${sampleNoun()}s`;
		choice.options[1].textContent =
			event.total.completed ? "by time in faults" : "by cycles";
		choice.hidden = !event.total.latency_ns && !event.total.cycles;
		choice.value = this.weight;
		byId("flame-colors").hidden = !listCauses().length;
		byId("flame-colors").value = this.causes.length ? "cause" : "";
		if (byId("search").value !== view.search)
			byId("search").value = view.search;
		byId("matches").textContent = byId("matches").title = this.result();
		byId("flame-note").textContent = this.caveat();
		setEnabled("flame-reset", view.frame || view.search);
		this.draw();
	}

	caveat() {
		const { branch, cut } = stackWeights("samples"), merged = sum(cut);
		const amount =
			`${plural(merged, sampleNoun())} (${percent(merged, branch[this.root])})`;
		const { search } = this;

		return [
			!currentEvent().has_stacks && "For callers, record with -g or --stacks.",
			merged &&
				`${amount} are in stacks too rare to keep whole, which end in ` +
				"grey as merged stacks. A frame that was rare at first may have " +
				"left some there.",
			search && "A mark under a box means that it hides matches.",
			search?.cutMayMatch && "A dotted one means that it may.",
			search?.least < search?.most &&
				"The result is a range, because merged stacks have lost their " +
				"frames. For each function's exact figure, add --children to the " +
				"command above.",
		].filter(Boolean).join(" ");
	}

	amount(weight, value) {
		return weight === "samples" ? count(value) : costText(value);
	}

	result() {
		if (!this.search)
			return "";
		const { least, most, found, isExact } = this.search, { weight } = this;
		const whole = stackWeights(weight).branch[this.root];
		const range = (format) =>
			(most > least ? `${format(least)} to ${format(most)}` : format(least));
		const noun = weight === "samples" ? ` ${sampleNoun()}s` : "";
		const what =
			isExact ? `exactly ${view.search}` : plural(found.length, "matching name");
		const amount = range((value) => this.amount(weight, value));
		const share = range((value) => percent(Math.min(value, whole), whole));

		return `${amount}${noun} (${share}) in stacks with ${what}`;
	}

	/* Searches for one function of the tree, and no other whose name has the same letters. */
	find(wanted) {
		setView({ search: wanted.title, exact: wanted.index + 1 });
		byId("search").focus({ preventScroll: true });
		byId("flame").scrollIntoView({ block: "start" });
	}

	/* The widest first. */
	childrenOf(node) {
		const { branch } = stackWeights(this.weight);

		return tree.children(node).filter((child) => branch[child])
			.sort((a, b) => branch[b] - branch[a]);
	}

	/* Children under @least, and the stacks that the exporter cut, each share a grey box. */
	below(node, least) {
		const { branch } = stackWeights(this.weight), children = this.childrenOf(node);
		const wide = children.filter((child) => branch[child] >= least);

		return [
			...wide.map((child) => ({ node: child })),
			{ node, title: "narrower frames", parts: children.slice(wide.length) },
			{ node, title: "merged stacks" },
		];
	}

	layOut() {
		const weights = stackWeights(this.weight), width = this.canvas.clientWidth;
		const scale = width / (weights.branch[this.focus] || 1), boxes = [];

		for (let n = this.focus; n >= 0 && boxes.length <= FRAMES_ABOVE;
			n = tree.parents[n])
			boxes.unshift({ node: n, x: 0, width, isAbove: n !== this.focus });
		/* However deep the zoom, the way back to the root stays. */
		boxes[0].node = this.root;
		boxes.forEach((box, row) => Object.assign(box, { row, parent: boxes[row - 1] }));
		const lastRow = boxes.length - 1 + FRAMES_BELOW;

		for (let i = boxes.length - 1; i < boxes.length; i++) {
			const parent = boxes[i], row = parent.row + 1;
			let { x } = parent;

			if (parent.title)
				continue;
			const below = this.below(parent.node, 1 / scale);

			parent.hasMore =
				row > lastRow && below.some((box) => boxWeight(box, weights));
			for (const box of row > lastRow ? [] : below) {
				const wide = boxWeight(box, weights) * scale;

				if (wide >= 0.7)
					boxes.push({ ...box, parent, row, x, width: wide });
				x += wide;
			}
		}
		/* A hair of deep recursion must not make the graph a screen taller. */
		const lastWide = boxes.findLast((box) => box.width >= 8)?.row ?? 0;

		return boxes.filter((box) => box.row <= lastWide + 2);
	}

	/* Gives each box the number of matches that are in it, and have no box of their own. */
	countHidden() {
		const { search } = this;

		for (const box of this.boxes) {
			const isCut = box.title && !box.parts;
			const all = isCut ? 0 : boxWeight(box, { branch: search.below });

			box.isMatch = !box.title && search.matches(box.node);
			box.hides = all - (box.isMatch ? 1 : 0);
			box.mayHide = isCut && search.cutMayMatch;
			if (!box.parent)
				continue;
			box.parent.hides -= all;
			box.parent.childrenEnd = box.x + box.width;
		}
	}

	/* Of the box and its text. A program's code is warm, and the kernel's is cool. */
	colorsOf(box, palette) {
		const { kind, dso, title } = tree.functionOf(box.node);

		if (box.isMatch)
			return [palette.match, palette.ink];
		if (box.title)
			return [palette.grid, palette.causes.length ? palette.text : palette.quiet];
		if (kind >= FRAME_THREAD || this.search || palette.causes.length)
			return [palette.line, palette.text];
		const base = kind === FRAME_KERNEL ? 185 : scatter(nameOf(dso)) * 18;

		return [`hsl(${base + scatter(title) * 32} ${palette.tint})`, palette.ink];
	}

	/* A box is divided among the causes of its faults. */
	drawCauses(pen, box, width, causes) {
		const whole = boxWeight(box, stackWeights(this.weight));
		let { x } = box;

		pen.globalAlpha *= 0.5;
		for (const { fill, weights } of causes) {
			const part = (boxWeight(box, weights) / whole) * width;

			pen.fillStyle = fill;
			pen.fillRect(x, box.row * FRAME_PIXELS, part, FRAME_PIXELS - 1);
			x += part;
		}
		pen.globalAlpha *= 2;
	}

	drawBox(pen, box, palette) {
		const top = box.row * FRAME_PIXELS, [fill, ink] = this.colorsOf(box, palette);
		const width = box.width > 2 ? box.width - 1 : box.width;

		pen.globalAlpha = box.isAbove ? 0.55 : 1;
		pen.fillStyle = fill;
		pen.fillRect(box.x, top, width, FRAME_PIXELS - 1);
		if (!this.search && palette.causes.length)
			this.drawCauses(pen, box, width, palette.causes);
		pen.fillStyle = ink;
		write(pen, `${box.hasMore ? "▾ " : ""}${boxTitle(box)}`, box.x + 4,
			top + FRAME_PIXELS / 2, box.width - 8);
	}

	/* The mark is where the hidden frames would be: after the last child that is drawn. */
	drawMark(pen, { x, row, width, hides, isAbove, childrenEnd }) {
		const top = (row + 1) * FRAME_PIXELS - 1 - MARK_PIXELS / 2;
		const isShort = isAbove || childrenEnd !== undefined;
		const length = Math.max(Math.min(width - 1, isShort ? 2 * MARK_PIXELS : width), 2);
		const left =
			Math.max(Math.min(isAbove ? x : childrenEnd ?? x, x + width - length), x);

		pen.setLineDash(hides > 0 ? [] : [2, 3]);
		pen.beginPath();
		pen.moveTo(left, top);
		pen.lineTo(left + length, top);
		pen.stroke();
	}

	draw() {
		if (byId("flame").hidden)
			return;
		this.boxes = this.layOut();
		const pen = prepare(this.canvas, (this.boxes.at(-1).row + 1) * FRAME_PIXELS);
		const colors = ["match", "grid", "line", "tint", "text", "quiet", "ink"];
		const palette = Object.fromEntries(colors.map((name) => [name, color(name)]));
		const cursor = this.canvas.matches(":focus-visible") && this.boxOf(this.cursor);

		palette.causes = this.causes.map((cause) => ({
			fill: color(causeColor(cause)),
			weights: stackWeights(this.weight, cause)
		}));
		if (this.search)
			this.countHidden();
		for (const box of this.boxes)
			this.drawBox(pen, box, palette);
		pen.globalAlpha = 1;
		pen.strokeStyle = palette.text;
		if (cursor)
			pen.strokeRect(cursor.x + 0.5, cursor.row * FRAME_PIXELS + 0.5,
				Math.max(cursor.width - 2, 1), FRAME_PIXELS - 2);
		pen.strokeStyle = color("hides");
		pen.lineWidth = MARK_PIXELS;
		for (const box of this.boxes.filter(({ hides, mayHide }) => hides > 0 || mayHide))
			this.drawMark(pen, box);
	}

	drawLegend() {
		byId("flame-legend").hidden = !this.causes.length;
		byId("flame-legend").replaceChildren(...causeLegend(this.causes, "flame"));
	}

	boxOf(node) {
		return this.boxes.find((box) => box.node === node && !box.title);
	}

	boxAt(event) {
		const { x, y } = pointIn(this.canvas, event);
		const row = this.boxes.filter((box) => box.row === Math.floor(y / FRAME_PIXELS));

		return row.find((box) => x >= box.x && x < box.x + box.width);
	}

	describe(box) {
		const share = (weight, value) => value && `${this.amount(weight, value)} ` +
			`(${percent(value, stackWeights(weight).branch[this.root])})`;
		const whole = (weight) => share(weight, boxWeight(box, stackWeights(weight)));
		const { branch, cut } = stackWeights("samples"), { node, title } = box;
		const inCallees = cut[node] + sum(tree.children(node), (child) => branch[child]);
		const cost = currentEvent().total.completed ? "time in faults" : "cycles";
		const { dso, kind } = title ? {} : tree.functionOf(node);
		const hides = box.hides > 0 ? "hides matches" : box.mayHide && "may hide matches";
		const ofCause = (cause) => {
			const faults = boxWeight(box, stackWeights("samples", cause));

			return [`· ${data.causes[cause]}`, faults && count(faults)];
		};

		return {
			title: boxTitle(box) + (kind === FRAME_INLINED ? " (inlined)" : ""),
			pairs: [
				["file", names[dso]],
				[`${sampleNoun()}s`, whole("samples") || "0"],
				["in itself", !title && share("samples", branch[node] - inCallees)],
				[cost, whole("cost")],
				...this.causes.map(ofCause),
				["search", hides],
			],
		};
	}

	zoom(node, gesture) {
		setView({ frame: node === this.root ? 0 : node }, gesture);
	}

	reset() {
		setView({ frame: 0, search: "", exact: 0 });
	}

	/* Scrolls until the cursor is clear of the bars at the top, and of the window's end. */
	revealCursor() {
		const box = this.boxOf(this.cursor) ?? this.boxOf(this.cursor = this.focus);
		const origin = () => this.canvas.getBoundingClientRect();
		const top = origin().top + box.row * FRAME_PIXELS;
		const bars = byId("selection").offsetHeight +
			byId("flame").firstElementChild.offsetHeight;

		window.scrollBy(0, top - clamp(top, bars, window.innerHeight - 2 * FRAME_PIXELS));
		showTip(this.describe(box), origin().left + box.x,
			origin().top + (box.row + 0.5) * FRAME_PIXELS);
	}

	/* A frame that is too narrow or too deep to be drawn is zoomed to. */
	moveCursor(node) {
		this.cursor = node >= 0 ? node : this.cursor;
		if (!this.boxOf(this.cursor) || this.boxOf(this.cursor).isAbove)
			this.zoom(this.cursor, "cursor");
		this.draw();
		this.revealCursor();
	}

	sibling(step) {
		const parent = tree.parents[this.cursor];
		const siblings = parent < 0 ? [] : this.childrenOf(parent);

		return siblings[siblings.indexOf(this.cursor) + step];
	}

	listen() {
		const on = (type, act) => this.canvas.addEventListener(type, act);
		const onChange = (id, type, act) =>
			byId(id).addEventListener(type, () => act(byId(id).value));

		on("pointermove", (event) => {
			const box = this.boxAt(event);

			showTip(box && this.describe(box), event.clientX, event.clientY);
		});
		on("pointerleave", hideTip);
		on("click", (event) => this.zoom(this.boxAt(event)?.node ?? this.focus));
		on("focus",
			() => this.canvas.matches(":focus-visible") &&
				this.moveCursor(this.cursor));
		on("blur", () => {
			hideTip();
			this.draw();
		});
		onKeys(this.canvas, {
			ArrowUp: () => this.moveCursor(tree.parents[this.cursor]),
			ArrowDown: () => this.moveCursor(this.childrenOf(this.cursor)[0]),
			ArrowLeft: () => this.moveCursor(this.sibling(-1)),
			ArrowRight: () => this.moveCursor(this.sibling(1)),
			Enter: () => {
				this.zoom(this.cursor);
				this.revealCursor();
			},
			Escape: () => {
				this.reset();
				this.revealCursor();
			},
		});
		onKeys(byId("search"), { Escape: () => setView({ search: "", exact: 0 }) });
		onKeys(byId("flame-reset"), { Escape: () => this.reset() });
		onChange("search", "input", (search) => setView({ search, exact: 0 }, "search"));
		onChange("flame-weight", "change", (weight) => setView({ weight }));
		onChange("flame-colors", "change", (colors) => setView({ colors }));
		byId("flame-reset").addEventListener("click", () => this.reset());
		document.addEventListener("keydown", (event) => {
			if (event.key !== "/" || event.target === byId("search") ||
				byId("flame").hidden)
				return;
			event.preventDefault();
			byId("search").select();
			byId("search").focus();
		});
	}
}
