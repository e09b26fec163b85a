"use strict";

const CONFIG = { displayModeBar: false, responsive: true };
const FONT = { family: "system-ui, sans-serif", color: "#1d2430" };
const STEP_COLORS = ["#d5dbe5", "#a9c4e4", "#6ea5dd", "#2f7fd0", "#0b4a8f"];

const showWhitespace = (text) => (text === "" ? "∅" : text.replaceAll(" ", "␣"));
const truncateLabel = (text) => (text.length > 14 ? `${text.slice(0, 13)}…` : text);
// Plotly interprets HTML tags and links in labels.
const escapeHtml = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function drawYears() {
  const years = Object.keys(data.years);
  if (!years.length) return;
  const traces = Object.keys(data.years[years[0]]).map((step, index) => ({
    type: "bar",
    name: step,
    x: years,
    y: years.map((year) => data.years[year][step]),
    marker: { color: STEP_COLORS[index] },
  }));
  Plotly.newPlot("years", traces, {
    height: 260,
    font: FONT,
    barmode: "overlay",
    hovermode: "x unified",
    margin: { l: 50, r: 10, t: 10, b: 50 },
    xaxis: { type: "category" },
    yaxis: { title: { text: "papers" } },
  }, CONFIG);
}

const entries = { character: new Map(), word: new Map() };
for (const [unit, truth, occurrenceCount, errorCount, errors] of data.ocrErrors) {
  entries[unit].set(truth, { unit, truth, occurrenceCount, errorCount, errors });
}

const formatPercent = (count, total) => `${Number(((100 * count) / total).toPrecision(2))}%`;
const formatConfusion = (entry, [ocr]) => `${showWhitespace(entry.truth)} → ${showWhitespace(ocr)}`;

function describeError(entry, error) {
  const denominatorLabel = entry.truth === "" ? "all characters" : `all “${showWhitespace(entry.truth)}”`;
  const percentage = formatPercent(error[1], entry.occurrenceCount);
  return `${formatConfusion(entry, error)}: ${formatCount(error[1], "time")}, ${percentage} of ${denominatorLabel}`;
}

function showExamples(entry, error) {
  const createLine = (className, label, [before, edit, after]) =>
    makeTextLine(className, label, before, makeElement("mark", "focus", edit), after);
  const examples = error[2].map(([source, truth, ocr]) =>
    makeElement("div", "example", makeElement("div", "faint", source), createLine("truth", "truth", truth), createLine("ocr", "OCR", ocr)));
  if (!examples.length) examples.push(makeElement("p", "faint", "No example of this error is stored."));
  getById("examples").replaceChildren(makeElement("h3", "", describeError(entry, error)), ...examples);
}

// A query may match several entries: a word, a character, and its subscript or superscript.
function showEntries(selectedEntries, initialError) {
  const buttons = new Map();
  const sections = selectedEntries.map((entry) => {
    const subject = entry.truth === "" ? "Insertions" : `The ${entry.unit} “${showWhitespace(entry.truth)}”`;
    const counts = `${entry.errorCount.toLocaleString("en")} errors in ${entry.occurrenceCount.toLocaleString("en")}`;
    const row = makeElement("div", "readings");
    for (const error of entry.errors) {
      const button = makeElement("button", "", `${showWhitespace(error[0])} `, makeElement("small", "", `×${error[1]}`));
      button.onclick = () => {
        for (const other of buttons.values()) other.setAttribute("aria-pressed", other === button);
        showExamples(entry, error);
        if (button === document.activeElement) getById("examples").scrollIntoView({ block: "nearest" });
      };
      buttons.set(error, row.appendChild(button));
    }
    return makeElement("div", "", makeElement("p", "", `${subject}: ${counts}`), row);
  });
  getById("readings").replaceChildren(...sections);
  getById("examples").replaceChildren();
  (buttons.get(initialError) ?? [...buttons.values()][0])?.click();
}

function selectConfusion(entry, error) {
  getById("choice").value = "";
  showEntries([entry], error);
  getById("examples").scrollIntoView({ block: "nearest" });
}

// `alpha` and `\alpha` match α, and α matches its subscript. Case-sensitive matches come first.
function findCharactersByName(query) {
  const name = query.normalize("NFKC").replace(/^\\(?=.)/, "");
  const findMatches = (predicate) =>
    [...entries.character.values()].filter(({ truth }) => data.characterNames[truth].some(predicate));
  const matchesIgnoringCase = (other) => name.length > 1 && other.toLowerCase() === name.toLowerCase();
  return [...findMatches((other) => other === name), ...findMatches(matchesIgnoringCase)];
}

