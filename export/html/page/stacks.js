/* The tree of stacks, its weights in a selection, and the search through it. */

/* As in stack_tree.c. */
const [FRAME_USER, FRAME_KERNEL, FRAME_INLINED, FRAME_THREAD, FRAME_ROOT] = Array(5).keys();

function functionTitle({ name, dso, kind }) {
	if (kind === FRAME_ROOT)
		return "all";
	if (names[name] || !dso)
		return nameOf(name);
	const file = basename(nameOf(dso));

	return file.startsWith("[") ? file : `[${file}]`;
}

/* Nodes are numbers, in preorder. A stack is twice its last node, plus one if it was cut there. */
class StackTree {
	constructor(packed) {
		this.functions = [];
		for (let head; (head = packed.next());) {
			const [name, dso, samples, cost] = packed.take(4);
			const made = {
				name,
				dso,
				samples,
				cost,
				kind: (head - 1) & 7,
				event: (head - 1) >> 3
			};

			this.functions.push({
				...made,
				index: this.functions.length,
				title: functionTitle(made)
			});
		}
		this.unlisted = packed.next();
		this.length = packed.next();
		this.parents = new Int32Array(this.length);
		this.ends = new Uint32Array(this.length);
		this.indexes = new Uint32Array(this.length);
		this.roots = [];
		this.unpackNodes(packed);
	}

	unpackNodes(packed) {
		const callees = this.functions.map(() => []), isLast = new Uint8Array(this.length);

		for (let node = 0, parent = -1; node < this.length; node++) {
			const head = packed.next(), known = callees[this.indexes[parent]] ?? [];

			if (head < 4)
				known.push(packed.next());
			this.indexes[node] = head < 4 ? known.at(-1) : known[(head >> 2) - 1];
			this.parents[node] = parent;
			isLast[node] = head & 1;
			if (parent < 0)
				this.roots.push(node);
			parent = node;
			for (let isDone = !(head & 2); isDone && parent >= 0;) {
				this.ends[parent] = node + 1;
				isDone = isLast[parent];
				parent = this.parents[parent];
			}
		}
	}

	functionOf(node) {
		return this.functions[this.indexes[node]];
	}

	/* As in `report`, inlined code counts for the function that it was inlined into. */
	ownerOf(node) {
		while (this.functionOf(node).kind === FRAME_INLINED)
			node = this.parents[node];
		return this.functionOf(node);
	}

	children(node) {
		const found = [];

		for (let child = node + 1; child < this.ends[node]; child = this.ends[child])
			found.push(child);
		return found;
	}

	/* Returns the event's function for a row of the table of code, if it is listed. */
	find(name, dso) {
		this.byName ??= new Map(this.functions.filter((f) => f.kind <= FRAME_KERNEL)
				.map((f) => [`${f.event} ${f.name} ${f.dso}`, f]));
		return this.byName.get(`${view.event} ${name} ${dso}`);
	}

	/* Returns the sum of @values, which are by cell, in each node's @branch and @cut stacks. */
	weigh(cube, cells, values) {
		const branch = new Float64Array(this.length), cut = new Float64Array(this.length);
		const stacks = cube.values[STACK];

		for (const cell of cells) {
			branch[stacks[cell] >> 1] += values[cell];
			cut[stacks[cell] >> 1] += stacks[cell] & 1 && values[cell];
		}
		for (let node = this.length; node--;) {
			if (this.parents[node] >= 0)
				branch[this.parents[node]] += branch[node];
		}
		return { branch, cut };
	}

	/* Returns each function's sum of @branch. Of a recursion's frames, the outermost counts. */
	inclusive(branch) {
		const sums = new Float64Array(this.functions.length);
		const until = new Uint32Array(this.functions.length);

		this.indexes.forEach((index, node) => {
			if (node < until[index])
				return;
			until[index] = this.ends[node];
			sums[index] += branch[node];
		});
		return sums;
	}
}

/* @weight is "samples" or "cost". */
function cellValues(cube, weight) {
	return weight === "cost" ? cube.cost : cube.weights;
}

