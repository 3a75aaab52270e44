"""Write a language's word pairs with English as plain two-column files with fixed names."""

from pathlib import Path

import typer

from spacy_xfer.corpus.files import read_lines


def main(data: Path, lang: str, output: Path) -> None:
    """Write bnc.tsv, and train.tsv, dev.tsv and test.tsv if there is a medical lexicon."""
    if not (bnc := next((data / "lexicons").glob("bnc.tsv*"), None)):
        raise SystemExit(f"There is no bnc.tsv in {data / 'lexicons'}.")
    header, *rows = (line.split("\t") for line in read_lines(bnc))
    if lang not in header:
        raise SystemExit(f"{bnc} has no column {lang}.")
    source, target = header.index("en"), header.index(lang)
    pairs = (f"{row[source]}\t{row[target]}" for row in rows if len(row) == len(header))
    files = {"bnc": [pair for pair in pairs if " " not in pair]}  # phrases have no vector
    for path in (data / "lexicons/medical").glob(f"en-{lang}.*.tsv*"):
        files[path.name.split(".")[1]] = list(read_lines(path))
    output.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (output / f"{name}.tsv").write_text("".join(f"{line}\n" for line in lines), "utf-8")


if __name__ == "__main__":
    typer.run(main)
