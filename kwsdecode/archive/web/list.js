// The list of hits and the current one. Only a change of filters changes the list, so marking never shifts its pages.

const PAGE_HITS = 50;

let listed = [];
let position = 0; // of the current hit in that list
let isPrinting = false;
let addressTimer = null;
const rowsByHit = new Map(); // the rows that are drawn

const currentHit = () => listed[position];
const currentPage = () => Math.floor(position / PAGE_HITS);

function setList(hits, currentId) {
  listed = hits;
  position = Math.max(0, hits.findIndex((hit) => hit.id === currentId));
  clearTimeout(addressTimer);
  stop();
  drawRows();
  showCurrent();
}

function select(index) {
  position = Math.max(0, Math.min(index, listed.length - 1));
  if (!rowsByHit.has(currentHit())) drawRows();
  showCurrent();
  clearTimeout(addressTimer);
  addressTimer = setTimeout(notePlaceInAddress, 200); // browsers limit how often a page may change its address
}

// A click only selects, since scrolling would put another row under the pointer.
function moveTo(index) {
  select(index);
  rowsByHit.get(currentHit()).scrollIntoView({ block: "nearest" });
}

function notePlaceInAddress() {
  const parameters = filterParameters();
  parameters.set("hit", currentHit().id);
  history.replaceState(null, "", `#${parameters}`);
}

function hitRow(hit, index) {
  const button = (className, label, act) => {
    const onclick = () => {
      select(index);
      act();
    };
    return element("button", { className, onclick }, label);
  };
  const verdicts = ["right", "wrong"].map((mark) => button(mark, mark, () => setMark(hit, mark)));
  const cells = {
    listen: [button("play", "Play", playOrStop)],
    time: [localTime(hit.time)],
    keyword: [hit.keyword],
    score: [hit.score.toFixed(2)],
    source: [element("span", { title: data.recordings[hit.recording] }, sourceLabel(hit))],
    verdict: [...(isPrinting ? [] : verdicts), element("b", { className: "print-only" }), element("small")],
  };
  const onclick = ({ target }) => target.closest("button") || select(index);
  const cell = ([className, content]) => element("td", { className }, ...content);
  return element("tr", { onclick }, ...Object.entries(cells).map(cell));
}

// One page of rows or, for printing, all of them.
function drawRows() {
  const first = isPrinting ? 0 : currentPage() * PAGE_HITS;
  const hits = isPrinting ? listed : listed.slice(first, first + PAGE_HITS);
  rowsByHit.clear();
  hits.forEach((hit, row) => rowsByHit.set(hit, hitRow(hit, first + row)));
  $("hits").replaceChildren(...rowsByHit.values());
  const pages = Math.max(1, Math.ceil(listed.length / PAGE_HITS));
  $("page").textContent = `Page ${currentPage() + 1} of ${pages}`;
  $("previous").disabled = currentPage() === 0;
  $("next").disabled = currentPage() === pages - 1;
  $("empty").hidden = listed.length > 0;
  showMarks();
}

function pressVerdicts(container, mark) {
  for (const button of container.querySelectorAll(".right, .wrong")) {
    button.setAttribute("aria-pressed", button.classList.contains(mark));
  }
}

function showMarks() {
  for (const [hit, row] of rowsByHit) {
    const mark = markOf(hit);
    pressVerdicts(row, mark);
    row.querySelector("b").textContent = mark ?? "unmarked";
    row.querySelector("small").textContent = isDisputed(hit) ? `Also marked ${opposite(mark)}` : "";
  }
  const marks = listed.map(markOf);
  const right = marks.filter((mark) => mark === "right").length;
  const wrong = marks.filter((mark) => mark === "wrong").length;
  const disputed = listed.filter(isDisputed).length;
  const disputes = disputed ? `, ${disputed} in disagreement` : "";
  $("count").textContent = `${counted(listed.length, "hit")}: ${right} right, ${wrong} wrong${disputes}`;
  $("marked").textContent = `${right + wrong} marked, ${listed.length - right - wrong} to go`;
  $("progress").value = (right + wrong) / (listed.length || 1);
  $("undo").disabled = !undoSteps.length;
  pressVerdicts($("controls"), marks[position]);
}

// A score is -log10 of the false alarms per hour of speech that are expected to score as high.
function scoreInWords(score) {
  const rounded = (number) => Number(number.toPrecision(number < 10 ? 1 : 2));
  if (score > 3) return "less than once in 1000 hours";
  if (rounded(10 ** score) > 1) return `about once in ${rounded(10 ** score)} hours`;
  return rounded(10 ** -score) > 1 ? `about ${rounded(10 ** -score)} times an hour` : "about once an hour";
}

function showCurrent() {
  const hit = currentHit();
  $("current").hidden = !hit;
  if (!hit) return;
  for (const [other, row] of rowsByHit) row.setAttribute("aria-current", other === hit);
  $("position").textContent = `Hit ${position + 1} of ${listed.length}`;
  $("current-keyword").textContent = hit.keyword;
  $("current-time").textContent = localTime(hit.time);
  $("current-score").textContent = `Score ${hit.score.toFixed(2)}: other speech scores this high ${scoreInWords(hit.score)}.`;
  $("current-source").textContent = sourceLabel(hit);
  pressVerdicts($("controls"), markOf(hit));
  loadClip(hit);
}

function showPlaying() {
  $("play-label").textContent = playing ? "Stop" : "Play";
  for (const [hit, row] of rowsByHit) row.querySelector(".play").textContent = playing?.hit === hit ? "Stop" : "Play";
}

function setPrinting(isNowPrinting) {
  if (isPrinting === isNowPrinting) return;
  isPrinting = isNowPrinting;
  drawRows();
  showCurrent();
}

addEventListener("markschange", showMarks);
addEventListener("playingchange", showPlaying);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").onchange = ({ matches }) => setPrinting(matches);
