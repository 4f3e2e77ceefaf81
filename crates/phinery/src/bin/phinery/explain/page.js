// Shows the record. The view lives in the address's fragment, so it can be linked to. Strings go in only as text.
"use strict";

const record = JSON.parse(document.getElementById("record").textContent);
const FORMS = { llvm: "LLVM", memory: "Memory", mutable: "Mutable", params: "Parameters", phi: "Phi" };
const GRAPHS = { flow: "Control flow", dominators: "Dominator tree" };
const ZOOMS = { actual: "1:1", fit: "Fit" };
// In a longer listing, a pass's changes keep only a few lines around them.
const MAX_UNFOLDED = 150, CONTEXT = 4;

const LOWERED = "Forms, pictures and trip counts end with the result.";

const byId = id => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function fill(id, children) {
  const all = document.createDocumentFragment();
  children.forEach(child => all.append(child));
  byId(id).replaceChildren(all);
}

function currentView() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const among = (choices, name) => Object.hasOwn(choices, asked.get(name)) ? asked.get(name) : Object.keys(choices)[0];
  const step = Number(among({ ...record.steps }, "step"));
  return { step, form: among(FORMS, "form"), graph: among(GRAPHS, "graph"), zoom: among(ZOOMS, "zoom") };
}

function go(change) {
  location.hash = new URLSearchParams({ ...currentView(), ...change });
}

function choice(view, name, value, ...label) {
  const button = element("button", "", ...label);
  button.setAttribute("aria-pressed", view[name] === value);
  button.addEventListener("click", () => go({ [name]: value }));
  return button;
}

function lineElement({ mark, text }) {
  const kind = mark > 0 ? "added" : mark < 0 ? "removed" : "";
  return element("div", /^\S.*:$/.test(text) ? `${kind} label` : kind, text);
}

function showCode(step, form, isWhole) {
  const runs = form === "llvm" ? step.code : step.forms?.[form];
  if (!runs) {
    const why = step.isLowered ? LOWERED : step.size === 0 ? "The function is gone." : step.forms ? "This form cannot express the function."
      : "A function this large is converted only at the input and the result.";
    return fill("code", [element("p", "note", why)]);
  }
  const lines = runs.flatMap(([mark, first, count]) => record.lines.slice(first, first + count).map(text => ({ mark, text })));
  const folds = !isWhole && lines.length > MAX_UNFOLDED && lines.some(line => line.mark);
  const isShown = index => !folds || lines.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some(line => line.mark);
  const parts = [];
  for (let index = 0; index < lines.length;) {
    const start = index;
    while (index < lines.length && !isShown(index)) index++;
    const hidden = lines.slice(start, index);
    if (hidden.length > CONTEXT) {
      const fold = element("button", "", `⋯ ${hidden.length} unchanged lines`);
      fold.addEventListener("click", () => {
        hidden.forEach(line => fold.before(lineElement(line)));
        fold.remove();
      });
      parts.push(fold);
    } else {
      parts.push(...hidden.map(lineElement));
    }
    if (index < lines.length) parts.push(lineElement(lines[index++]));
  }
  fill("code", parts);
}

function findBlock(step, name) {
  showCode(step, "llvm", true);
  fill("forms", switchOf({ ...currentView(), form: "llvm" }, "form", FORMS));
  const label = [...document.querySelectorAll("#code .label:not(.removed)")].find(line => line.textContent === `${name}:`);
  label?.classList.add("found");
  label?.scrollIntoView({ block: "center" });
}

function showGraph(step, graph) {
  const nodes = step.blocks.map(([name, next, , depth]) => ({ name, next: graph === "flow" ? next : [], isLooped: depth > 0 }));
  if (graph === "dominators") step.blocks.forEach(([, , idom], index) => nodes[idom]?.next.push(index));
  const why = step.isLowered ? LOWERED : "The function is gone.";
  fill("graph", [nodes.length ? drawGraph(nodes, name => findBlock(step, name)) : element("p", "note", why)]);
  document.querySelector("#graph .block")?.scrollIntoView({ block: "nearest", inline: "center" });
}

function describeLoop({ header, exact, max, predicated, exits }) {
  const code = text => element("code", "", text);
  const count = exact ? [code(exact), " back edges"]
    : predicated ? [code(predicated.count), " back edges if ", code(predicated.predicate)] : ["an unknown number of back edges"];
  const bound = max && max !== exact ? [", at most ", code(max)] : [];
  const known = exact || predicated ? [] : exits.map(exit => element("div", "note", "leaves ", code(`%${exit.from}`), " after ",
    code(exit.count), ...(exit.if ? [" if ", code(exit.if)] : [])));
  return element("p", "loop", code(`%${header}`), " takes ", ...count, ...bound, ...known);
}

function switchOf(view, name, choices) {
  return Object.entries(choices).map(([value, label]) => choice(view, name, value, label));
}

function show() {
  const view = currentView(), step = record.steps[view.step];
  fill("steps", record.steps.map((each, index) => {
    const change = index ? each.size - record.steps[index - 1].size : 0, isEnd = index === 0 || each.title === "result" || each.isLowered;
    const size = isEnd ? `${each.size} instructions` : change > 0 ? `+${change}` : change < 0 ? `−${-change}` : "±0";
    return element("li", "", choice(view, "step", index, element("span", "", each.title), element("span", "note", size)));
  }));
  byId("steps").children[view.step].scrollIntoView({ block: "nearest" });
  fill("forms", switchOf(view, "form", FORMS));
  fill("graphs", switchOf(view, "graph", GRAPHS));
  fill("zooms", switchOf(view, "zoom", ZOOMS));
  byId("graph").className = view.zoom;
  byId("pass").textContent = step.title;
  byId("summary").textContent = step.summary.replaceAll("`", "");
  showCode(step, view.form, false);
  byId("code").scrollTo(0, 0);
  showGraph(step, view.graph);
  fill("loops", step.loops.length ? step.loops.map(describeLoop) : [element("p", "note", step.isLowered ? LOWERED : "None.")]);
}

function showRemarks() {
  const parts = [...Map.groupBy(record.remarks, remark => remark.topic)].flatMap(([topic, remarks]) => [
    element("h3", "", topic),
    ...remarks.map(({ code, reason }) => element("p", "remark", element("code", "", code), reason.replaceAll("`", ""))),
  ]);
  fill("remarks", parts.length ? parts : [element("p", "note", "No pass has a remark.")]);
}

document.title = `@${record.function} · phinery explain`;
byId("function").textContent = `@${record.function}`;
byId("origin").textContent = `${record.file} at ${record.recipe}`;
byId("idle").textContent = `${record.idle} other passes changed nothing. Step with ← and →.`;
addEventListener("hashchange", show);
addEventListener("keydown", event => {
  const step = currentView().step + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? NaN);
  if (record.steps[step] && !event.altKey && event.target !== byId("code")) go({ step });
});
showRemarks();
show();
