const ROWS_PER_PAGE = 50;
const SAVED_NOTICE = "Saved. Run ocrpairs correct again on the uncorrected files, and give the downloaded file to --decisions.";
const formatNumber = (value) => value.toLocaleString("en");

// A paginated list. `getSubject` returns the group or change that a decision on an item applies to.
class List {
  constructor(id, getSubject, createContents, onMove = () => {}) {
    Object.assign(this, { node: getById(id), getSubject, createContents, onMove, items: [], rows: [] });
  }

  setItems(items) {
    Object.assign(this, { items, firstIndex: -1 });
    this.moveTo(0);
  }

  moveTo(position, focus = false) {
    const previous = this.current;
    this.position = Math.max(Math.min(position, this.items.length - 1), 0);
    this.current = this.items[this.position];
    const firstIndex = this.position - (this.position % ROWS_PER_PAGE);
    if (firstIndex !== this.firstIndex) this.renderRows(firstIndex);
    this.updateRowStates();
    if (this.current !== previous) this.onMove(this.current);
    if (focus) {
      active = this;
      this.rows[this.position - firstIndex]?.focus();
      storePosition();
    }
  }

  renderRows(firstIndex) {
    this.firstIndex = firstIndex;
    this.rows = this.items.slice(firstIndex, firstIndex + ROWS_PER_PAGE).map((item, index) => {
      const buttons = ["Accept", "Reject"].map((label) => {
        const decision = label.toLowerCase();
        const button = makeElement("button", decision, label);
        button.tabIndex = -1;
        button.onclick = () => {
          const subject = this.getSubject(item);
          setDecision(subject, getDecision(subject) === decision ? undefined : decision);
          refreshView();
        };
        return button;
      });
      const row = makeElement("div", "row", ...this.createContents(item, firstIndex + index), makeElement("span", "verdicts", ...buttons));
      row.onclick = () => this.moveTo(firstIndex + index, true);
      row.onfocus = () => (active = this);
      return row;
    });
    this.node.replaceChildren(...this.rows, this.createFooter());
    this.node.scrollTop = 0;
  }

  createFooter() {
    if (this.items.length <= ROWS_PER_PAGE) return this.items.length ? "" : makeElement("p", "faint", "None.");
    const last = this.firstIndex + this.rows.length;
    const createPageButton = (label, targetIndex) => {
      const button = makeElement("button", "", label);
      button.disabled = targetIndex < 0 || targetIndex >= this.items.length;
      button.onclick = () => this.moveTo(targetIndex, true);
      return button;
    };
    const positionLabel = makeElement("span", "faint", `${formatNumber(this.firstIndex + 1)} to ${formatNumber(last)} of ${formatNumber(this.items.length)}`);
    return makeElement("div", "pages", createPageButton("Previous", this.firstIndex - ROWS_PER_PAGE), positionLabel, createPageButton("Next", last));
  }

  updateRowStates() {
    this.rows.forEach((row, index) => {
      const subject = this.getSubject(this.items[this.firstIndex + index]);
      const decision = getDecision(subject);
      const isCurrent = this.firstIndex + index === this.position;
      const inherited = this === sample ? undefined : getDecision({ before: subject.before, after: subject.after });
      row.dataset.verdict = decision ?? inherited ?? "";
      row.tabIndex = isCurrent ? 0 : -1;
      row.setAttribute("aria-current", isCurrent);
      for (const button of row.querySelectorAll("button")) button.setAttribute("aria-pressed", button.className === decision);
    });
  }

  decideCurrentItem(decision) {
    if (!this.current) return;
    setDecision(this.getSubject(this.current), decision);
    this.moveTo(this.position + (decision ? 1 : 0), true);
    refreshView();
  }
}

const showLineBreaks = (text) => text.replace(/\s+/g, (space) => (/[\n\r\f]/.test(space) ? "↵" : " "));
const createEditNodes = (before, after) => [makeElement("del", "", before), " → ", makeElement("ins", "", after)];
const getGroupSubject = ([before, after]) => ({ before, after });

function createGroupContents([before, after, count]) {
  return [makeElement("span", "count", formatNumber(count)), makeElement("span", "body words", ...createEditNodes(before, after))];
}

function getChangeSubject([before, after, change]) {
  const [file, page, line, start, left, , , right] = data.changes[change];
  return { before, after, file: data.files[file][0], page, line, start, left, right };
}

function createChangeContents([, , change]) {
  const [file, page, line, , left, before, after, right, confidence, crops] = data.changes[change];
  const [path, name] = data.files[file];
  const positionLabel = makeElement("div", "faint", `${name}${page ? `, page ${page}` : ""}, line ${line} · confidence ${confidence.toFixed(2)}`);
  positionLabel.title = path;
  const collapseWhitespace = (text) => text.replace(/\s+/g, " ");
  // Exclude trailing whitespace from the edit if both sides have it, as a space or a line break.
  const space = /\s$/.test(before) && /\s$/.test(after) ? " " : "";
  const sides = [before, after].map((text) => showLineBreaks(space ? text.trimEnd() : text));
  const words = makeElement("div", "words", collapseWhitespace(left), ...createEditNodes(...sides), space, collapseWhitespace(right));
  return [makeElement("div", "body", makeElement("div", "crops", ...crops.map(createCrop)), words, positionLabel)];
}

const getSampleSubject = (item) => ({ ...getChangeSubject(item), in_sample: true });
const createSampleContents = (item, index) => [makeElement("span", "count", `${index + 1}.`), ...createChangeContents(item)];

