"""Events as HTTP posts."""

import requests
from urllib3.exceptions import ProtocolError

from mmuav.io.urls import Url
from mmuav.watch.notify.outbox import Refused, Unreachable
from mmuav.watch.store import Event

_CONNECT_TIMEOUT = 5


def post(url: Url, timeout: float, event: Event) -> None:
    """A redirect is a refusal: following it would turn the post into a GET, and lose the event in silence."""
    options = dict(json=event, timeout=(_CONNECT_TIMEOUT, timeout), allow_redirects=False, stream=True)
    try:
        with requests.post(url.reveal(), **options) as answer:  # type: ignore[arg-type]
            status = answer.status_code
    except requests.ReadTimeout:
        raise Refused(f"{url} did not answer within {timeout:g} s") from None
    except requests.exceptions.SSLError:
        raise Unreachable(f"{url} has no certificate that this machine trusts") from None
    except requests.ConnectionError as error:
        if isinstance(error.args[0], ProtocolError):  # it hung up, perhaps after acting on the event
            raise Refused(f"{url} hung up without an answer") from None
        raise Unreachable(f"{url} cannot be reached") from None
    if not 200 <= status < 300:
        raise Refused(f"{url} answered {status}")
