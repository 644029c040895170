// The filters. The address holds them, so that Back, a reload and a bookmark all show what they say.

const FILTER_FIELDS = ["keyword", "mark", "order", "since", "since-time", "until", "until-time", "source", "score"];
const ORDERS = {
  "": (a, b) => a.time - b.time,
  newest: (a, b) => b.time - a.time,
  score: (a, b) => b.score - a.score,
  doubtful: (a, b) => a.score - b.score,
};
let lastTypedField = null; // typing in one field makes one step in the browser's history

// A date with no time means the start of that day.
function limitOf(name, otherwise) {
  return $(name).value ? new Date(`${$(name).value}T${$(`${name}-time`).value || "00:00"}`) / 1000 : otherwise;
}

function setLimit(name, time) {
  const [date, clock] = time === null ? ["", ""] : localTime(time).slice(0, 16).split(" ");
  $(name).value = date;
  $(`${name}-time`).value = clock === "00:00" ? "" : clock;
}

// The start and end of a day such as "2026-03-01", which need not have 24 hours.
function periodOfDay(day) {
  const start = new Date(`${day}T00:00`);
  return [start / 1000, new Date(start.getFullYear(), start.getMonth(), start.getDate() + 1) / 1000];
}

const chosenPeriod = () => [limitOf("since", -Infinity), limitOf("until", Infinity)];

function choosePeriod(since, until) {
  setLimit("since", since);
  setLimit("until", until);
  filtersChanged();
}

// The hits that pass the filters, in order, and the stretches of audio that were searched for them.
function applyFilters() {
  const [since, until] = chosenPeriod();
  const source = $("source").value.trim().toLowerCase();
  const keyword = $("keyword").value;
  const mark = $("mark").value;
  const leastScore = $("score").value ? Number($("score").value) : -Infinity;
  const isFromSource = ({ recording }) => (data.recordings[recording] ?? "").toLowerCase().includes(source);
  const hasMark = (hit) => (mark === "disputed" ? isDisputed(hit) : (markOf(hit) ?? "unmarked") === mark);
  const hits = data.hits
    .filter((hit) => hit.time >= since && hit.time < until && hit.score >= leastScore && isFromSource(hit))
    .filter((hit) => (!keyword || hit.keyword === keyword) && (!mark || hasMark(hit)))
    .sort(ORDERS[$("order").value]);
  const heard = heardStretches.filter((stretch) => shareWithin(stretch, since, until) && isFromSource(stretch));
  return { hits, heard, since, until };
}

// Why the list does not follow what the fields seem to say, or "".
function filterProblem() {
  for (const [name, label] of [["since", "From"], ["until", "Before"]]) {
    const clock = $(`${name}-time`);
    if ($(name).validity.badInput) return `"${label}" is not applied until its date is complete.`;
    if (clock.validity.badInput) return `The time in "${label}" is not applied until it is complete.`;
    if (clock.value && !$(name).value) return `"${label}" is not applied until it has a date.`;
  }
  if ($("score").validity.badInput) return "The score is not applied, as it is not a number.";
  const [since, until] = chosenPeriod();
  return since >= until ? '"Before" must be later than "From".' : "";
}

function showFilterProblem() {
  $("filter-problem").textContent = filterProblem();
  $("filter-problem").hidden = !filterProblem();
}

function showMoreFilters(isShown) {
  $("more-filters").hidden = !isShown;
  $("more").setAttribute("aria-expanded", isShown);
  $("more").textContent = isShown ? "Fewer filters" : "More filters";
}

// Bring the day picker into line with the other fields, and let no filter that applies be out of sight.
function showFilterState() {
  const [since, until] = chosenPeriod();
  const day = $("since").value;
  const isWholeDay = day && String(periodOfDay(day)) === String([since, until]);
  const isListed = isWholeDay && [...$("day").options].some((option) => option.value === day);
  const isLimited = since > -Infinity || until < Infinity;
  $("day").value = isListed ? day : isLimited ? "range" : "";
  if ($("day").value === "range" || $("source").value || $("score").value) showMoreFilters(true);
  showFilterProblem();
  const applied = [...filterParameters()].map(([name, value]) => `${name.replace("-", " ")}: ${value}`);
  $("printed-filters").textContent = applied.length ? `Filters: ${applied.join("; ")}.` : "";
}

function filterParameters() {
  return new URLSearchParams(FILTER_FIELDS.map((id) => [id, $(id).value]).filter(([, value]) => value));
}

function filtersChanged(typedField = null) {
  const address = `#${filterParameters()}`;
  if (typedField && typedField === lastTypedField) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  lastTypedField = typedField;
  showFilterState();
  dispatchEvent(new Event("filterschange"));
}

const addressParameters = () => new URLSearchParams(location.hash.slice(1));

function readAddress() {
  const parameters = addressParameters();
  for (const id of FILTER_FIELDS) {
    $(id).value = parameters.get(id) ?? "";
    if ($(id).selectedIndex < 0) $(id).value = ""; // the address names a choice that this page lacks
  }
  lastTypedField = null;
  showFilterState();
  dispatchEvent(new Event("filterschange"));
}

// Add an option, with its number of hits, for each value that the hits have.
function addOptions(menu, valueOf, labelOf) {
  const counts = new Map();
  for (const value of data.hits.map(valueOf)) counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const value of [...counts.keys()].sort()) menu.add(new Option(`${labelOf(value)} (${counts.get(value)})`, value));
}

const weekday = (day) => new Date(`${day}T12:00`).toLocaleDateString("en", { weekday: "short" });
addOptions($("day"), (hit) => localTime(hit.time).slice(0, 10), (day) => `${weekday(day)} ${day}`);
addOptions($("keyword"), (hit) => hit.keyword, String);

$("filters").oninput = ({ target }) => {
  if (target === $("day")) choosePeriod(...(target.value ? periodOfDay(target.value) : [null, null]));
  else filtersChanged(target.tagName === "INPUT" ? target : null);
};
$("filters").onkeyup = showFilterProblem; // a half-typed date sends no input event
$("filters").onsubmit = (event) => event.preventDefault();
$("more").onclick = () => showMoreFilters($("more-filters").hidden);
$("clear").onclick = () => {
  $("filters").reset();
  filtersChanged();
};
