// Draws the report. Text from an input only ever becomes a text node or a title.
"use strict";

const byId = (id) => document.getElementById(id);
const dataOf = (id) => JSON.parse(byId(id).textContent);
const numberFormat = new Intl.NumberFormat("en-US");
const number = (value) => numberFormat.format(value);
const signed = (value) => (value > 0 ? "+" : "") + number(value);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function nameOf(text) {
  const letters = [...text], cut = Math.max(letters.length - 18, 0);
  return element("span", { className: "name" }, element("span", {}, letters.slice(0, cut).join("")),
    element("span", {}, letters.slice(cut).join("")));
}

const hex = (offset) => `+0x${offset.toString(16)}`;
const excessOf = ({ cycles: [, least, rewritten] }) => rewritten / least;

const report = dataOf("report");
const functions = report.functions.map((each, index) => ({
  ...each,
  index,
  siteCount: sum(Object.values(each.sites)),
  worstLoop: each.loops.reduce((worst, loop) => Math.max(worst, excessOf(loop)), 0),
  lostWaves: each.waves[0] - each.waves[1],
  searchText: [each.name, each.symbol, each.file, ...Object.keys(each.sites)]
    .join("\n").toLowerCase(),
}));

// The verdict and the totals.

const verdicts = {
  same: ["good", "Verified: no difference found",
    "On restep's emulator, the output does on A0 what the input does on B0. " +
    "Nothing here ran on hardware."],
  partial: ["warn", "No difference found in what was examined", "Nothing here ran on hardware."],
  differs: ["bad", "The output does not do on A0 what the input does on B0",
    "Do not use it. These are the first findings; restep verify --json lists all."],
  undecided: ["warn", "The verifier could not decide",
    "These are the first places that remain open; restep verify --json lists all."],
  unreadable: ["bad", "Some files could not be read", "They are missing from this report."],
  unverified: ["warn", "Not verified",
    report.objects ? "This page lists the changes, and does not say that they are right."
      : "There is no gfx1250 code here."],
};

function drawSummary() {
  const isPartial = report.verdict === "same" && report.unexamined;
  const [tone, title, meaning] = verdicts[isPartial ? "partial" : report.verdict];
  document.title = `restep diff: ${report.input}`;
  byId("paths").textContent = `restep diff: ${report.input} \u2192 ${report.output}`;
  Object.assign(byId("verdict"), { className: tone, textContent: title });
  byId("meaning").textContent = meaning + (report.unexamined
    ? ` Left out: ${report.leftOut}. restep check lists them.` : "");
  byId("problems").append(...report.problems.map((text) => element("li", {}, text)));

  const slower = functions.filter((each) => each.lostWaves > 0).length;
  const total = (label, value, className = "") =>
    element("div", {}, element("dt", {}, label), element("dd", { className }, value));
  byId("totals").append(
    total("gfx1250 objects", number(report.objects)),
    total("Functions changed", number(functions.length)),
    total("Sites", number(sum(functions.map((each) => each.siteCount)))),
    total("Instructions added", signed(sum(functions.map((each) => each.instructions)))),
    total("Kernels that lose a wave", number(slower), slower ? "warn" : ""));
}

// The chart, whose bars also filter the table.

let chosenRule = null;

function drawChart() {
  const bars = Object.keys(report.rules)
    .map((rule) => [rule, sum(functions.map((each) => each.sites[rule] ?? 0))])
    .filter(([, sites]) => sites)
    .sort((a, b) => b[1] - a[1]);
  if (!bars.length)
    byId("chart").append(element("p", { className: "muted" }, "None."));
  for (const [rule, sites] of bars) {
    const { reason, consequence } = report.rules[rule];
    const bar = element("span", { className: `bar ${consequence}` });
    bar.style.width = `${100 * sites / bars[0][1]}%`;
    const button = element("button", { type: "button", title: reason, ariaPressed: "false" },
      element("span", {}, rule), bar, element("span", { className: "number" }, number(sites)),
      element("span", { className: "muted" }, consequence.replace("-", " ")));
    button.onclick = () => {
      chosenRule = chosenRule === rule ? null : rule;
      for (const other of byId("chart").children)
        other.ariaPressed = String(other === button && chosenRule !== null);
      selectRows();
    };
    byId("chart").append(button);
  }
}

