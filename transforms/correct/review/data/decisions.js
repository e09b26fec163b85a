"use strict";

// One record per group or single change, in its saved form, so records of other logs are preserved.
// A record without `decision` is a tombstone, which stops an older file from restoring the decision.
const records = new Map();
// Keyed by the log's path: a rerun's log omits the rejected changes, whose decisions must persist.
const recordPrefix = `ocrpairs-review-record:${JSON.stringify(data.logPath)}`;
const unsavedKey = `ocrpairs-review-unsaved:${data.logPath}`;
let isSaved = true;

const getRecordKind = (subject) => ("file" in subject ? "changes" : "groups");
const getRecordKey = (s) => JSON.stringify([s.before.normalize(), s.after.normalize(), s.file, s.page, s.line, s.start]);
// Files of earlier releases have no `decided_at`, and count as older than any record that has.
const getTimestamp = (record) => Date.parse(record?.decided_at) || 0;
const listDecisions = (kind) => [...records.values()].filter((record) => record.decision && getRecordKind(record) === kind);

// As in `correct --decisions`, a decision holds only where the text around the change is the same.
function findRecord(subject) {
  const record = records.get(getRecordKey(subject));
  if (record?.left === undefined || (record.left === subject.left && record.right === subject.right)) return record;
}

const getDecision = (subject) => findRecord(subject)?.decision;

// Browser storage is only a backup for closed tabs. It throws if it is full or disabled.
function tryStorage(action) {
  try {
    return action();
  } catch {}
}

// Each record has its own storage key, so that tabs never overwrite each other's decisions.
function storeRecord(record) {
  records.set(getRecordKey(record), record);
  tryStorage(() => localStorage.setItem(recordPrefix + getRecordKey(record), JSON.stringify(record)));
}

function setSaved(value) {
  isSaved = value;
  tryStorage(() => localStorage.setItem(unsavedKey, !value));
}

function readStorageItem(key) {
  if (key === unsavedKey) isSaved = localStorage.getItem(key) !== "true";
  const record = key?.startsWith(recordPrefix) && JSON.parse(localStorage.getItem(key));
  if (record && getTimestamp(record) >= getTimestamp(records.get(getRecordKey(record)))) records.set(getRecordKey(record), record);
}

const readStorage = () => tryStorage(() => Object.keys(localStorage).forEach(readStorageItem));

function setDecision(subject, decision) {
  const timestamp = Math.max(Date.now(), getTimestamp(records.get(getRecordKey(subject))) + 1);
  storeRecord({ ...subject, decision, decided_at: new Date(timestamp).toISOString() });
  setSaved(false);
}

// Accept the same records as `correct --decisions`, including those of hand-written files.
function parseRecord(stored, kind) {
  const record = { ...stored, decision: String(stored?.decision).trim().toLowerCase() };
  const textFields = ["before", "after"];
  const numberFields = kind === "changes" ? ["page", "line", "start"] : [];
  if (kind === "changes") {
    textFields.push("file");
    record.page ??= 0;
  } else {
    for (const field of ["file", "page", "line", "start", "left", "right"]) delete record[field];
  }
  for (const field of numberFields) record[field] = Number.parseInt(record[field]);
  const invalidField = textFields.find((field) => typeof record[field] !== "string")
    ?? numberFields.find((field) => Number.isNaN(record[field]))
    ?? (["accept", "reject"].includes(record.decision) ? undefined : "decision");
  if (invalidField) throw new Error(`invalid "${invalidField}" in ${JSON.stringify(stored).slice(0, 200)}`);
  return record;
}

// Merge a decisions file, or throw without changing any state. The newer record wins, or on a tie the
// existing one. Return the number of the file's decisions that a different decision overrides.
function loadDecisions(text) {
  const stored = JSON.parse(text);
  if (String(stored?.format_version) !== String(data.formatVersion)) {
    throw new Error(`"format_version" must be ${data.formatVersion}, got ${stored?.format_version}`);
  }
  const parsed = ["groups", "changes"].flatMap((kind) => [...(stored[kind] ?? [])].map((item) => parseRecord(item, kind)));
  const loaded = new Map(parsed.map((record) => [getRecordKey(record), record]));
  let conflictCount = 0;
  for (const [key, record] of loaded) {
    const existing = records.get(key);
    if (!existing || getTimestamp(record) > getTimestamp(existing)) storeRecord(record);
    else if (record.decision !== existing.decision) conflictCount++;
  }
  setSaved([...records].every(([key, record]) => record.decision === loaded.get(key)?.decision));
  return conflictCount;
}

// Oldest first: of two decisions that name one file differently, `correct` uses the later.
function formatDecisions() {
  const formatList = (kind) => listDecisions(kind)
    .sort((a, b) => getTimestamp(a) - getTimestamp(b))
    .map((record) => `\n  ${JSON.stringify(record)}`);
  return `{"format_version": ${data.formatVersion},\n "groups": [${formatList("groups")}],\n "changes": [${formatList("changes")}]}\n`;
}

function saveDecisions() {
  readStorage();
  const link = makeElement("a", "");
  link.href = URL.createObjectURL(new Blob([formatDecisions()], { type: "application/json" }));
  link.download = "decisions.json";
  link.click();
  setSaved(true);
}

readStorage();
// Pages of earlier releases stored a whole decisions file under one key.
tryStorage(() => {
  const legacyKey = `ocrpairs-review-${data.digest}`;
  if (!localStorage.getItem(legacyKey)) return;
  loadDecisions(localStorage.getItem(legacyKey));
  setSaved(false);
  localStorage.removeItem(legacyKey);
});
addEventListener("beforeunload", (event) => isSaved || event.preventDefault());
