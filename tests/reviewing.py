"""A reviewer's acts, through the session that the page talks to."""

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from whatwhere.outputs.store import Store
from whatwhere.review.session import ReviewSession


def review(out, picture, verdict="accepted", *, label=None):
    """Decide on a picture by its name, perhaps giving its first object another class."""
    with Store(out) as store:
        [content] = {record.digest for record in store.records() if record.entry.name == picture}
    session = ReviewSession(out)
    edits = [{"do": "relabel", "object": 0, "label": label}] if label else []
    seen = session.view(content)["seen"]
    session.decide([{"content": content, "seen": seen, "verdict": verdict, "edits": edits}])


def tag(path, words="Tagged"):
    """Change a PNG's or JPEG's bytes, and not its pixels."""
    if path.suffix == ".png":
        (text := PngInfo()).add_text("Comment", words)
        with Image.open(path) as picture:
            picture.copy().save(path, pnginfo=text, compress_level=1)
    else:
        set_exif(path, {0x010E: words})


def set_exif(jpeg, tags):
    (exif := Image.Exif()).update(tags)
    body, content = exif.tobytes(), jpeg.read_bytes()
    jpeg.write_bytes(content[:2] + b"\xff\xe1" + (len(body) + 2).to_bytes(2) + body + content[2:])
