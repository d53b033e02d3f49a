"""`sctg data get`: public corpora from their pinned sources, as sctg's JSON Lines."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath

import jsonlines
import pooch
from attrs import frozen

from sctg.core.data.corpus import write_documents
from sctg.core.data.documents import Document
from sctg.core.errors import InputError, unknown
from sctg.core.schema.schema import Schema
from sctg.core.store.storage import cache_folder, file_digest, new_folder
from sctg.core.terminal import notice

SPLITS = ("train", "validation", "test")
Files = Mapping[str, Path]


@frozen
class Corpus:
    url: str
    files: Mapping[str, str]
    """Each file's path under the URL, and its SHA-256."""
    read: Callable[[Files, str], Iterator[Document]]
    credit: str


def _news_discourse(files: Files, split: str) -> Iterator[Document]:
    """brat files: `H headline` and `S1 sentence` lines, with a label on each sentence's marker."""
    schema = Schema.load("van-dijk")
    with zipfile.ZipFile(files[f"{split}.zip"]) as archive:
        for name in sorted(name for name in archive.namelist() if name.endswith(".txt") and "__MACOSX" not in name):
            lines = dict(
                re.findall(r"^[ \t]*(H|S\d+)\b[ \t]*(.*)", archive.read(name).decode("utf-8-sig"), re.MULTILINE)
            )
            marks = re.findall(
                r"^T\d+\t(\w+) [^\t]*\t\s*(S\d+)", archive.read(name[:-4] + ".ann").decode(), re.MULTILINE
            )
            labels = {marker: label for label, marker in marks if label != "Speech"}
            kept = [marker for marker, text in lines.items() if marker in labels and text.strip()]
            identifier = "/".join([split, *PurePosixPath(name[:-4]).parts[1:]])
            yield schema.spell(
                Document(
                    lines.get("H", ""),
                    [labels[marker] for marker in kept],
                    [lines[marker] for marker in kept],
                    identifier,
                )
            )


def _csabstruct(files: Files, split: str) -> Iterator[Document]:
    """The official test set repeats documents, its own and the other splits'. Repeats are left out."""

    def read(stem: str) -> list[Document]:
        with jsonlines.open(files[f"{stem}.jsonl"]) as records:
            return [
                Document("", record["labels"], record["sentences"], f"{stem}-{number}")
                for number, record in enumerate(records)
            ]

    def opening(document: Document) -> str:
        return re.sub("[^a-z]", "", "".join(document.texts).lower())[:50]

    seen = {opening(document) for stem in ("train", "dev") for document in read(stem)}
    for document in read("dev" if split == "validation" else split):
        if split != "test" or opening(document) not in seen:
            yield document
        seen.add(opening(document))


def _lfqa_discourse(files: Files, split: str) -> Iterator[Document]:
    """The question is the headline, and the classifier's CSV files give the splits."""
    with jsonlines.open(files["role_annotation.jsonl"]) as records:
        answers = {(str(record["q_id"]), str(record["a_id"])): record for record in records}
    with files[f"{split}.csv"].open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table):
            answer = answers[row["q_id"], row["a_id"]]
            identifier = f"{answer['dataset']}-{row['q_id']}-{row['a_id']}"
            yield Document(answer["question"], answer["role_annotation"], answer["answer_sentences"], identifier)


_GITHUB = "https://raw.githubusercontent.com"
_T5 = "role_classifier/data/t5"
CORPORA = {
    "news-discourse": Corpus(
        f"{_GITHUB}/prafulla77/Discourse_Profiling/2005fe337d782bc98061bea6e66c11e7b7861915/data",
        {
            "train.zip": "9255df5e832c54a75802640e45d9b0f20329e60f03d8b0b16b2daccbb0aac518",
            "validation.zip": "f4d38c26f105de54b57c37528e32afa7fffce991ddbbb97e6a7f7869031630da",
            "test.zip": "bc969e6d4fe83f1e66799cb700058650f45156d7cb7acac27bc2857ec5e7b0a7",
        },
        _news_discourse,
        "Choubey, Lee, Huang and Wang (ACL 2020). No licence stated; released for research.",
    ),
    "csabstruct": Corpus(
        f"{_GITHUB}/allenai/sequential_sentence_classification/cf5ad6c663550dd8203f148cd703768d9ee86ff4/data/CSAbstruct",
        {
            "train.jsonl": "0d184597fc87640e0a51d439ed3e3ccff68a28125da6151a3e86005b202829b1",
            "dev.jsonl": "37d8fc9a932516b290afacd4d294111141ce31c503260de8be145bd4b28d62f5",
            "test.jsonl": "de6dfac6e8efed842b45764b1b1c551d72d14da849022544bba95a8a1dcc09cc",
        },
        _csabstruct,
        "Cohan, Beltagy, King, Dalvi and Weld (EMNLP 2019). Apache 2.0.",
    ),
    "lfqa-discourse": Corpus(
        f"{_GITHUB}/utcsnlp/lfqa_discourse/9a50cbea6e951fafd3b689990a9ad3158b6eab53",
        {
            "data/role_annotation.jsonl": "dd0b6ce7ffe36ced51170e1d1d4eb3768a10b0bdee0d31fc7cef565bd65f6e9b",
            f"{_T5}/train.csv": "95ddfeb6dc28f4ee7c031b51c77c6fdfe4b169c92af8f5e16c21cc79823d2a68",
            f"{_T5}/validation.csv": "3e95fc395982ec6f7b1fffab5be5cf95346bc16fd71dbea3487c2d1771c68b24",
            f"{_T5}/test.csv": "9c66815f17052474dc17639a86032473e2475613779bc54d6041625a8a406220",
        },
        _lfqa_discourse,
        "Xu, Li and Choi (ACL 2022). CC BY-SA 4.0.",
    ),
}


def get_corpus(name: str, out: Path | str, source: Path | str | None = None) -> list[Path]:
    """Write the three splits into a new folder. `source` is a folder of the publisher's files, or a mirror's URL."""
    if name not in CORPORA:
        raise InputError(unknown("corpus", name, CORPORA))
    corpus = CORPORA[name]
    with new_folder(Path(out)) as folder:
        files = {
            PurePosixPath(path).name: _fetch(name, path, checksum, str(source or corpus.url))
            for path, checksum in corpus.files.items()
        }
        for split in SPLITS:
            write_documents(folder / f"{split}.jsonl", corpus.read(files, split))
    notice(f"{name}: {corpus.credit}")
    return [Path(out) / f"{split}.jsonl" for split in SPLITS]


def _fetch(name: str, path: str, checksum: str, source: str) -> Path:
    file = PurePosixPath(path).name
    if not source.startswith(("http://", "https://")):
        local = Path(source) / file
        if not local.is_file():
            raise InputError(f"{local}: no such file")
        if file_digest(local) != checksum:
            raise InputError(f"{local}: checksum mismatch, so this is not the publisher's file")
        return local
    url = f"{source.rstrip('/')}/{path}"
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, checksum, file, cache_folder() / "downloads" / name))
    except OSError as error:  # first, since a bad proxy address raises an error that is a ValueError too
        cause = type(error).__name__
    except ValueError as error:
        if "hash of downloaded file" in str(error):
            raise InputError(
                f"{url}: checksum mismatch, so the download was discarded. It may be an error page"
            ) from None
        cause = type(error).__name__
    raise InputError(f"{url} could not be downloaded ({cause}). --from DIR takes files from disk")
