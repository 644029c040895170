// The page's data, and what every other script needs to show it. Times are in Unix seconds.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const hitsById = new Map(data.hits.map((hit) => [hit.id, hit]));
const heardStretches = data.heard.map(([recording, time, speech, music, silence]) => ({
  recording, time, speech, music, silence, seconds: speech + music + silence,
}));

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children); // strings become text, never markup
  return made;
}

function notify(...content) {
  $("notice").replaceChildren(...content);
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
}

const twoDigits = (number) => String(Math.floor(number)).padStart(2, "0");
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const dateOf = (time) => new Date(time * 1000);
const zoneMinutes = (time) => -dateOf(time).getTimezoneOffset();

// Such as "2026-03-01 14:00:05", in the browser's time zone.
function localTime(time) {
  return dateOf(time + 60 * zoneMinutes(time)).toISOString().slice(0, 19).replace("T", " ");
}

function duration(seconds) {
  return seconds < 3600 ? `${(seconds / 60).toFixed(1)} minutes` : `${(seconds / 3600).toFixed(1)} hours`;
}

// The share of a stretch of audio that lies between two times.
function shareWithin(stretch, since, until) {
  const overlap = Math.min(stretch.time + stretch.seconds, until) - Math.max(stretch.time, since);
  return overlap > 0 ? overlap / stretch.seconds : 0;
}

const isFile = (name) => name.startsWith("/");

// How many leading folders all the files have in common, not counting the last, which often names the station.
const sharedFolders = (() => {
  const paths = Object.values(data.recordings).filter(isFile).map((name) => name.split("/").slice(0, -1));
  if (!paths.length) return 0;
  const firstDifference = paths[0].findIndex((folder, depth) => paths.some((path) => path[depth] !== folder));
  return firstDifference < 0 ? paths[0].length - 1 : firstDifference;
})();

function sourceLabel(hit) {
  const name = data.recordings[hit.recording];
  if (!isFile(name)) return name === "-" ? "standard input" : name;
  const path = name.split("/").slice(sharedFolders).join("/");
  return `${path} at ${Math.floor(hit.start / 60)}:${twoDigits(hit.start % 60)}`;
}
