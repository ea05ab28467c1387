"""Who may call: anyone on this machine, or else the holder of a key."""

import hashlib
import ipaddress
import secrets
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from service.api.problems import problem_response
from service.errors import ApiError
from service.settings import Settings

LOCAL_OWNER = "local"


def is_loopback(host: str) -> bool:
    """Tell whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def generated_key_file(settings: Settings) -> Path | None:
    """Return where the key is kept, if the service faces a network and has none set."""
    if settings.api_keys or is_loopback(settings.host):
        return None
    return settings.data_dir / "api-key"


class Access:
    """The API keys, kept as hashes. With none, every caller is the same local owner."""

    def __init__(self, settings: Settings) -> None:
        file = generated_key_file(settings)
        keys = [_kept_key(file)] if file else settings.api_keys
        self._owners = {_owner(key) for key in keys}
        public = urlsplit(settings.public_url)
        self._public_origin = f"{public.scheme}://{public.netloc}" if public.netloc else None

    def owner(self, key: str | None) -> str:
        """Return the id under which a key's jobs are kept, or raise `unauthorized`."""
        if not self._owners:
            return LOCAL_OWNER
        # Comparing hashes tells nothing of a key by its timing.
        if key is None or _owner(key) not in self._owners:
            detail = "Send a valid key in the header 'Authorization: Bearer KEY'."
            raise ApiError("unauthorized", detail, {"WWW-Authenticate": "Bearer"})
        return _owner(key)

    def admits(self, host: str, origin: str | None) -> bool:
        """Tell whether a request with these Host and Origin headers may be served.

        With no key to stop it, a web page could post here, or rebind its name and read.
        """
        if self._owners:
            return True
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return is_loopback(name) and origin in (None, f"http://{host}", self._public_origin)


@dataclass
class RefuseForeignSites:
    """ASGI middleware that answers `foreign-origin` to what `Access.admits` does not."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, or refuse it before any route sees it."""
        answer = self.app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if not self.access.admits(headers.get("host", ""), headers.get("origin")):
                detail = (
                    "Without keys, the service answers only to localhost and its own pages."
                    " Set CUBEFUSE_API_KEYS to serve other names."
                )
                answer = problem_response(ApiError("foreign-origin", detail))
        await answer(scope, receive, send)


def _owner(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _kept_key(file: Path) -> str:
    file.touch(mode=0o600)
    if not file.read_text().strip():
        file.write_text(secrets.token_urlsafe(32) + "\n")
    return file.read_text().strip()