// The worst loops. Each bar is as long as the rewritten trip, so that its parts show the shares.

function drawLoops() {
  const loops = functions.flatMap((each) => each.loops.map((loop) => ({ ...loop, each })))
    .sort((a, b) => excessOf(b) - excessOf(a) || b.cycles[2] - a.cycles[2]).slice(0, 12);
  byId("loop-section").hidden = !loops.length;
  for (const loop of loops) {
    const [b0, least, rewritten] = loop.cycles;
    const parts = { b0: Math.min(b0, least), least: least - b0, excess: rewritten - least };
    const stack = element("span", { className: "stack" });
    for (const [className, cycles] of Object.entries(parts))
      stack.appendChild(element("span", { className })).style.flex = `${Math.max(cycles, 0)} 0 0`;
    const title = [loop.each.name, loop.each.file, loop.source,
      `${number(b0)} on B0, at least ${number(least)} on A0, ${number(rewritten)} as rewritten`];
    byId("loops").append(element("button",
      { type: "button", title: title.filter(Boolean).join("\n"), onclick: () => showCode(loop.each, loop) },
      nameOf(loop.each.brief + hex(loop.offset)), stack,
      element("span", { className: "number" }, `${number(b0)} \u2192 ${number(rewritten)}`),
      element("span", { className: "number" }, `${excessOf(loop).toFixed(2)}\u00d7`),
      element("span", { className: "muted" }, loop.multicasts ? "loses multicasts" : loop.source)));
  }
}

// The table. Only a screenful or two of rows exist until more are asked for.

const rowsAtOnce = 100;
const change = ([before, after]) =>
  before === after ? (before ? number(before) : "\u2013") : `${before} \u2192 ${after}`;
const growth = ([before, after]) => (after - before) * 1e6 + after;

const columns = [
  { title: "Name", key: (each) => each.brief },
  { title: "File", key: (each) => each.file, width: "22%" },
  { title: "Sites", key: (each) => each.siteCount, text: (each) => number(each.siteCount) },
  { title: "Instructions", key: (each) => each.instructions, width: "9.5em",
    text: (each) => signed(each.instructions) },
  { title: "Bytes", key: (each) => each.bytes, text: (each) => signed(each.bytes) },
  { title: "VGPRs", key: (each) => growth(each.vgprs), text: (each) => change(each.vgprs) },
  { title: "SGPRs", key: (each) => growth(each.sgprs), text: (each) => change(each.sgprs) },
  { title: "Waves", key: (each) => each.lostWaves * 1e6 - each.waves[1],
    text: (each) => change(each.waves), warns: (each) => each.lostWaves > 0 },
  { title: "Worst loop", key: (each) => each.worstLoop, width: "8em",
    text: (each) => each.worstLoop ? `${each.worstLoop.toFixed(2)}\u00d7` : "\u2013" },
].filter((column) => column.title !== "File" || functions.some((each) => each.file));

const body = byId("functions").tBodies[0];
let order = { column: columns.find((column) => column.title === "Instructions"), sign: -1 };
let selected = [];

function drawHeadings() {
  for (const column of columns) {
    const button = element("button", { type: "button" }, column.title);
    button.onclick = () => {
      order = { column, sign: order.column === column ? -order.sign : column.text ? -1 : 1 };
      selectRows();
    };
    column.heading = element("th", { scope: "col", className: column.text ? "number" : "" }, button);
    column.heading.style.width = column.width ?? (column.text ? "7em" : "auto");
    byId("functions").tHead.rows[0].append(column.heading);
  }
}

function rowOf(each) {
  const cells = columns.slice(1).map((column) => column.text
    ? element("td", { className: column.warns?.(each) ? "number warn" : "number" }, column.text(each))
    : element("td", { className: "muted", title: column.key(each) }, nameOf(column.key(each))));
  const name = element("button", { type: "button", title: each.name }, nameOf(each.brief));
  return element("tr", { onclick: () => showCode(each) }, element("td", {}, name), ...cells);
}

function addRows() {
  body.append(...selected.slice(body.rows.length, body.rows.length + rowsAtOnce).map(rowOf));
  byId("more").hidden = body.rows.length === selected.length;
}

