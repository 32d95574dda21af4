"""Addresses that may hold a secret, which is set aside here so that no message, log or file name can show it."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import PurePath
from urllib.parse import quote, unquote, urlsplit

from mmuav.errors import UserError

_SCHEME = r"[a-z][a-z0-9+.-]*://"
_HOST = r"(?:[\w.-]*|\[[\w:.%]+\])(?::\d{1,5})?"
_ADDRESS = re.compile(rf"{_SCHEME}|:.*@|[?&;][\w.-]+=|(pass\w*|pwd|token)=", re.IGNORECASE | re.DOTALL)
# Only what is known to choose a camera is shown, since a secret may go by any name.
_CHOICE = re.compile(
    r"(ch|chn|channel|channelid|cam|camera|subtype|stream|profile|resolution|src|monitor)=[a-z0-9.-]{1,12}",
    re.IGNORECASE,
)
_PASSWORD = re.compile(r"[^=]*(pas|pw|pin|auth|secret)[^=]*=", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*(\d.*[a-zA-Z].*\d|[a-z][A-Z].*[A-Z]))[\w:%+-]{16,}|.*[:@].*")
_HOW_TO_WRITE = "In a user name, password or path, write @ as %40, # as %23, / as %2F, ? as %3F and % as %25."


def _standard_form(text: str) -> str:
    """`text` with a raw password percent-encoded. Where the host is in doubt, none is tried: it would get the login."""
    parts = re.fullmatch(rf"({_SCHEME})([^/?#]*)(.*)", text, re.IGNORECASE | re.DOTALL)
    if not parts:
        raise UserError("An address must start with its scheme, such as rtsp:// or https://")
    scheme, authority, rest = parts.groups()
    # An @ past the host is harmless only if no password can have begun, or in a query's value.
    plain = "@" not in rest or ":" not in authority or re.fullmatch(r"/[^@#?]*\?[\w.-]+=[^#]*", rest)
    if plain and re.fullmatch(_HOST, authority.rpartition("@")[2]):
        return text
    login, _, place = (authority + rest).rpartition("@")
    if ":" in login and re.fullmatch(rf"{_HOST}([/?].*)?", place) and not re.search(rf"(^|@){_HOST}[/?]", login):
        user, _, password = login.partition(":")
        return f"{scheme}{quote(user, safe='')}:{quote(password, safe='')}@{place}"
    raise UserError(f"{scheme}...: the host and port cannot be told from the rest. {_HOW_TO_WRITE}")


class Url:
    """Prints without its secrets. `reveal()` is for the one call that opens it; `user` and `password` are decoded.

    A webhook's path is its secret, so a path is shown only with `show_path`, as for a camera. Addresses that differ
    in a hidden part, other than the login, get different tags after a #.
    """

    def __init__(self, text: str, show_path: bool = False) -> None:
        standard = _standard_form(text.strip())
        try:
            parts = urlsplit(standard)
            self.host, self.port = parts.hostname or "", parts.port
        except ValueError:
            raise UserError(f"An address has no valid host and port. {_HOW_TO_WRITE}") from None
        self.scheme = parts.scheme
        self.user = unquote(parts.username) if parts.username else None
        self.password = unquote(parts.password) if parts.password else None
        self._address = self.scheme + standard[len(self.scheme) :]

        # Some cameras take their query in the path, as /user=admin&password=x&channel=1.
        settings = re.search(r"[;&]|(?<=/)[^/]*=", parts.path)
        cut = settings.start() if settings else len(parts.path)
        fields = re.split(r"[&;?]|_(?=(?:password|channel|stream)=)", f"{parts.path[cut:]}&{parts.query}")
        shown = [field for field in fields if show_path and _CHOICE.fullmatch(field)]
        hidden = [field for field in fields if field and field not in shown and not _PASSWORD.match(field)]
        path = ""
        for segment in parts.path[:cut].split("/")[1:]:
            if show_path and not _TOKEN.fullmatch(segment.partition(".")[0]):
                path += "/..." if len(segment) > 3 and unquote(segment) == self.password else f"/{segment}"
            elif segment:
                path += "" if path.endswith("...") else "/..."
                hidden.append(segment)
        query = "?" + "&".join(shown) if shown else ""
        tag = "#" + hashlib.sha256(ascii(hidden).encode()).hexdigest()[:4] if hidden else ""
        self._name = f"{self.scheme}://{parts.netloc.rpartition('@')[2]}{path}{query}{tag}"

    def reveal(self) -> str:
        return self._address

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"Url({self._name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and self._address == other._address

    def __hash__(self) -> int:
        return hash(self._address)


def looks_like_address(text: str) -> bool:
    """Whether `text` may be a URL, however badly written."""
    return bool(_ADDRESS.search(text))


def scrub(message: str, words: Iterable[str]) -> str:
    """`message` with each of `words` that may be a URL made safe. For text that others wrote, such as argparse."""
    values = [re.sub(r"^--[\w-]+=", "", word) for word in words]
    for word in sorted(filter(looks_like_address, values), key=len, reverse=True):
        try:
            name = str(Url(word, show_path=True))
        except UserError:
            name = "<address>"
        for spelling in (word, repr(word)[1:-1], str(PurePath(word))):
            message = message.replace(spelling, name)
    return message