/* Returns the selection's weights in the tree, of one @cause if that is given. */
function stackWeights(weight, cause) {
	return selection.once(`stacks ${weight} ${cause}`, () => {
		const { cube, cells } = selection.stacks, causes = causeNumbers(cube);
		const isOfCause = (cell) => causes[cube.values[CAUSE][cell]] === cause;

		return tree.weigh(
			cube, cause ? cells.filter(isOfCause) : cells, cellValues(cube, weight));
	});
}

/* Typed text matches as it stands, which suits C++, and also as a regular expression. */
function patternOf(text) {
	const plain = text.toLowerCase().trim();
	let expression = null;

	try {
		expression = new RegExp(text.trim(), "i");
	} catch {
		/* A pattern that is half typed, or a name with a bracket, is just text. */
	}
	return (title) => title.toLowerCase().includes(plain) || Boolean(expression?.test(title));
}

/*
 * Finds the view's search in the selection. A stack counts once, however many of its frames match.
 * The result is from @least to @most, which differ only if cut stacks may hold more matches.
 */
class Search {
	constructor(weight) {
		const exact = tree.functions[view.exact - 1];
		const fits = patternOf(view.search);
		const isSame = ({ kind, name, dso }) =>
			kind <= FRAME_KERNEL && name === exact.name && dso === exact.dso;
		const matches = (f) => (exact ? isSame(f) : fits(f.title));

		this.isExact = Boolean(exact);
		this.weight = weight;
		this.found = tree.functions.filter(
			(f) => f.event === view.event && f.kind !== FRAME_ROOT && matches(f));
		this.isFound = new Uint8Array(tree.functions.length);
		this.found.forEach((f) => (this.isFound[f.index] = 1));
		this.walkTree();
		this.judgeCutStacks();
		this.countBelow();
	}

	matches(node) {
		return this.isFound[tree.indexes[node]];
	}

	walkTree() {
		const { branch } = stackWeights(this.weight);

		this.isWithin = new Uint8Array(tree.length);
		this.least = 0;
		for (let node = 0; node < tree.length; node++) {
			if (!this.matches(node))
				continue;
			this.least += branch[node];
			this.isWithin.fill(1, node, tree.ends[node]);
			node = tree.ends[node] - 1;
		}
	}

	/* Returns how much of the functions' totals no frame of @cube shows, in any selection. */
	hiddenIn(cube) {
		if (tree.unlisted && !this.isExact)
			return Infinity;
		const key = `${view.event} ${this.weight}`;

		cube.shown ??= new Map();
		if (!cube.shown.has(key)) {
			const cells = cube.atAllTimes([]);
			const { branch } = tree.weigh(cube, cells, cellValues(cube, this.weight));

			cube.shown.set(key, tree.inclusive(branch));
		}
		return sum(this.found, (f) => f[this.weight] - cube.shown.get(key)[f.index]);
	}

	/* Each function's own total is exact, which bounds what the cut stacks can hold. */
	judgeCutStacks() {
		const { cube, unsure } = selection.stacks, values = cellValues(cube, this.weight);
		const { cut } = stackWeights(this.weight);
		const open = cut.reduce(
			(all, each, node) => (this.isWithin[node] ? all : all + each), 0);
		const hidden = open ? clamp(this.hiddenIn(cube), 0, open) : 0;

		this.cutMayMatch = hidden > 0;
		this.most = this.least + hidden + sum(unsure, (cell) => values[cell]);
		if (selection.isWhole)
			this.least =
				Math.max(this.least, largest(this.found, (f) => f[this.weight]));
	}

	/* Counts the places that match in each branch, so that a box can tell that it hides one. */
	countBelow() {
		const { branch } = stackWeights(this.weight);

		this.below = new Uint32Array(tree.length);
		for (let node = tree.length; node--;) {
			this.below[node] += branch[node] && this.matches(node);
			if (tree.parents[node] >= 0)
				this.below[tree.parents[node]] += this.below[node];
		}
	}
}

/* Returns null if nothing is searched for. */
function currentSearch(weight) {
	const key = JSON.stringify([weight, view.exact, view.search]);

	if (selection.search?.key !== key)
		selection.search = { key, result: view.search.trim() ? new Search(weight) : null };
	return selection.search.result;
}
