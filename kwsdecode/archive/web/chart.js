// Each keyword's hits over time, as numbered bars on one scale, above the speech that was heard.

const MOST_CHART_ROWS = 6;
const BAR_PIXELS = 26; // enough for a bar's number
const DAY_MINUTES = 1440;
const BAR_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, DAY_MINUTES];

// The times at which the bars begin, and at which the last ends. They follow the local clock, even when it changes.
function barEdges(first, last, mostBars) {
  const leastMinutes = (last - first) / 60 / (mostBars - 1);
  const minutes = BAR_MINUTES.find((size) => size >= leastMinutes) ?? DAY_MINUTES * Math.ceil(leastMinutes / DAY_MINUTES);
  const day = dateOf(first);
  const edgeAt = (bar) => new Date(day.getFullYear(), day.getMonth(), day.getDate(), 0, bar * minutes) / 1000;
  let bar = Math.floor((60 * day.getHours() + day.getMinutes()) / minutes);
  const edges = [edgeAt(bar)];
  while (edges.at(-1) <= last) {
    if (edgeAt(++bar) > edges.at(-1)) edges.push(edgeAt(bar));
  }
  return { edges, minutes };
}

function barLength(minutes) {
  if (minutes >= DAY_MINUTES) return counted(minutes / DAY_MINUTES, "day");
  return minutes >= 60 ? counted(minutes / 60, "hour") : counted(minutes, "minute");
}

const barAt = (edges, time) => edges.findLastIndex((edge) => edge <= time);

// Pairs of a label and the count in each bar. The rarer keywords share the last row.
function keywordRows(hits, edges) {
  const totals = new Map();
  for (const { keyword } of hits) totals.set(keyword, (totals.get(keyword) ?? 0) + 1);
  const ranked = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const named = ranked.length > MOST_CHART_ROWS ? ranked.slice(0, MOST_CHART_ROWS - 1) : ranked;
  const labels = named.length < ranked.length ? [...named, `${ranked.length - named.length} other keywords`] : named;
  const counts = labels.map(() => Array(edges.length - 1).fill(0));
  for (const hit of hits) counts.at(named.indexOf(hit.keyword))[barAt(edges, hit.time)]++;
  return labels.map((label, row) => [`${label} (${counts[row].reduce((a, b) => a + b)})`, counts[row]]);
}

function speechSeconds({ heard, since, until }, edges) {
  const seconds = Array(edges.length - 1).fill(0);
  for (const stretch of heard) {
    const end = stretch.time + stretch.seconds;
    for (let bar = Math.max(0, barAt(edges, stretch.time)); bar < seconds.length && edges[bar] < end; bar++) {
      seconds[bar] += stretch.speech * shareWithin(stretch, Math.max(since, edges[bar]), Math.min(until, edges[bar + 1]));
    }
  }
  return seconds;
}

function addChartRow(label, values, highest, edges, className) {
  const bars = values.map((value, bar) => {
    const fill = element("i");
    fill.style.setProperty("--share", value / highest);
    const number = String(value >= 10 ? Math.round(value) : Number(value.toFixed(1)));
    const title = `From ${localTime(edges[bar]).slice(0, 16)}: ${number}`;
    const onclick = () => choosePeriod(edges[bar], edges[bar + 1]);
    return element("div", { title, onclick }, ...(value ? [number, fill] : []));
  });
  $("chart").append(element("span", { title: label }, label), element("div", { className }, ...bars));
}

// Every few bars are labelled with their time, and with their date if it is a new one.
function addTicks(edges, minutes, barsPerTick) {
  let lastDate = "";
  const ticks = edges.slice(0, -1).map((edge, bar) => {
    const hasRoom = bar + barsPerTick < edges.length;
    if (bar % barsPerTick || !hasRoom) return element("div");
    const [date, clock] = localTime(edge).slice(0, 16).split(" ");
    const lines = [minutes < DAY_MINUTES && clock, date !== lastDate && date].filter(Boolean);
    lastDate = date;
    return element("div", {}, lines.join("\n"));
  });
  $("chart").append(element("span"), element("div", { className: "ticks" }, ...ticks));
}

function drawChart(shown) {
  let first = Infinity;
  let last = -Infinity;
  for (const { time, seconds = 0 } of [...shown.hits, ...shown.heard]) {
    first = Math.min(first, Math.max(time, shown.since));
    last = Math.max(last, time, Math.min(time + seconds, shown.until) - 1);
  }
  $("chart").replaceChildren();
  $("overview").hidden = first === Infinity;
  if ($("overview").hidden) return;
  const mostBars = Math.max(8, Math.floor((0.8 * $("overview").clientWidth) / BAR_PIXELS));
  const { edges, minutes } = barEdges(first, Math.max(first, last), mostBars);
  const rows = keywordRows(shown.hits, edges);
  const highest = Math.max(...rows.flatMap(([, counts]) => counts));
  for (const [label, counts] of rows) addChartRow(label, counts, highest, edges, "bars");
  const [unit, unitSeconds] = minutes > 180 ? ["hours", 3600] : ["minutes", 60];
  const speech = speechSeconds(shown, edges).map((seconds) => seconds / unitSeconds);
  addChartRow(`${unit} of speech`, speech, Math.max(...speech), edges, "bars speech");
  addTicks(edges, minutes, Math.ceil((3 * (edges.length - 1)) / mostBars));
  $("scale").textContent = `Each bar is ${barLength(minutes)}. Click one to see its hits.`;
}
