// Draws the current hit's waveform and plays it. Seconds count from the start of its clip.

const WORD_MARGIN_SECONDS = 0.08; // a hit's edges are not exact, and a clipped word is hard to judge

let clip = null; // { hit, samples, ready }, whose samples are there once `ready` resolves
let playing = null; // { hit, from }

const wordStretch = (hit) => [hit.start - hit.clip_start, hit.end - hit.clip_start];

function loadClip(hit) {
  if (clip?.hit === hit) return;
  stop();
  const loading = { hit, samples: null };
  clip = loading;
  loading.ready = samplesOf(hit)
    .then((samples) => (loading.samples = samples))
    .catch((error) => clip === loading && notify(error.message))
    .then(drawWaveform);
  drawWaveform();
}

function stop() {
  $("player").pause();
  playing = null;
  dispatchEvent(new Event("playingchange"));
}

async function play(from = 0, to = Infinity) {
  stop();
  const request = { hit: clip.hit, from };
  playing = request;
  dispatchEvent(new Event("playingchange"));
  await clip.ready;
  if (playing !== request) return;
  if (!clip.samples) return stop();
  URL.revokeObjectURL($("player").src);
  $("player").src = URL.createObjectURL(wavOf(clip.samples.subarray(from * CLIP_RATE, to * CLIP_RATE)));
  try {
    await $("player").play();
    followPlayhead(request);
  } catch {
    if (playing !== request) return; // it was interrupted by the next one
    stop();
    notify("This browser would not play the clip.");
  }
}

function playWord() {
  const [start, end] = wordStretch(clip.hit);
  play(Math.max(0, start - WORD_MARGIN_SECONDS), end + WORD_MARGIN_SECONDS);
}

const playOrStop = () => (playing ? stop() : play());

function followPlayhead(request) {
  if (playing !== request) return;
  const seconds = request.from + $("player").currentTime;
  $("playhead").style.left = `${(100 * seconds * CLIP_RATE) / clip.samples.length}%`;
  $("playhead").hidden = false;
  requestAnimationFrame(() => followPlayhead(request));
}

function drawWaveform() {
  const canvas = $("waveform");
  canvas.width = canvas.clientWidth * devicePixelRatio; // which also clears it
  canvas.height = canvas.clientHeight * devicePixelRatio;
  $("word").hidden = !clip?.samples;
  if (!clip?.samples) return;
  const { samples } = clip;
  const [start, end] = wordStretch(clip.hit).map((seconds) => (seconds * CLIP_RATE) / samples.length);
  $("word").style.left = `${100 * start}%`;
  $("word").style.width = `${100 * (Math.min(end, 1) - start)}%`;
  const context = canvas.getContext("2d");
  const wordColour = getComputedStyle($("word")).color;
  const contextColour = getComputedStyle(canvas).color;
  const step = Math.round(2 * devicePixelRatio);
  for (let x = 0; x < canvas.width; x += step) {
    const share = x / canvas.width;
    const column = samples.subarray(share * samples.length, ((x + step) / canvas.width) * samples.length);
    const peak = column.reduce((highest, sample) => Math.max(highest, Math.abs(sample)), 0);
    const height = Math.max(1, peak * canvas.height);
    context.fillStyle = share >= start && share < end ? wordColour : contextColour;
    context.fillRect(x, (canvas.height - height) / 2, step, height);
  }
}

$("player").onended = stop;
$("waveform").onclick = ({ offsetX }) => {
  if (clip?.samples) play((offsetX / $("waveform").clientWidth) * (clip.samples.length / CLIP_RATE));
};
addEventListener("playingchange", () => ($("playhead").hidden = true));
matchMedia("(prefers-color-scheme: dark)").onchange = drawWaveform;
