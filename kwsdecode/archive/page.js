"use strict";
const PAGE_HITS = 50, MOST_BARS = 90, MOST_CHART_ROWS = 30;
const BIN_SECONDS = { "15 minutes": 900, hour: 3600, "6 hours": 21600, day: 86400, week: 604800, "30 days": 2592000 };
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const storageKey = `kwsdecode marks ${data.database}`;
let marks = {}, page = 0, playing = null;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children); // strings become text, never markup
  return made;
}

const zoneSeconds = (time) => -60 * new Date(time * 1000).getTimezoneOffset();
const localTime = (time) => new Date((time + zoneSeconds(time)) * 1000).toISOString().slice(0, 19).replace("T", " ");
const offset = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const total = (rows, column) => rows.reduce((sum, row) => sum + row[column], 0);
const duration = (seconds) => (seconds < 3600 ? `${(seconds / 60).toFixed(1)} minutes` : `${(seconds / 3600).toFixed(1)} hours`);

// The browser keeps the marks between visits, and other pages of this database share them.
function storeMarks(changes) {
  try {
    marks = { ...marks, ...JSON.parse(localStorage.getItem(storageKey)), ...changes };
    localStorage.setItem(storageKey, JSON.stringify(marks));
  } catch {
    Object.assign(marks, changes);
    $("notice").textContent = "This browser keeps no marks. Export them before you leave.";
  }
}

function filtered() {
  const limit = (id, otherwise) => ($(id).value ? new Date($(id).value) / 1000 : otherwise);
  const since = limit("since", -Infinity), until = limit("until", Infinity);
  const source = $("source").value.toLowerCase(), keyword = $("keyword").value, mark = $("mark").value;
  const within = (recording, time) => time >= since && time < until && (data.recordings[recording] ?? "").toLowerCase().includes(source);
  const hits = data.hits.filter((hit) => within(hit.recording, hit.time) && (!keyword || hit.keyword === keyword)
    && !(hit.score < $("score").valueAsNumber) && (!mark || (marks[hit.id] || "unmarked") === mark));
  return { hits, heard: data.heard.filter(([recording, time]) => within(recording, time)) };
}

function drawChart({ hits, heard }) {
  const times = [...hits.map((hit) => hit.time), ...heard.map((row) => row[1])].sort((a, b) => a - b);
  $("chart").replaceChildren();
  $("scale").textContent = "";
  if (!times.length) return;
  const span = times.at(-1) - times[0], sizes = Object.entries(BIN_SECONDS);
  const [unit, size] = sizes.find(([, seconds]) => span / seconds < MOST_BARS)
    ?? [`${Math.ceil(span / MOST_BARS / 86400)} days`, Math.ceil(span / MOST_BARS / 86400) * 86400];
  const first = times[0] - ((times[0] + zoneSeconds(times[0])) % size);
  const count = Math.max(12, Math.floor((times.at(-1) - first) / size) + 1);
  const minute = (bin) => localTime(first + bin * size).slice(0, 16);

  function addRow(label, events, describe, className) {
    const bins = Array(count).fill(0);
    for (const [time, amount] of events) bins[Math.floor((time - first) / size)] += amount;
    const highest = Math.max(...bins) || 1;
    const bars = bins.map((value, bin) => {
      const bar = element("div", { title: `${minute(bin)}: ${describe(value)}` });
      bar.style.height = `${(100 * value) / highest}%`;
      bar.onclick = () => {
        [$("since").value, $("until").value] = [minute(bin), minute(bin + 1)];
        refilter();
      };
      return bar;
    });
    $("chart").append(element("span", {}, label), element("div", { className }, ...bars));
  }

  const byKeyword = new Map();
  for (const hit of hits) (byKeyword.get(hit.keyword) ?? byKeyword.set(hit.keyword, []).get(hit.keyword)).push([hit.time, 1]);
  for (const [keyword, events] of [...byKeyword].sort((a, b) => b[1].length - a[1].length).slice(0, MOST_CHART_ROWS))
    addRow(`${keyword} (${events.length})`, events, (value) => `${value} hits`, "bars");
  addRow(element("small", {}, "speech heard"), heard.map((row) => [row[1], row[2]]), duration, "bars speech");
  const ticks = [0, count / 2, count].map((bin) => element("span", {}, minute(bin)));
  $("chart").append(element("span"), element("div", { className: "ticks" }, ...ticks));
  const cut = byKeyword.size > MOST_CHART_ROWS ? `; the ${MOST_CHART_ROWS} most frequent keywords` : "";
  $("scale").textContent = `a bar for each ${unit}, each row on its own scale${cut}; click a bar to zoom in`;
}

