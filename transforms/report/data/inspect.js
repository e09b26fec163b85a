"use strict";

const svg = document.getElementById("sheet");

function appendSvgNode(parent, tag, attributes) {
  const node = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return parent.appendChild(node);
}

// The selectable pairs and drops of the current page, in list order.
let items = [];
let current = null;

// `margin` prevents the ground truth box and the OCR box of a word from coinciding.
function drawBoxes(parent, className, boxes, margin) {
  return boxes.map(([left, top, right, bottom]) => {
    const size = { width: right - left + 2 * margin, height: bottom - top + 2 * margin };
    return appendSvgNode(parent, "rect", { class: className, x: left - margin, y: top - margin, ...size });
  });
}

function showDetails(...children) {
  getById("element").replaceChildren(...children);
}

function showElementDetails(element) {
  const metadata = [element.kind, element.hyphenated && "hyphenated", `confidence ${element.confidence}`];
  showDetails(
    makeElement("div", "faint", metadata.filter(Boolean).join(" · ")),
    makeTextLine("", "source", element.source),
    makeTextLine("truth", "truth", element.truth),
    makeTextLine("", "printed", element.printed),
    makeTextLine("ocr", "OCR", element.ocr),
  );
}

function createDropDetails(drop) {
  return [
    makeElement("div", "faint", makeElement("b", "", `dropped: ${drop.reason}`), ` · ${drop.metadata}`),
    makeElement("div", "", drop.meaning, drop.detail && " ", drop.detail && makeElement("code", "", drop.detail)),
  ];
}

function clearSelection() {
  for (const node of document.querySelectorAll(".selected, .current")) node.classList.remove("selected", "current");
  for (const { entry } of items) entry.setAttribute("aria-selected", false);
}

// Highlight the selection in the list, image and detail panel. `part` is a pair's element or a drop.
function selectItem(item, part) {
  clearSelection();
  current = { item, part };
  for (const { entry } of items) entry.tabIndex = entry === item.entry ? 0 : -1;
  item.entry.setAttribute("aria-selected", true);
  item.entry.classList.add("selected");
  item.group.classList.add("selected");
  for (const node of [...part.rects, ...part.textNodes]) node.classList.add("current");
  part.showDetails();
  part.rects[0]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  item.entry.scrollIntoView({ block: "nearest" });
  item.entry.focus({ preventScroll: true });
}

function addItem(entry, group, parts) {
  // A sentence that began on the previous page starts with elements that have no box here.
  const firstPart = parts.find((part) => part.rects.length) ?? parts[0];
  const item = { entry, group, parts, firstPart };
  entry.setAttribute("role", "option");
  entry.tabIndex = items.length ? -1 : 0;
  const findPart = (node) => parts.find((part) => part.textNodes.includes(node));
  // A space selects the word before it.
  entry.onclick = ({ target }) => selectItem(item, findPart(target) ?? findPart(target.previousSibling) ?? firstPart);
  // Only for keyboard focus: scrolling on mousedown would move the clicked word before mouseup.
  entry.onfocus = () => entry.matches(":focus-visible") && current?.item !== item && selectItem(item, firstPart);
  getById("list").append(entry);
  items.push(item);
}

function addPair(pair, ocrLayer) {
  const group = appendSvgNode(svg, "g", {});
  const parts = pair.elements.map((element) => ({
    boxes: element.boxes,
    ocrRects: drawBoxes(ocrLayer, element.has_error ? "ocr error" : "ocr", element.ocr_boxes, data.margin),
    rects: drawBoxes(group, "truth", element.boxes, data.margin / 3),
    textNodes: [],
    showDetails: () => showElementDetails(element),
  }));
  const createSegment = ([text, isDifference, elementIndex]) => {
    const node = makeElement(isDifference ? "mark" : "span", "", text);
    parts[elementIndex]?.textNodes.push(node);
    return node;
  };
  const createLine = (className, label, segments) => makeTextLine(className, label, ...segments.map(createSegment));
  const entry = makeElement("div", "entry pair", makeElement("div", "faint", pair.metadata),
    createLine("truth", "truth", pair.truth), createLine("ocr", "OCR", pair.ocr));
  if (pair.latex.length) entry.append(createLine("", "LaTeX", pair.latex));
  addItem(entry, group, parts);
}

function addDrop(drop) {
  const entry = makeElement("div", "entry drop", ...createDropDetails(drop), makeTextLine("", "", drop.text));
  const group = appendSvgNode(svg, "g", {});
  const rects = drawBoxes(group, "drop", drop.boxes, 0);
  addItem(entry, group, [{ boxes: drop.boxes, rects, ocrRects: [], textNodes: [], showDetails: () => showDetails(...createDropDetails(drop)) }]);
}

// An OCR box may cover several words, so select the part with the nearest ground truth box.
function handleClick(event) {
  const nodesAtPoint = new Set(document.elementsFromPoint(event.clientX, event.clientY));
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  const computeDistance = ({ boxes }) => Math.min(...boxes.map(([left, top, right, bottom]) =>
    Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom))));
  const hits = items.flatMap((item) => item.parts
    .filter((part) => [...part.rects, ...part.ocrRects].some((rect) => nodesAtPoint.has(rect)))
    .map((part) => [item, part]));
  hits.sort((a, b) => computeDistance(a[1]) - computeDistance(b[1]));
  if (hits.length) selectItem(...hits[0]);
}

function handleKeyDown(event) {
  const step = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || !current) return;
  event.preventDefault();
  const { item, part } = current;
  if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    const next = items[items.indexOf(item) + step] ?? item;
    selectItem(next, next.firstPart);
  } else {
    selectItem(item, item.parts[item.parts.indexOf(part) + step] ?? part);
  }
}

function showSheet(sheet) {
  [items, current] = [[], null];
  svg.replaceChildren();
  getById("list").replaceChildren();
  getById("paper").hidden = !sheet.image;
  getById("side").style.gridColumn = sheet.image ? "" : "1 / -1";
  showDetails(makeElement("span", "faint", sheet.note));
  if (sheet.image) {
    const [width, height] = sheet.size;
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    appendSvgNode(svg, "image", { href: sheet.image, width, height, preserveAspectRatio: "none" });
  }
  const ocrLayer = appendSvgNode(svg, "g", {});
  for (const word of sheet.unpaired_words) {
    drawBoxes(ocrLayer, "word", [word.box], data.margin)[0].onclick = () => {
      clearSelection();
      current = null;
      showDetails(makeElement("div", "faint", "recognized, but not part of any pair"), makeTextLine("ocr", "OCR", word.text));
    };
  }
  for (const pair of sheet.pairs) addPair(pair, ocrLayer);
  sheet.drops.forEach(addDrop);
  getById("paper").scrollTop = getById("list").scrollTop = 0;
}

svg.onclick = handleClick;
getById("list").onkeydown = handleKeyDown;
addTabs(getById("pages"), data.sheets, showSheet);
for (const box of document.querySelectorAll("[data-layer]")) {
  box.onchange = () => svg.classList.toggle(`hide-${box.dataset.layer}`, !box.checked);
}
getById("zoom").oninput = ({ target }) => (svg.style.width = `${target.value}%`);
