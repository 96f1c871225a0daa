// A line of the user's is "file:number". A row of a stage is [text, lines, kernel].
// Text reaches the page only as text nodes.

const CONTEXT = 3; // unchanged rows around a change
const TOKENS = /("(?:[^"\\]|\\.)*")|(%[\w.]+)|\b((?:pd|prim|flow|kernel|loop|gpu|ordered|arith|math|vector|func|builtin)\.\w+)/g;

const byId = (id) => document.getElementById(id);
const fileOf = (line) => line.slice(0, line.lastIndexOf(":"));
const brief = (path) => path.split("/").pop();

const bytes = Uint8Array.from(atob(byId("data").textContent), (letter) => letter.charCodeAt(0));
const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
const { sources, programs } = await new Response(unpacked).json();
const state = { program: 0, stage: 0, view: "stage", file: "", line: "", kernel: "" };

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function fill(id, children) {
  const fragment = new DocumentFragment();
  for (const child of children) fragment.append(child);
  byId(id).replaceChildren(fragment);
}

function button(text, isPressed, change, className = "") {
  return make("button", { className, ariaPressed: isPressed, onclick: () => update(change) }, text);
}

const linesOf = (program) => new Set(program.stages[0].rows.flatMap(([, lines]) => lines));

// A line that the program at hand does not have leads to one that has it.
function choose(line) {
  const has = (program) => linesOf(program).has(line);
  const program = has(programs[state.program]) ? state.program : programs.findIndex(has);
  const change = { line: line === state.line ? "" : line, file: fileOf(line), kernel: "" };
  update(program < 0 ? change : { ...change, program });
}

function* sourceRows() {
  const used = new Set(programs.flatMap((program) => [...linesOf(program)]));
  const here = linesOf(programs[state.program]);
  for (const [index, text] of (sources[state.file] ?? []).entries()) {
    const line = `${state.file}:${index + 1}`;
    const row = make("div", { className: "row" }, text);
    row.dataset.number = index + 1;
    row.classList.toggle("idle", !here.has(line));
    row.classList.toggle("chosen", line === state.line);
    if (used.has(line)) link(row, line);
    yield row;
  }
}

function link(element, line) {
  element.classList.add("linked");
  element.title = brief(line);
  element.onclick = () => getSelection().isCollapsed && choose(line);
}

function stageRow(stage, [text, lines, kernel], sign = "") {
  const row = make("div", { className: "row" }, sign);
  let end = 0;
  for (const match of text.matchAll(TOKENS)) {
    const className = match[2] ? "value" : match[3] ? "op" : "";
    row.append(text.slice(end, match.index), make("span", { className }, match[0]));
    end = match.index + match[0].length;
  }
  row.append(text.slice(end));
  const served = stage.served[kernel] ?? [];
  const isNear = state.kernel ? kernel === state.kernel : served.includes(state.line);
  row.classList.toggle("near", isNear);
  row.classList.toggle("chosen", lines.includes(state.line));
  if (lines.length || served.length) link(row, lines[0] ?? served[0]);
  return row;
}

function* diffRows(old, stage) {
  if (!stage.changes) {
    yield make("div", { className: "row gap" }, "Only the result of a pass has a diff.");
    return;
  }
  const entries = [];
  let [a, b] = [0, 0];
  const pairs = stage.changes.toSorted((x, y) => x[1] - y[1]);
  for (const [stayed, now] of [...pairs, [old.rows.length, stage.rows.length]]) {
    if (stayed < a) continue; // it has moved, and so shows as removed and added
    while (a < stayed) entries.push(["removed", "- ", old, old.rows[a++]]);
    while (b < now) entries.push(["added", "+ ", stage, stage.rows[b++]]);
    if (now < stage.rows.length) entries.push(["same", "  ", stage, stage.rows[now]]);
    [a, b] = [a + 1, b + 1];
  }
  let hidden = 0;
  const gap = () => make("div", { className: "row gap" }, `  ⋯ ${hidden} unchanged`);
  for (const [index, [kind, sign, owner, row]] of entries.entries()) {
    const around = entries.slice(Math.max(index - CONTEXT, 0), index + CONTEXT + 1);
    if (around.every(([other]) => other === "same")) {
      hidden += 1;
      continue;
    }
    if (hidden) yield gap();
    hidden = 0;
    const element = stageRow(owner, row, sign);
    element.classList.add(kind);
    yield element;
  }
  if (hidden) yield gap();
}

