"""Who may use the page."""

import hmac
import ipaddress
import socket
from urllib.parse import urlsplit

from flask import Response, request

from mmuav.watch.site import Site

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _is_own_name(name: str, site: Site) -> bool:
    """Another site can point its own name at this machine, but it cannot be served from a bare address here."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        machine = socket.gethostname().lower()
        return name in ("localhost", machine, f"{machine}.local", site.listen, *site.hostnames)
    return True


def refusal(site: Site) -> Response | None:
    """The answer to a request that may not go on."""
    try:
        host, origin = urlsplit(f"//{request.host}"), urlsplit(request.origin or f"//{request.host}")
    except ValueError:
        return Response("The Host or Origin header is not valid.", 400, mimetype="text/plain")
    if not _is_own_name(host.hostname or "", site):
        return Response("Add this name to `hostnames` in the site file.", 403, mimetype="text/plain")
    if origin.netloc.lower() != host.netloc.lower():
        return Response("Other sites may not use this page.", 403, mimetype="text/plain")
    given = request.authorization.get("password") if request.authorization else None
    if site.password and not hmac.compare_digest((given or "").encode(), site.password.encode()):
        challenge = {"WWW-Authenticate": 'Basic realm="mmuav", charset="UTF-8"'}
        return Response("A password is needed.", 401, challenge, mimetype="text/plain")
    return None
