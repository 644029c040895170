"""Print each word of PocketSphinx's English language model with its count in a billion words. Needs pocketsphinx."""

from pathlib import Path

from pocketsphinx import LogMath, NGramModel, get_model_path

if __name__ == "__main__":
    folder = Path(get_model_path("en-us"))
    model, logs = NGramModel.readfile(str(folder / "en-us.lm.bin")), LogMath()
    listed = (line.split()[0] for line in (folder / "cmudict-en-us.dict").read_text().splitlines())
    for word in listed:
        if (count := round(1e9 * logs.exp(model.prob([word])))) > 0:
            print(word, count)
