// Hits as CSV, in local time. spreadsheet.py writes the same columns for `report`.

const CSV_COLUMNS = ["time", "time_zone", "keyword", "score", "mark", "source", "start", "end", "id"];

// Also after a semicolon, where a spreadsheet in many countries starts a new cell.
function neverAFormula(text) {
  return text.replace(/[\0-\x1f\x7f-\x9f]/g, " ").replace(/(^|;)(?=[\s"]*[=+@-].)/gs, "$1'");
}

function zoneName(time) {
  const minutes = Math.abs(zoneMinutes(time));
  return `UTC${zoneMinutes(time) < 0 ? "-" : "+"}${twoDigits(minutes / 60)}:${twoDigits(minutes % 60)}`;
}

function saveCsv(hits) {
  const rows = hits.map((hit) => [
    localTime(hit.time),
    zoneName(hit.time),
    neverAFormula(hit.keyword),
    hit.score.toFixed(3),
    markOf(hit) ?? "",
    neverAFormula(data.recordings[hit.recording]),
    hit.start.toFixed(3),
    hit.end.toFixed(3),
    String(hit.id),
  ]);
  const quoted = (cell) => (/[",]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = [CSV_COLUMNS, ...rows].map((row) => `${row.map(quoted).join(",")}\r\n`);
  download("hits.csv", "text/csv", `\ufeff${lines.join("")}`); // Excel reads UTF-8 only after a byte order mark
  notify(`Saved the ${counted(hits.length, "hit")} that the filters show.`);
}
