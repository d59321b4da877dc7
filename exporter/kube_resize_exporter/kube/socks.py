"""Connections through a SOCKS5 proxy. Imported only by those who have one."""

from typing import Any

import aiohttp_socks
from aiohttp.connector import Connection
from yarl import URL


class SocksConnector(aiohttp_socks.ProxyConnector):
    def __init__(self, proxy: URL, *, limit: int) -> None:
        super().__init__(
            host=proxy.host or "",
            port=proxy.port or 1080,
            username=proxy.user,
            password=proxy.password,
            rdns=True,  # The cluster's name may mean something only beyond the proxy.
            limit=limit,
        )

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        """Fails as any other connection does: the library's errors are not aiohttp's."""
        try:
            return await super().connect(*args, **kwargs)
        except aiohttp_socks.ProxyTimeoutError:
            raise TimeoutError from None
        except (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError) as error:
            raise ConnectionError(str(error)) from None
