// What the keys and buttons do, and the start of the page.

let shown = null; // what the filters chose

function showHeard({ heard, since, until }) {
  const total = (kind) => duration(heard.reduce((sum, each) => sum + each[kind] * shareWithin(each, since, until), 0));
  const isRough = data.step_minutes > 1 && (since > -Infinity || until < Infinity);
  // A page of chosen keywords does not name the recordings that have none of their hits.
  const lacksNames = $("source").value && heardStretches.some(({ recording }) => !(recording in data.recordings));
  const heading = `Heard${lacksNames ? " in recordings with hits" : ""}${isRough ? ", roughly" : ""}`;
  const amounts = `${total("speech")} of speech, ${total("music")} of music or noise, ${total("silence")} of silence`;
  $("summary").textContent = `${heading}: ${amounts}. Times are this computer's local time.`;
}

function showFiltered() {
  shown = applyFilters();
  notify();
  showHeard(shown);
  drawChart(shown);
  setList(shown.hits, Number(addressParameters().get("hit")));
}

function visit(index) {
  moveTo(index);
  if ($("autoplay").value === "clip") play();
  if ($("autoplay").value === "word") playWord();
}

function step(by) {
  notify();
  if (listed[position + by]) visit(position + by);
}

// At the end of the list, go back to any hit that was skipped.
function markAndGoOn(mark) {
  const wasUnmarked = !markOf(currentHit());
  setMark(currentHit(), mark);
  const firstUnmarked = listed.findIndex((hit) => !markOf(hit));
  const next = position + 1 < listed.length ? position + 1 : firstUnmarked;
  if (next < 0 || (wasUnmarked && firstUnmarked < 0)) {
    stop();
    notify("Every hit in this list is marked. ", element("button", { onclick: exportMarks }, "Export them"));
    return;
  }
  notify(next > position ? "" : "That was the last hit. This one was skipped.");
  visit(next);
}

function undo() {
  const ids = undoMarks();
  const index = ids.length === 1 ? listed.findIndex((hit) => hit.id === ids[0]) : -1;
  notify(ids.length ? `Undid ${counted(ids.length, "mark")}.` : "There was nothing to undo.");
  if (index >= 0) visit(index);
}

// By the id of the button. All but Undo need a current hit.
const ACTIONS = {
  "play-clip": { keys: [" "], act: playOrStop },
  "play-word": { keys: ["e"], act: playWord },
  "mark-right": { keys: ["r"], act: () => markAndGoOn("right") },
  "mark-wrong": { keys: ["w"], act: () => markAndGoOn("wrong") },
  back: { keys: ["arrowup", "k"], act: () => step(-1), repeats: true },
  skip: { keys: ["arrowdown", "j"], act: () => step(1), repeats: true },
  unmark: { keys: ["x"], act: () => setMark(currentHit(), null) },
  undo: { keys: ["u", "ctrl+z"], act: undo },
};

function onKey(event) {
  const key = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.key.toLowerCase()}`;
  if (event.target.matches("input, select")) {
    if (key === "escape" || (key === "enter" && event.target.matches("input"))) event.target.blur();
    return;
  }
  if (event.altKey || (key === " " && event.target.matches("button, summary"))) return;
  const action = Object.values(ACTIONS).find(({ keys }) => keys.includes(key));
  if (!action || !(currentHit() || action === ACTIONS.undo)) return;
  event.preventDefault();
  if (!event.repeat || action.repeats) action.act(); // a key that is held down must not mark hits unheard
}

// A control that was used with the mouse hands the keyboard back, so that the keys above work at once.
let isUsingPointer = false;
addEventListener("pointerdown", () => (isUsingPointer = true));
addEventListener("keydown", () => (isUsingPointer = false));
addEventListener("click", ({ target }) => isUsingPointer && target.closest("button, summary")?.blur());
addEventListener("change", ({ target }) => isUsingPointer && target.closest("select, [type=date]")?.blur());
addEventListener("keydown", onKey);

for (const [id, { act }] of Object.entries(ACTIONS)) $(id).onclick = () => act();
$("previous").onclick = () => moveTo((currentPage() - 1) * PAGE_HITS);
$("next").onclick = () => moveTo((currentPage() + 1) * PAGE_HITS);
$("export").onclick = exportMarks;
$("csv").onclick = () => saveCsv(listed);
$("load").onclick = () => $("file").click();
$("file").onchange = async () => {
  const [file] = $("file").files;
  if (file) await loadMarks(file);
  $("file").value = ""; // so that the same file can be chosen again
};

addEventListener("filterschange", showFiltered);
addEventListener("popstate", readAddress);
addEventListener("pageshow", ({ persisted }) => persisted && refreshMarks());
addEventListener("resize", () => {
  drawChart(shown);
  drawWaveform();
});
$("title").textContent = data.title;
document.title = `Keyword hits in ${data.title}`;
$("overview").open = matchMedia("(min-width: 60rem)").matches; // on a phone, the hits come first
readAddress();