function handleSearchInput({ target: { value } }) {
  const truth = value === "∅" ? "" : (value.trim() || value).replace("␣", " ");
  const exact = Object.values(entries).flatMap((byTruth) => byTruth.get(truth) ?? []);
  const matches = [...new Set([...exact, ...findCharactersByName(truth)])];
  if (!value) return;
  showEntries(matches);
  if (matches.length) getById("chosen").scrollIntoView({ block: "nearest" });
  if (!matches.length) getById("readings").append(`“${truth}” is not among the words and characters that were counted.`);
}

function createAxis(title, labels) {
  return {
    title: { text: title, standoff: 10 },
    tickvals: labels.map((_, index) => index),
    ticktext: labels.map((label) => escapeHtml(truncateLabel(showWhitespace(label)))),
    tickfont: { size: 11 },
    ticklabeloverflow: "allow",
    automargin: true,
    fixedrange: true,
    zeroline: false,
    gridcolor: "#eef0f4",
  };
}

async function drawMatrix(matrix) {
  const asPercentage = getById("as-share").checked;
  const createGrid = () => matrix.rows.map(() => matrix.columns.map(() => null));
  const [cells, values, texts] = [createGrid(), createGrid(), createGrid()];
  matrix.rows.forEach((truth, row) => {
    const entry = entries[matrix.unit].get(truth);
    for (const error of entry.errors) {
      const column = matrix.columns.indexOf(error[0]);
      if (column < 0) continue;
      cells[row][column] = [entry, error];
      values[row][column] = Math.log10(asPercentage ? (100 * error[1]) / entry.occurrenceCount : error[1]);
      texts[row][column] = escapeHtml(describeError(entry, error));
    }
  });
  const topCells = cells.flat().filter(Boolean).sort((a, b) => b[1][1] - a[1][1]).slice(0, 10);
  getById("top-confusions").replaceChildren(...topCells.map((cell) => {
    const button = makeElement("button", "", formatConfusion(...cell));
    button.onclick = () => selectConfusion(...cell);
    return button;
  }));
  Plotly.purge("matrix");
  if (!topCells.length) {
    showEntries([]);
    getById("readings").append("This group has no OCR errors.");
    return;
  }
  showEntries([topCells[0][0]], topCells[0][1]);

  const ticks = [-4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => [`1e${power}`, `3e${power}`].map(Number));
  const isWordMatrix = matrix.unit === "word";
  const plot = await Plotly.newPlot("matrix", [{
    type: "heatmap",
    z: values,
    text: texts,
    hoverinfo: "text",
    hoverongaps: false,
    xgap: 1,
    ygap: 1,
    colorscale: [[0, "#fbd9b5"], [0.5, "#e8702a"], [1, "#5c1500"]],
    colorbar: {
      thickness: 10,
      outlinewidth: 0,
      tickvals: ticks.map(Math.log10),
      ticktext: ticks.map((tick) => (asPercentage ? `${tick}%` : tick.toLocaleString("en"))),
    },
  }], {
    height: Math.max(320, 110 + 14 * matrix.rows.length),
    font: FONT,
    margin: { l: 50, r: 10, t: 50, b: 10 },
    xaxis: { ...createAxis("OCR output", matrix.columns), side: "top", tickangle: isWordMatrix ? -90 : 0 },
    yaxis: { ...createAxis("ground truth", matrix.rows), autorange: "reversed" },
  }, CONFIG);
  plot.on("plotly_click", ({ points: [{ x, y }] }) => cells[y][x] && selectConfusion(...cells[y][x]));
}

function setUpMatrices() {
  getById("confusions").hidden = !data.matrices.length;
  getById("choice").oninput = handleSearchInput;
  addTabs(getById("tabs"), data.matrices, (matrix) => {
    getById("as-share").onchange = () => drawMatrix(matrix);
    drawMatrix(matrix);
  });
}

function showFailures() {
  for (const { reason, meaning, count, papers } of data.failures) {
    const entries = papers.map(([id, metadata, explanation, log]) =>
      makeElement("div", "paper", makeElement("b", "", id), " ", makeElement("span", "faint", metadata),
        makeElement("div", "", explanation.slice(meaning.length)), log && makeElement("pre", "", log)));
    if (count > papers.length) {
      entries.push(makeElement("p", "faint", `${formatCount(count - papers.length, "more paper")} in papers/*.avro`));
    }
    const summary = makeElement("summary", "", makeElement("b", "", count.toLocaleString("en")), ` ${meaning} `,
      makeElement("span", "faint", reason));
    getById("losses").append(makeElement("details", "", summary, makeElement("div", "", ...entries)));
  }
}

drawYears();
setUpMatrices();
showFailures();