function launchBox(program, launch) {
  const stage = program.stages.findLastIndex(({ file }) => /fuse|plan-memory/.test(file));
  const open = { view: "stage", stage, kernel: launch.kernel, line: "" };
  const time = launch.microseconds === null ? "" : `${launch.microseconds.toFixed(1)} µs`;
  const detail = `${launch.lines.map(brief).join(", ")} → ${launch.writes.join(", ")}`;
  const box = make(
    "div",
    { className: "launch" },
    make("span", { className: "time" }, time),
    button(launch.kernel, null, open),
    launch.calls.join(", "),
    make("div", { className: "detail" }, detail),
  );
  for (const [other, reason] of launch.refusals) {
    const name = program.launches[other].kernel;
    box.append(make("div", { className: "refusal" }, `Apart from ${name}: ${reason}.`));
  }
  box.classList.toggle("chosen", launch.lines.includes(state.line));
  return box;
}

// Launches stand in their order. An arc leads to each from those whose results it reads.
function drawGraph(program) {
  const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const boxes = program.launches.map((launch) => launchBox(program, launch));
  const arcs = svg("svg");
  fill("view", [make("div", { id: "graph" }, arcs)]);
  for (const box of boxes) byId("graph").append(box);
  const middles = boxes.map((box) => box.offsetTop + box.offsetHeight / 2);
  for (const [index, { after, refusals }] of program.launches.entries()) {
    const refused = refusals.map(([other]) => other);
    for (const other of new Set([...after, ...refused])) {
      const [from, to] = [middles[other] + 6, middles[index] - 6];
      const x = 120 - Math.min(20 + 30 * Math.sqrt(Math.abs(index - other)), 155);
      const arc = arcs.appendChild(svg("path"));
      arc.setAttribute("d", `M120 ${from}C${x} ${from} ${x} ${to} 120 ${to}m-7 -4l7 4l-7 4`);
      arc.classList.toggle("refused", refused.includes(other));
      arc.classList.toggle("sibling", !after.includes(other));
    }
  }
}

function update(change) {
  const before = { ...state };
  Object.assign(state, change);
  const program = programs[state.program];
  state.stage = Math.min(state.stage, program.stages.length - 1);
  const stage = program.stages[state.stage];
  byId("program").value = state.program;
  byId("file").value = state.file;
  for (const tab of byId("views").children) tab.ariaPressed = tab.dataset.view === state.view;
  fill("source", sourceRows());
  fill("stages", program.stages.map(({ file, changes, rows }, index) => {
    const isIdle = changes?.length === rows.length && program.stages[index - 1].rows.length === rows.length;
    const view = state.view === "kernels" ? "stage" : state.view;
    const isShown = index === state.stage && state.view !== "kernels";
    return button(file.replace(/^\d+-|\.\w+$/g, ""), isShown, { stage: index, view }, isIdle ? "idle" : "");
  }));
  if (state.view === "kernels") drawGraph(program);
  else if (state.view === "diff") fill("view", diffRows(program.stages[state.stage - 1], stage));
  else fill("view", stage.rows.map((row) => stageRow(stage, row)));
  byId("hint").textContent = state.line ? brief(state.line) : "Click a marked line to follow it.";
  if (["program", "stage", "view"].some((key) => before[key] !== state[key])) byId("view").scrollTo(0, 0);
  for (const pane of [byId("source"), byId("view")]) reveal(pane);
}

function reveal(pane) {
  const marked = [".chosen", ".near"].map((kind) => [...pane.querySelectorAll(kind)]).find((x) => x.length);
  const { top, bottom } = pane.getBoundingClientRect();
  const isInSight = (row) => row.getBoundingClientRect().top >= top && row.getBoundingClientRect().bottom <= bottom;
  if (marked && !marked.some(isInSight)) pane.scrollTop += marked[0].getBoundingClientRect().top - top - 60;
}

function open(index) {
  const [first = ""] = linesOf(programs[index]);
  update({ program: index, file: fileOf(first), line: "", kernel: "" });
}

if (programs.length) {
  fill("program", programs.map(({ name }, index) => new Option(`${index}: ${name}`, index)));
  fill("file", Object.keys(sources).map((file) => new Option(brief(file), file)));
  byId("program").onchange = ({ target }) => open(Number(target.value));
  byId("file").onchange = ({ target }) => update({ file: target.value });
  for (const tab of byId("views").children) tab.onclick = () => update({ view: tab.dataset.view });
  const lengths = programs.map((program) => linesOf(program).size);
  open(lengths.indexOf(Math.max(...lengths)));
} else {
  byId("hint").textContent = "The script compiled nothing.";
}
