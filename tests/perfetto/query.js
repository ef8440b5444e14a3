// usage: node query.js ENGINE_DIR TRACE [SQL...]
// Loads a trace into Perfetto's own trace processor, the WebAssembly build of its UI. Prints each
// query's rows as one line of JSON. Any error gives status 1.
'use strict';
const fs = require('fs'), path = require('path'), vm = require('vm');
const [uiDir, tracePath, ...queries] = process.argv.slice(2);
// Compiling all of the engine, with optimisation, takes several times as long as a test's queries.
require('v8').setFlagsFromString(
  '--wasm-lazy-compilation --wasm-lazy-validation --no-wasm-tier-up --no-wasm-dynamic-tiering');
const APPEND = 1, FINALIZE = 2, QUERY = 3; // TraceProcessorRpc.TraceProcessorMethod

function varint(n) {
  const out = [];
  for (; n > 127; n = Math.floor(n / 128)) out.push(n % 128 | 128);
  return Buffer.from([...out, n]);
}
const intField = (id, n) => Buffer.concat([varint(id * 8), varint(n)]);
const lenField = (id, b) => Buffer.concat([varint(id * 8 + 2), varint(b.length), b]);

function cursor(buf) {
  let at = 0;
  return {
    more: () => at < buf.length,
    take: (n) => buf.subarray(at, at += n),
    varint() {
      for (let v = 0n, shift = 0n; ; shift += 7n) {
        v |= BigInt(buf[at] & 127) << shift;
        if (buf[at++] < 128) return v;
      }
    },
  };
}
// All values of field `id` in a message. Replies use only wire types 0 and 2.
function field(buf, id) {
  const found = [];
  for (const c = cursor(buf); c.more();) {
    const tag = Number(c.varint());
    const value = tag % 8 === 2 ? c.take(Number(c.varint())) : c.varint();
    if (tag >> 3 === id) found.push(value);
  }
  return found;
}
function fail(message) { console.error(`query.js: ${message}`); process.exit(1); }

// engine_bundle.js expects to be a web worker: give it the few globals that it uses.
async function startEngine() {
  let chunks = [], seq = 0;
  const port = { postMessage: (data) => chunks.push(Buffer.from(data)) };
  const self = { location: { href: '' } };
  class XMLHttpRequest {
    open(_, name) { this.name = name; }
    send() { this.response = fs.readFileSync(path.join(uiDir, this.name)); }
  }
  Object.assign(globalThis, { self, XMLHttpRequest, importScripts() {} });
  vm.runInThisContext(fs.readFileSync(path.join(uiDir, 'engine_bundle.js'), 'utf8'));
  await new Promise(setImmediate); // its initialisation finishes in a promise callback
  self.onmessage({ data: port });
  return (method, args = Buffer.alloc(0)) => {
    chunks = [];
    const request = Buffer.concat([intField(1, seq++), intField(2, method), args]);
    port.onmessage({ data: lenField(1, request) });
    return field(Buffer.concat(chunks), 1);
  };
}

function load(rpc) {
  const fd = fs.openSync(tracePath), buf = Buffer.alloc(8 << 20);
  for (let n; (n = fs.readSync(fd, buf)) > 0;) {
    const [reply] = rpc(APPEND, lenField(101, buf.subarray(0, n)));
    for (const error of field(field(reply, 201)[0], 2)) fail(error);
  }
  rpc(FINALIZE);
}

function cellsOf(batch) {
  const ints = cursor(Buffer.concat(field(batch, 2)));
  const floats = cursor(Buffer.concat(field(batch, 3)));
  const strings = Buffer.concat(field(batch, 5)).toString().split('\0').values();
  // Each cell as JSON text, because JSON.stringify() refuses 64-bit integers.
  const read = {
    1: () => 'null',
    2: () => String(BigInt.asIntN(64, ints.varint())),
    3: () => JSON.stringify(floats.take(8).readDoubleLE()),
    4: () => JSON.stringify(strings.next().value),
  };
  return [...Buffer.concat(field(batch, 1))].map((type) => read[type]());
}

function query(rpc, sql) {
  const replies = rpc(QUERY, lenField(103, lenField(1, Buffer.from(sql))));
  const results = replies.flatMap((r) => field(r, 203));
  for (const error of results.flatMap((r) => field(r, 2))) fail(error);
  const columns = field(results[0], 1).map(String);
  const cells = results.flatMap((r) => field(r, 3)).flatMap(cellsOf);
  const rows = [];
  for (let i = 0; i < cells.length; i += columns.length)
    rows.push(`[${cells.slice(i, i + columns.length)}]`);
  console.log(`[${rows}]`);
}

startEngine().then((rpc) => { load(rpc); for (const sql of queries) query(rpc, sql); });
