"""Downloads from the Hugging Face hub, and the reasons why one may fail."""

import errno
import os
import re
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

CONFIG, WEIGHTS, PREPROCESSOR = "config.json", "model.safetensors", "preprocessor_config.json"

REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
}
"""The commits that were tested. Any other name gets its latest, unless it ends in ``@COMMIT``."""

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_SAYS_FULL = re.compile(r"(?i)no space left|not enough space|disk quota")
_SAYS_UNTRUSTED = re.compile(r"(?i)CertVerification|CERTIFICATE_VERIFY_FAILED|invalid peer cert")
_SAYS_PASSWORD = re.compile(r"(?i)ProxyError.*\b407 |proxy authentication required")
_SAYS_UNSUPPORTED = re.compile(
    r"(?i)unknown scheme for proxy|'socksio' package|SOCKS (support|version)"
)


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
    """The client wraps the cause in errors of its own, and its downloader gives only text."""
    from huggingface_hub import constants

    causes = list(_causes(error))
    text = " ".join(f"{type(cause).__name__} {cause}" for cause in causes)
    status = next(filter(None, map(_status, causes)), None)
    if any(getattr(c, "errno", None) in _NO_ROOM for c in causes) or _SAYS_FULL.search(text):
        return (
            f"the disk that holds {constants.HF_HUB_CACHE} is full. Free some room, or set "
            "HF_HOME to a folder on another disk."
        )
    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set, so nothing is downloaded. Unset it once."
    if _SAYS_UNTRUSTED.search(text):
        return (
            "the certificate that was shown for the Hugging Face hub is not trusted, as when a "
            "company's proxy inspects traffic. Set SSL_CERT_FILE and REQUESTS_CA_BUNDLE to the "
            "file of your company's certificates, and check this machine's clock."
        )
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED or _SAYS_PASSWORD.search(text):
        return (
            "the proxy wants a name and password (HTTP 407). Set HTTPS_PROXY to "
            "http://NAME:PASSWORD@HOST:PORT."
        )
    if status:
        return _refusal(status)
    # The client refuses to start if any proxy is of a kind that it lacks, whether used or not.
    if _SAYS_UNSUPPORTED.search(text):
        return (
            "a proxy is of a kind that cannot be used. Write a SOCKS proxy in ALL_PROXY and "
            "HTTPS_PROXY as socks5://HOST:PORT, or give an HTTP proxy there."
        )
    if isinstance(error, ValueError) and not isinstance(error, OSError):
        return "that is no name on the Hugging Face hub. Check the path."
    if isinstance(error, OSError) and error.filename:
        return f"its files could not be saved to {error.filename}: {error.strerror}. Set HF_HOME."
    if "FileMetadataError" in text:
        return (
            "something other than the Hugging Face hub answered, such as a network's login page. "
            "Log in there, or check HF_ENDPOINT."
        )
    if proxy := _proxy_for(constants.ENDPOINT):
        return (
            f"{proxy} gave no way to the Hugging Face hub ({causes[-1]}). Check HTTPS_PROXY and "
            "ALL_PROXY; the proxy must allow huggingface.co and hf.co, with their subdomains."
        )
    return (
        f"the Hugging Face hub cannot be reached ({causes[-1]}). If this machine is offline, "
        "connect it once. If its network needs a proxy, set HTTPS_PROXY."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _refusal(status: int) -> str:
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return (
            "the Hugging Face hub is limiting requests from this address. Try again in a few "
            "minutes, or set HF_TOKEN to an account's token."
        )
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return f"the Hugging Face hub is out of order (HTTP {status}). Try again later."
    return (
        f"the Hugging Face hub refused it (HTTP {status}). Check the name; a private or gated "
        "model needs HF_TOKEN, and a proxy may have to allow huggingface.co."
    )


def _proxy_for(address: str) -> str | None:
    """Words for the proxy that is set for an address, without its password."""
    proxies, parts = getproxies(), urlsplit(address)
    if not (proxy := proxies.get(parts.scheme) or proxies.get("all")) or proxy_bypass(parts.netloc):
        return None
    kind = "SOCKS proxy" if proxy.startswith("socks") else "proxy"
    return f"the {kind} {proxy.rpartition('@')[2].rpartition('//')[2]}"
