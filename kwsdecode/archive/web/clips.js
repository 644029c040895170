// A hit's audio, from the page itself or from the folder beside it.

const CLIP_RATE = 16000;
const MOST_HELD_CLIPS = 500; // from that folder

const receivedClips = new Map(); // in base64, by the hit's id

// Each file in the folder calls this.
function receiveClips(database, clips) {
  if (database !== data.database) return;
  if (receivedClips.size > MOST_HELD_CLIPS) receivedClips.clear();
  for (const [id, clip] of Object.entries(clips)) receivedClips.set(Number(id), clip);
}

function clipFromFolder(hit) {
  const src = `${encodeURIComponent(data.clip_folder)}/${Math.floor(hit.id / data.clips_per_file)}.js`;
  return new Promise((resolve, reject) => {
    const script = element("script", { src });
    script.onload = script.onerror = () => {
      script.remove();
      if (receivedClips.has(hit.id)) resolve(receivedClips.get(hit.id));
      else reject(new Error(`This clip is missing. The folder ${data.clip_folder} must be beside this page.`));
    };
    document.head.append(script);
  });
}

async function samplesOf(hit) {
  const base64 = $(`clip${hit.id}`)?.textContent ?? receivedClips.get(hit.id) ?? (await clipFromFolder(hit));
  const mp3 = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  try {
    return (await new OfflineAudioContext(1, 1, CLIP_RATE).decodeAudioData(mp3.buffer)).getChannelData(0);
  } catch {
    throw new Error("This browser cannot decode this clip.");
  }
}

// Browsers seek only roughly in MP3, so the stretch to play is cut from the samples and given to them as WAV.
function wavOf(samples) {
  const pcm = Int16Array.from(samples, (sample) => 32767 * Math.max(-1, Math.min(1, sample)));
  const uint16 = (...values) => Uint16Array.from(values);
  const uint32 = (...values) => Uint32Array.from(values);
  const monoPcm = [uint16(1, 1), uint32(CLIP_RATE, 2 * CLIP_RATE), uint16(2, 16)];
  const chunks = ["fmt ", uint32(16), ...monoPcm, "data", uint32(pcm.byteLength), pcm];
  return new Blob(["RIFF", uint32(36 + pcm.byteLength), "WAVE", ...chunks], { type: "audio/wav" });
}
