// Marks to and from a file. docs/formats.md describes it, and marks_file.py reads it too.

const NOT_MARKS = 'This is not a marks file. Choose one that "Export marks" saved.';

class BadFile extends Error {}

// Every hit goes out, whatever the filters: a rate needs them all, and all the speech that they came from.
function exportMarks() {
  refreshMarks();
  const hits = data.hits.map((hit) => {
    const record = recordOf(hit.id);
    const hasHistory = record.mark || record.replaces.length;
    return { ...hit, recording: data.recordings[hit.recording], ...(hasHistory ? record : { mark: null }) };
  });
  const otherIds = [...ownRecords.keys()].filter((id) => !hitsById.has(id));
  const others = otherIds.map((id) => ({ id, ...recordOf(id) }));
  const content = {
    format_version: data.format_version,
    database: data.database,
    speech_hours: heardStretches.reduce((sum, stretch) => sum + stretch.speech, 0) / 3600,
    has_wakes: data.has_wakes,
    hits,
    other_marks: others,
  };
  download("marks.json", "application/json", JSON.stringify(content, null, 1));
  hasUnsavedMarks = false;
  const here = hits.filter((hit) => hit.mark).length;
  const elsewhere = others.filter((hit) => hit.mark).length;
  const note = elsewhere ? `, including ${elsewhere} of hits that are not on this page` : "";
  notify(`Exported ${counted(here + elsewhere, "mark")}${note}.`);
  if (location.protocol === "file:" && navigator.userAgent.includes("Firefox")) {
    $("notice").append(" Firefox keeps each page's marks apart, so export from your other pages too.");
  }
}

// The marked hits in a file's text, each as { id, record }. Any fault refuses the whole file.
function parseMarks(text) {
  let content;
  try {
    content = JSON.parse(text);
  } catch {
    throw new BadFile(NOT_MARKS);
  }
  if (!Number.isInteger(content?.format_version)) throw new BadFile(NOT_MARKS);
  if (content.format_version > data.format_version) {
    throw new BadFile("This marks file is from a newer kwsdecode. Make the page again with that version.");
  }
  const lists = [content.hits, content.other_marks ?? []];
  if (!lists.every(Array.isArray) || !lists.flat().every(isWellFormed)) throw new BadFile(NOT_MARKS);
  if (content.database !== data.database) throw new BadFile("These marks are for another database.");
  const hits = lists.flat().map((hit) => ({ ...hit, mark: verdictOf(hit.mark) }));
  const marked = hits.filter((hit) => hit.mark);
  if (!marked.every(isSameHit)) throw new BadFile("These marks are for another copy of this database, with other hits.");
  return marked.map((hit) => ({ id: hit.id, record: recordFrom(hit) }));
}

function isWellFormed(hit) {
  if (!Number.isInteger(hit?.id)) return false;
  const { marked, replaces, disputed } = recordFrom(hit);
  return Array.isArray(replaces) && [marked, disputed ?? 0, ...replaces].every(Number.isFinite);
}

function verdictOf(written) {
  const verdict = String(written ?? "").trim().toLowerCase();
  if (["right", "wrong", ""].includes(verdict)) return verdict || null;
  throw new BadFile(`A mark must be right or wrong, not ${JSON.stringify(written).slice(0, 40)}.`);
}

// Copies of a database share its id, but each gives its own numbers to the hits that it finds later.
function isSameHit(hit) {
  const own = hitsById.get(hit.id);
  return !own || ["keyword", "start"].every((name) => (hit[name] ?? own[name]) === own[name]);
}

// A loaded mark never replaces one that is here. Returns how many were new, the same, and in disagreement.
function addMarks(loaded) {
  const changes = new Map();
  const counts = { added: 0, same: 0, disputed: 0 };
  for (const { id, record } of loaded) {
    const own = changes.get(id) ?? recordOf(id);
    if (!own.mark) {
      changes.set(id, record);
      counts.added++;
    } else if (own.mark === record.mark) {
      counts.same++;
    } else {
      changes.set(id, { ...own, disputed: record.marked });
      counts.disputed++;
    }
  }
  changeRecords(changes);
  return counts;
}

async function loadMarks(file) {
  try {
    const loaded = parseMarks(await file.text());
    readStorage();
    const { added, same, disputed } = addMarks(loaded);
    const elsewhere = loaded.filter(({ id }) => !hitsById.has(id)).length;
    notify(`Loaded ${counted(added, "new mark")}.`);
    if (same) $("notice").append(` You already had ${same}.`);
    if (elsewhere) $("notice").append(` The file has ${counted(elsewhere, "mark")} of hits that are not on this page.`);
    if (disputed) {
      const link = element("a", { href: "#mark=disputed" }, "Show the disagreements");
      $("notice").append(` It disagrees with you on ${counted(disputed, "hit")}, where your marks were kept. `, link);
    }
  } catch (error) {
    notify(`${error instanceof BadFile ? error.message : "This file cannot be read."} No mark was changed.`);
  }
}