function selectRows() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const { key } = order.column;
  selected = functions
    .filter((each) => (!chosenRule || each.sites[chosenRule]) &&
      words.every((word) => each.searchText.includes(word)))
    .sort((a, b) => order.sign * ((key(a) > key(b)) - (key(a) < key(b))));
  for (const column of columns)
    column.heading.ariaSort = column !== order.column ? null
      : order.sign < 0 ? "descending" : "ascending";
  byId("count").textContent = `${number(selected.length)} of ${number(functions.length)}` +
    (chosenRule ? `, with ${chosenRule}` : "");
  body.replaceChildren();
  addRows();
}

function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step)
    return;
  event.preventDefault();
  const next = (event.target.closest("tr")?.sectionRowIndex ?? -1) + step;
  if (next === body.rows.length)
    addRows();
  (body.rows[next]?.querySelector("button") ?? (next < 0 ? byId("search") : event.target)).focus();
}

// The code, side by side. A list of lines is an address, its text, the next address, and so on.

function lineOf(tag, mark, lines, at, withAddress = true) {
  if (at >= lines.length)
    return element("div", {});
  const address = (withAddress ? lines[at].toString(16) : "").padStart(8);
  return element(tag, {}, element("span", { className: "muted" }, `${mark}${address}  `),
    lines[at + 1]);
}

function hunkOf([rule, offset, source, leading, removed, added, trailing], loops) {
  const sides = element("div", { className: "sides" });
  const addContext = (lines) => {
    for (let at = 0; at < lines.length; at += 2)
      sides.append(lineOf("div", " ", lines, at), lineOf("div", " ", lines, at, false));
  };
  addContext(leading);
  for (let at = 0; at < Math.max(removed.length, added.length); at += 2)
    sides.append(lineOf("del", "-", removed, at), lineOf("ins", "+", added, at));
  addContext(trailing);

  const reason = report.rules[rule]?.reason ?? "A fix nearby needs this wait or jump.";
  const place = `${hex(offset)}${source ? ` at ${source}` : ""}`;
  const loop = loops.findLast((each) => offset >= each.offset && offset < each.offset + each.bytes);
  const mark = loop ? `in the loop at ${hex(loop.offset)}` : "";
  return element("div", { className: loop ? "hunk in-loop" : "hunk", offset },
    element("p", {}, element("strong", {}, rule || "wait or jump"), element("span", {}, place),
      element("span", { className: "warn" }, mark), element("span", { className: "muted" }, reason)),
    sides);
}

function showCode(each, loop) {
  const stored = dataOf(`code-${each.index}`);
  const hunks = stored.filter(([rule]) => !chosenRule || rule === chosenRule);
  byId("detail-name").textContent = each.name;
  byId("detail-facts").textContent = [
    each.file, each.kernel ? "kernel" : "device function", counted(each.changes, "change"),
    chosenRule && `showing ${chosenRule}`, "B0 code on the left, A0 code on the right",
  ].filter(Boolean).join(" \u00b7 ");
  byId("code").replaceChildren(...hunks.map((hunk) => hunkOf(hunk, each.loops)));
  const note = !each.changes && each.siteCount ? "Its sites lie in code that nothing reaches."
    : !each.changes ? "Its code is the same. It has more registers for a function it calls."
    : stored.length < each.changes ? `${counted(each.changes - stored.length, "more change")} ` +
      `did not fit this page. To see all: restep diff INPUT OUTPUT --kernel ${each.symbol}` : "";
  byId("code").append(element("p", { className: "muted" }, note));
  byId("detail").showModal();
  byId("code").scrollTop = 0;
  if (loop)
    [...byId("code").children].find((hunk) => hunk.offset >= loop.offset)?.scrollIntoView();
}

byId("search").oninput = selectRows;
byId("search").onkeydown = body.onkeydown = moveFocus;
byId("more").onclick = () => {
  const first = body.rows.length;
  addRows();
  body.rows[first].querySelector("button").focus();
};
byId("close").onclick = () => byId("detail").close();
document.onkeydown = (event) => {
  if (event.key === "/" && event.target !== byId("search") && !byId("detail").open) {
    event.preventDefault();
    byId("search").select();
  }
};

drawSummary();
drawChart();
drawLoops();
drawHeadings();
selectRows();
