"""What a file is, by the end of its name."""

import os

PICTURES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
    | {".avif", ".heic", ".heif", ".ppm", ".pgm", ".pbm"}
)
DEEP_PICTURES = frozenset({".png", ".tif", ".tiff", ".pgm"})
"""Those that may be read with more than eight bits."""
CLIPS = frozenset({".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm"})
MEDIA = PICTURES | CLIPS
WORKBOOKS = frozenset({".xlsx", ".xlsm"})
TABLES = frozenset({".csv", ".tsv", ".txt"}) | WORKBOOKS

DOCUMENTS = TABLES | frozenset(
    {".json", ".jsonl", ".xml", ".xmp", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".md", ".html"}
    | {".pdf", ".doc", ".docx", ".odt", ".rtf", ".xls", ".ods", ".log", ".aae", ".thm", ".lrv"}
    | {".names", ".labels", ".data", ".cache", ".db", ".ddb", ".tdb", ".sqlite", ".whatwhere"}
    | {".py", ".ipynb", ".r", ".sh", ".bat", ".wav", ".mp3", ".srt", ".gpx", ".kml", ".pt", ".onnx"}
)
"""Files that lie among people's pictures, and are none that they would miss."""

_RAW = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf"}
    | {".raw", ".rw2", ".sr2", ".srw", ".x3f"}
)
_OTHER_CLIPS = frozenset({".3gp", ".asf", ".flv", ".m2ts", ".mpeg", ".mpg", ".mts", ".ts", ".wmv"})


def suffix_of(name: str | os.PathLike[str]) -> str:
    """The extension, with its dot and in lower case."""
    return os.path.splitext(name)[1].lower()  # noqa: PTH122


def without_suffix(name: str) -> str:
    """A name without its extension, if that is a picture's or a clip's."""
    return name.rpartition(".")[0] if suffix_of(name) in MEDIA else name


def why_unread(name: str) -> str:
    """Why a file that is neither a picture nor a clip is skipped."""
    if suffix_of(name) in _RAW:
        return "a camera's raw file; develop it to JPEG or TIFF"
    if suffix_of(name) in _OTHER_CLIPS:
        return "a kind of clip that is not read; convert it to MP4"
    return "not named as a picture or a clip that can be read"
