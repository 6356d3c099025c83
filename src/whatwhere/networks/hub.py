"""Downloads from the Hugging Face hub, and the reasons why one may fail."""

import os
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

CONFIG, WEIGHTS, PREPROCESSOR = "config.json", "model.safetensors", "preprocessor_config.json"

REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
}
"""The commits that were tested. Any other name gets its latest, unless it ends in ``@COMMIT``."""


class HubError(Exception):
    """Its message ends a sentence with the reason, and adds what to do."""


def fetch(name: str) -> Path:
    """The folder of a model's files. Once they are on this machine, the hub is not asked again."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    name, _, revision = name.partition("@")
    commit = revision or REVISIONS.get(name)
    try:
        cached = try_to_load_from_cache(name, WEIGHTS, revision=commit)
        if isinstance(cached, str) and Path(cached).with_name(CONFIG).exists():
            return Path(cached).parent
        commit = Path(hf_hub_download(name, CONFIG, revision=commit)).parent.name
        # The weights come last, so that where they are, the rest is too.
        try:
            hf_hub_download(name, PREPROCESSOR, revision=commit)
        except LocalEntryNotFoundError:
            raise
        except EntryNotFoundError:
            pass
        return Path(hf_hub_download(name, WEIGHTS, revision=commit)).parent
    # The hub's client raises its own errors, and those of whichever HTTP library it uses.
    except Exception as error:
        raise HubError(_reason(error)) from error


def _reason(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None:
        with suppress(AttributeError):
            status = cause.response.status_code  # type: ignore[attr-defined]
            if status == HTTPStatus.TOO_MANY_REQUESTS:
                return (
                    "the Hugging Face hub is limiting requests from this address. Try again in a "
                    "few minutes, or set HF_TOKEN to an account's token."
                )
            if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                return f"the Hugging Face hub is out of order (HTTP {status}). Try again later."
            return (
                f"the Hugging Face hub refused it (HTTP {status}). Check the name; a private or "
                "gated model needs HF_TOKEN, and a proxy may have to allow huggingface.co."
            )
        cause = cause.__cause__
    if isinstance(error, ValueError) and not isinstance(error, OSError):
        return "that is no name on the Hugging Face hub. Check the path."
    if isinstance(error, OSError) and error.filename:
        return f"its files could not be saved to {error.filename}: {error.strerror}. Set HF_HOME."
    return (
        "the Hugging Face hub cannot be reached: this machine is offline, or HF_HUB_OFFLINE is "
        "set. Connect it once."
    )