function createCrop([dataUri, sides]) {
  const image = Object.assign(makeElement("img", ""), { src: dataUri, alt: "Scan of the changed text" });
  const frame = makeElement("span", "frame");
  ["left", "top", "width", "height"].forEach((side, index) => (frame.style[side] = `${sides[index]}%`));
  return makeElement("span", "crop", image, frame);
}

function showGroup(group) {
  const [before, after, count, exampleIndexes] = group ?? ["", "", 0, []];
  const note = formatCount(count, "time") + (exampleIndexes.length < count ? `; ${formatNumber(exampleIndexes.length)} are shown, chosen at random` : "");
  getById("group-title").replaceChildren(...(group ? [makeElement("span", "words", ...createEditNodes(before, after)), " ", makeElement("span", "faint", note)] : []));
  examples.setItems(exampleIndexes.map((change) => [before, after, change]));
}

function refreshView() {
  for (const list of [groups, examples, sample]) list.updateRowStates();
  getById("estimate").textContent = describeEstimate(data.sample.map(getChangeSubject).map(findRecord), data.total);
  if (!isSaved && getById("notice").textContent === SAVED_NOTICE) showNotice("");
  const [groupCount, changeCount] = ["groups", "changes"].map((kind) => listDecisions(kind).length);
  const decided = `${formatCount(groupCount, "group")} and ${formatCount(changeCount, "single change")} decided`;
  getById("progress").textContent = decided + (isSaved ? "" : ", not yet saved");
}

function showNotice(message) {
  Object.assign(getById("notice"), { textContent: message, hidden: !message });
}

function handleSave() {
  saveDecisions();
  showNotice(SAVED_NOTICE);
  refreshView();
}

const examples = new List("examples", getChangeSubject, createChangeContents);
const groups = new List("groups", getGroupSubject, createGroupContents, showGroup);
const sample = new List("sample", getSampleSubject, createSampleContents);
let active = groups;
let refreshRequest;
const focusList = (list) => list.moveTo(list.position, true);

const lists = { groups, examples, sample };
const positionKey = `ocrpairs-review-position:${data.digest}`;

// Session storage keeps each tab's own position, and local storage the last one for a new tab.
function storePosition() {
  const indexes = Object.values(lists).map((list) => list.position);
  const position = JSON.stringify({ query: getById("search").value, indexes, activeId: active.node.id });
  tryStorage(() => [sessionStorage, localStorage].forEach((storage) => storage.setItem(positionKey, position)));
}

function restorePosition({ query, indexes, activeId }) {
  getById("search").value = query;
  filterGroups();
  Object.values(lists).forEach((list, index) => list.moveTo(indexes[index]));
  if (activeId === "sample") getById("tabs").lastElementChild.click();
  focusList(lists[activeId]);
}

function filterGroups() {
  const query = getById("search").value.trim().toLowerCase();
  groups.setItems(data.groups.filter(([before, after]) => `${before}\n${after}`.toLowerCase().includes(query)));
}

const storedPosition = tryStorage(() => JSON.parse(sessionStorage.getItem(positionKey) ?? localStorage.getItem(positionKey)));
sample.setItems(data.sample);
groups.setItems(data.groups);
addTabs(getById("tabs"), [{ name: "Groups", list: groups }, { name: "Random sample", list: sample }], ({ list }) => {
  getById("by-group").hidden = list !== groups;
  getById("by-sample").hidden = list !== sample;
  focusList(list);
});
if (storedPosition) restorePosition(storedPosition);
refreshView();

addEventListener("storage", ({ key }) => {
  readStorageItem(key);
  // Loading a file in another tab raises an event per record, so update once per frame.
  cancelAnimationFrame(refreshRequest);
  refreshRequest = requestAnimationFrame(refreshView);
});

getById("save").onclick = handleSave;
getById("load").onclick = () => getById("chosen").click();
getById("chosen").onchange = async ({ target }) => {
  const [file] = target.files;
  try {
    const conflictCount = loadDecisions(await file.text());
    showNotice(conflictCount ? `Loaded ${file.name}, except ${formatCount(conflictCount, "decision")} that you had decided otherwise.` : "");
  } catch (error) {
    showNotice(`${file.name} was not loaded: ${error.message}`);
  }
  target.value = "";
  refreshView();
};
getById("search").oninput = () => {
  filterGroups();
  storePosition();
};

const createMoveAction = (rows) => () => active.moveTo(active.position + rows, true);
const KEYS = {
  arrowdown: createMoveAction(1),
  arrowup: createMoveAction(-1),
  j: createMoveAction(1),
  k: createMoveAction(-1),
  pagedown: createMoveAction(ROWS_PER_PAGE),
  pageup: createMoveAction(-ROWS_PER_PAGE),
  arrowright: () => active === groups && focusList(examples),
  arrowleft: () => active === examples && focusList(groups),
  a: () => active.decideCurrentItem("accept"),
  r: () => active.decideCurrentItem("reject"),
  u: () => active.decideCurrentItem(undefined),
  s: handleSave,
  t: () => getById("tabs").querySelector("[aria-pressed=false]").click(),
  "/": () => getById("search").focus(),
};
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const leavesSearch = ["Enter", "ArrowDown"].includes(event.key) && (() => focusList(groups));
  const action = event.target === getById("search") ? leavesSearch : KEYS[event.key.toLowerCase()];
  if (action) {
    event.preventDefault();
    action();
  }
});
