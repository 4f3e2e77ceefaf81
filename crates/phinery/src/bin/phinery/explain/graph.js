// Draws a graph in layers, after Sugiyama: each node goes below those that lead to it, a long edge gets a bend in each
// layer that it crosses, and each layer is ordered and placed by the mean position of its neighbours.
"use strict";

const LAYER_HEIGHT = 50, NODE_HEIGHT = 22, GAP = 12, LETTER_WIDTH = 6.7, MAX_LETTERS = 24, SWEEPS = 6;
// Beyond this, long edges go straight.
const MAX_BENDS = 40000;

// `nodes` are in an order in which only back edges point to an earlier one. Each has `name`, `next` and `isLooped`.
function layOut(nodes) {
  const points = nodes.map(node => {
    const text = node.name.length > MAX_LETTERS ? node.name.slice(0, MAX_LETTERS - 1) + "…" : node.name;
    return { text, width: text.length * LETTER_WIDTH + 14, layer: 0, above: [], below: [] };
  });
  nodes.forEach((node, from) => node.next.filter(to => to > from).forEach(to => {
    points[to].layer = Math.max(points[to].layer, points[from].layer + 1);
  }));
  const layers = [], routes = [];
  const add = point => (layers[point.layer] ??= []).push(point);
  let bends = 0;
  nodes.forEach((node, from) => {
    add(points[from]);
    for (const to of node.next) {
      const [top, bottom] = [points[from], points[to]].sort((a, b) => a.layer - b.layer), route = [top];
      const span = bottom.layer - top.layer;
      for (let step = 1; step < span && bends + span < MAX_BENDS; step++) {
        add(route[step] = { width: 0, layer: top.layer + step, above: [], below: [] });
      }
      bends += route.length - 1;
      route.push(bottom);
      for (let step = 1; step < route.length && span > 0; step++) {
        route[step - 1].below.push(route[step]);
        route[step].above.push(route[step - 1]);
      }
      routes.push({ points: top === points[from] ? route : route.reverse(), isBack: to <= from });
    }
  });
  layers.forEach(layer => spread(layer, layer.map(() => 0)));
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const side = sweep % 2 ? "below" : "above";
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      for (const point of layer) {
        point.wish = point[side].length ? point[side].reduce((sum, each) => sum + each.x, 0) / point[side].length : point.x;
      }
      layer.sort((a, b) => a.wish - b.wish);
      spread(layer, layer.map(point => point.wish));
    }
  }
  return { points, routes, all: layers.flat(), depth: layers.length };
}

// Puts a layer's points as near to their wishes as they can be without touching: neighbours that collide move as one.
function spread(layer, wishes) {
  const offsets = [], groups = [];
  layer.forEach((point, index) => {
    offsets.push(index ? offsets[index - 1] + (layer[index - 1].width + point.width) / 2 + GAP : 0);
    const group = { sum: wishes[index] - offsets[index], count: 1 };
    while (groups.length && groups.at(-1).sum / groups.at(-1).count > group.sum / group.count) {
      const last = groups.pop();
      group.sum += last.sum;
      group.count += last.count;
    }
    groups.push(group);
  });
  let index = 0;
  for (const { sum, count } of groups) {
    for (const end = index + count; index < end; index++) layer[index].x = sum / count + offsets[index];
  }
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

function curve({ points, isBack }) {
  const y = point => point.layer * LAYER_HEIGHT, [first, last] = [points[0], points.at(-1)];
  if (first === last) return `M${first.x + first.width / 2},${y(first) + 6} c22,10 22,-22 0,-12`;
  if (first.layer === last.layer) return `M${first.x},${y(first) + NODE_HEIGHT / 2} q${(last.x - first.x) / 2},24 ${last.x - first.x},0`;
  // A back edge keeps to the side, clear of a forward edge between the same blocks.
  const edge = Math.sign(last.layer - first.layer) * NODE_HEIGHT / 2, x = point => point.x + (isBack ? point.width / 4 : 0);
  return points.map((point, index) => {
    if (!index) return `M${x(point)},${y(point) + edge}`;
    const before = points[index - 1], middle = (y(before) + y(point)) / 2;
    return `C${x(before)},${middle} ${x(point)},${middle} ${x(point)},${y(point) - edge}` + (point === last ? "" : `v${2 * edge}`);
  }).join(" ");
}

function drawGraph(nodes, onChoice) {
  const { points, routes, all, depth } = layOut(nodes);
  const left = all.reduce((least, point) => Math.min(least, point.x - point.width / 2), Infinity) - 24;
  const width = all.reduce((most, point) => Math.max(most, point.x + point.width / 2), -Infinity) + 24 - left;
  const height = depth * LAYER_HEIGHT;
  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" };
  const picture = shape("svg", { width, height, viewBox: `${left} ${-LAYER_HEIGHT / 2} ${width} ${height}`, role: "img" },
    shape("marker", arrow, shape("path", { d: "M0,0 8,4 0,8z" })));
  for (const route of routes) {
    picture.append(shape("path", { class: route.isBack ? "edge back" : "edge", d: curve(route), "marker-end": "url(#arrow)" }));
  }
  points.forEach(({ x, layer, width, text }, index) => {
    const place = { class: nodes[index].isLooped ? "block looped" : "block", transform: `translate(${x} ${layer * LAYER_HEIGHT})` };
    const block = shape("g", place, shape("title", {}, nodes[index].name),
      shape("rect", { x: -width / 2, y: -NODE_HEIGHT / 2, width, height: NODE_HEIGHT, rx: 4 }), shape("text", {}, text));
    block.addEventListener("click", () => onChoice(nodes[index].name));
    picture.append(block);
  });
  return picture;
}
