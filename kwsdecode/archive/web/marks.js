// The marks, which the browser keeps between visits and shares with every page of the same database.
// A record has the fields of Mark in marks_file.py. Each hit has a key of its own, so tabs cannot overwrite each other.

const MARK_PREFIX = `kwsdecode mark ${data.database} `;
const VERSION_1_KEY = `kwsdecode marks ${data.database}`;
const UNMARKED = { mark: null, marked: 0, replaces: [], disputed: null };

const ownRecords = new Map(); // by the hit's id, including hits that are not on this page
const unkeptIds = new Set(); // of the records that the browser would not store
const undoSteps = [];
let hasUnsavedMarks = false;
let announcementTimer = null;

const recordFrom = ({ mark, marked = 0, replaces = [], disputed = null }) => ({ mark, marked, replaces, disputed });
const announceMarks = () => dispatchEvent(new Event("markschange"));
const opposite = (mark) => (mark === "right" ? "wrong" : "right");

function readStorage() {
  try {
    const version1 = JSON.parse(localStorage.getItem(VERSION_1_KEY)) ?? {};
    const kept = new Map(Object.entries(version1).map(([id, mark]) => [Number(id), recordFrom({ mark })]));
    for (const key of Object.keys(localStorage).filter((key) => key.startsWith(MARK_PREFIX))) {
      kept.set(Number(key.slice(MARK_PREFIX.length)), JSON.parse(localStorage.getItem(key)));
    }
    for (const [id, record] of kept) {
      if (!unkeptIds.has(id)) ownRecords.set(id, record);
    }
  } catch {
    $("unkept").hidden = false;
  }
}

function writeRecord(id, record) {
  ownRecords.set(id, record);
  try {
    localStorage.setItem(MARK_PREFIX + id, JSON.stringify(record));
    unkeptIds.delete(id);
  } catch {
    unkeptIds.add(id);
    hasUnsavedMarks = true;
    $("unkept").hidden = false;
  }
}

// A hit's mark in this browser or, failing that, in the database. If the two differ, they are in disagreement.
function recordOf(id) {
  const own = ownRecords.get(id) ?? UNMARKED;
  const hit = hitsById.get(id);
  if (!hit?.mark) return own;
  const isOverruled = (time) => own.replaces.includes(time);
  if (own.mark === hit.mark) {
    const isOpen = hit.disputed !== null && !isOverruled(hit.disputed);
    return isOpen ? { ...own, disputed: hit.disputed } : own;
  }
  if (isOverruled(hit.marked)) return own;
  return own.mark ? { ...own, disputed: hit.marked } : recordFrom(hit);
}

const markOf = (hit) => recordOf(hit.id).mark;
const isDisputed = (hit) => recordOf(hit.id).disputed !== null;

// Write a Map of records, as one step that can be undone.
function changeRecords(records) {
  const step = [...records].map(([id, after]) => ({ id, before: ownRecords.get(id) ?? UNMARKED, after }));
  if (step.length) undoSteps.push(step);
  for (const { id, after } of step) writeRecord(id, after);
  announceMarks();
}

// Give a hit a mark, or null for none. This overrules every mark of it that the page shows.
function setMark(hit, mark) {
  const seen = recordOf(hit.id);
  if (seen.mark === mark && seen.disputed === null) return;
  const replaces = new Set(seen.replaces);
  if (seen.mark) replaces.add(seen.marked);
  if (seen.disputed !== null) replaces.add(seen.disputed);
  if (hit.mark) replaces.add(hit.marked);
  changeRecords(new Map([[hit.id, { mark, marked: Date.now() / 1000, replaces: [...replaces], disputed: null }]]));
}

// Returns the ids of the hits that changed. What another tab has marked since is left alone.
function undoMarks() {
  const isUntouched = ({ id, after }) => JSON.stringify(ownRecords.get(id)) === JSON.stringify(after);
  const changes = (undoSteps.pop() ?? []).filter(isUntouched);
  for (const { id, before } of changes) writeRecord(id, before);
  announceMarks();
  return changes.map(({ id }) => id);
}

function refreshMarks() {
  readStorage();
  announceMarks();
}

addEventListener("storage", ({ key, newValue }) => {
  if (!key?.startsWith(MARK_PREFIX) || !newValue) return;
  ownRecords.set(Number(key.slice(MARK_PREFIX.length)), JSON.parse(newValue));
  clearTimeout(announcementTimer); // another tab may load thousands of marks, and each has an event of its own
  announcementTimer = setTimeout(announceMarks, 20);
});
addEventListener("focus", refreshMarks); // a page that the browser had put to sleep has missed those events
addEventListener("beforeunload", (event) => hasUnsavedMarks && event.preventDefault());
readStorage();
