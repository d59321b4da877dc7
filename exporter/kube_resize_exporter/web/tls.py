"""A serving certificate that is read again when its files change."""

import logging
import ssl
from pathlib import Path

from kube_resize_exporter.errors import UserError

log = logging.getLogger(__name__)


def reloading_context(cert_file: Path, key_file: Path) -> ssl.SSLContext:
    certificate = _Certificate(cert_file, key_file)

    def use_current(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        connection.context = certificate.current()

    listener = certificate.current()
    listener.sni_callback = use_current  # Called in every handshake, with or without a name.
    return listener


class _Certificate:
    def __init__(self, cert_file: Path, key_file: Path) -> None:
        self._files = (cert_file, key_file)
        self._stamps = self._read_stamps()
        self._context = self._load()

    def current(self) -> ssl.SSLContext:
        if (stamps := self._read_stamps()) != self._stamps:
            self._stamps = stamps
            try:
                self._context = self._load()
                log.info("reloaded the TLS certificate")
            except UserError as error:  # Perhaps only one of the two files is new yet.
                log.warning("keeping the previous TLS certificate: %s", error)
        return self._context

    def _read_stamps(self) -> list[tuple[int, int, int]]:
        try:
            return [(s.st_ino, s.st_mtime_ns, s.st_size) for s in map(Path.stat, self._files)]
        except OSError:
            return []

    def _load(self) -> ssl.SSLContext:
        cert_file, key_file = self._files
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            for file in self._files:
                file.open("rb").close()  # OpenSSL would not say which of them it cannot read.
            context.load_cert_chain(cert_file, key_file, password="")
        except ssl.SSLError:
            problem = "are not a matching, unencrypted TLS certificate and key in PEM"
            raise UserError(f"{cert_file} and {key_file} {problem}") from None
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
        return context