function stop() {
  $("player").pause();
  if (playing) playing.textContent = "Play", (playing.ariaPressed = "false");
  playing = null;
}

function play(hit, button) {
  const again = playing === button;
  stop();
  if (again) return;
  $("player").src = `data:audio/mpeg;base64,${$(`clip${hit.id}`).textContent}`;
  $("player").play().catch((error) => error.name === "AbortError" || ($("notice").textContent = error.message));
  playing = Object.assign(button, { textContent: "Stop", ariaPressed: "true" });
}

function hitRow(hit) {
  const listen = element("button", { className: "play", onclick: () => play(hit, listen) }, "Play");
  const verdicts = ["right", "wrong"].map((mark) => element("button", { className: mark, value: mark }, mark));
  const show = () => verdicts.forEach((button) => (button.ariaPressed = String(marks[hit.id] === button.value)));
  for (const button of verdicts)
    button.onclick = () => { // the row stays where it is until the filters change, so that a slip can be undone
      storeMarks({ [hit.id]: marks[hit.id] === button.value ? null : button.value });
      show();
      showCount(filtered().hits);
    };
  show();
  const name = data.recordings[hit.recording], isFile = !name.includes("://") && name !== "-";
  const source = element("span", { title: name }, isFile ? `${name.split("/").slice(-2).join("/")} at ${offset(hit.start)}` : name);
  const cells = [[listen], [localTime(hit.time)], [hit.keyword], [hit.score.toFixed(2)], verdicts, [source]];
  return element("tr", {}, ...cells.map((content) => element("td", {}, ...content)));
}

function showCount(hits) {
  const marked = (mark) => hits.filter((hit) => marks[hit.id] === mark).length;
  $("count").textContent = `${hits.length} hits: ${marked("right")} right, ${marked("wrong")} wrong`;
}

function draw() {
  stop();
  const shown = filtered(), { hits, heard } = shown, order = $("order").value;
  if (order !== "time") hits.sort((a, b) => (order === "score" ? b.score - a.score : b.time - a.time));
  const pages = Math.max(1, Math.ceil(hits.length / PAGE_HITS));
  page = Math.min(page, pages - 1);
  const [speech, music, silence] = [2, 3, 4].map((column) => duration(total(heard, column)));
  $("summary").textContent = `Heard: ${speech} of speech, ${music} of music or noise, ${silence} of silence.`;
  $("hits").replaceChildren(...hits.slice(page * PAGE_HITS, (page + 1) * PAGE_HITS).map(hitRow));
  $("page").textContent = `Page ${page + 1} of ${pages}`;
  $("previous").disabled = page === 0;
  $("next").disabled = page === pages - 1;
  showCount(hits);
  drawChart(shown);
}

function refilter() {
  page = 0;
  draw();
}

// Every hit goes out, whatever the filters: a rate needs them all, and all the speech that they came from.
function exportMarks() {
  storeMarks({});
  const hits = data.hits.map((hit) => ({ ...hit, recording: data.recordings[hit.recording], mark: marks[hit.id] ?? null }));
  const content = { format_version: data.format_version, database: data.database, speech_hours: total(data.heard, 2) / 3600, hits };
  const href = URL.createObjectURL(new Blob([JSON.stringify(content, null, 1)], { type: "application/json" }));
  element("a", { href, download: "marks.json" }).click();
}

async function loadMarks() {
  try {
    const loaded = JSON.parse(await $("file").files[0].text());
    if (loaded.database !== data.database) throw new Error("they are for another database");
    storeMarks(Object.fromEntries(loaded.hits.filter((hit) => hit.mark).map((hit) => [hit.id, hit.mark])));
    $("notice").textContent = "Marks loaded.";
    draw();
  } catch (error) {
    $("notice").textContent = `Marks not loaded: ${error.message}`;
  }
  $("file").value = "";
}

$("title").textContent = data.title;
for (const keyword of [...new Set(data.hits.map((hit) => hit.keyword))].sort()) $("keyword").add(new Option(keyword, keyword));
Object.assign($("filters"), { oninput: refilter, onreset: () => setTimeout(refilter), onsubmit: () => false });
$("previous").onclick = () => (page--, draw());
$("next").onclick = () => (page++, draw());
$("export").onclick = exportMarks;
$("load").onclick = () => $("file").click();
$("file").onchange = loadMarks;
$("player").onended = stop;
storeMarks({});
draw();
