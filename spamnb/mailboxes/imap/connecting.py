"""Opens a verified TLS connection and logs in. No secret is sent before the server has proved itself."""

import imaplib
import re
import ssl
from contextlib import suppress

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from spamnb.errors import AccessError, DataError, MissingError, SpamnbError, TemporaryError, UsageError
from spamnb.mailboxes.imap.login import Login
from spamnb.mailboxes.imap.secret import Secret
from spamnb.mailboxes.imap.url import ImapUrl

TIMEOUT = 120  # seconds of silence after which a connection counts as lost

_RESPONSE_CODE = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG|EXPIRED|CONTACTADMIN|PRIVACYREQUIRED)\]")
_PASSING_CODES = ("UNAVAILABLE", "INUSE", "LIMIT", "SERVERBUG")  # RFC 5530: not the password's fault

# A folder's UIDs come as one line, and the usual limit on a line stops at about 140,000 of them.
imaplib._MAXLINE = 1 << 27  # type: ignore[attr-defined]


class _Client(IMAPClient):  # type: ignore[misc]
    """Sends a folder's name back as it came, even if the server wrote it in something other than UTF-7."""

    def _normalise_folder(self, name: bytes | str) -> bytes:
        wire_name = name.encode() if isinstance(name, str) else name
        if re.search(rb"[\r\n\0]", wire_name):
            raise IMAPClient.Error("its name holds a line break")
        return b'"%b"' % re.sub(rb'(["\\])', rb"\\\1", wire_name)


class Connector:
    def __init__(self, url: ImapUrl, login: Login) -> None:
        self._url, self._oauth2 = url, login.oauth2
        self._server = f"{url.host} port {url.port}"
        self._trust = _trust_in(login.ca_file)
        self._secret = Secret(login, url.account)
        self._has_worked = False

    def connect(self) -> IMAPClient:
        try:
            secret = self._secret.get()
            client = self._open()
        except AccessError as error:
            if not self._has_worked:
                raise
            # What worked before and fails now is a locked keyring or a hotel's network, and will pass.
            raise TemporaryError(str(error)) from None
        try:
            self._log_in(client, secret)
        except BaseException:
            hang_up(client)
            raise
        self._has_worked = True
        return client

    def _open(self) -> IMAPClient:
        url, client = self._url, None
        try:
            client = _Client(
                url.host, url.port, ssl=url.scheme == "imaps", ssl_context=self._trust, timeout=TIMEOUT
            )
            client.folder_encode = False
            client._imap.debug = 0  # IMAPClient has every line and message formatted for a log
            if url.scheme == "imap":
                self._start_tls(client)
            return client
        except (OSError, ValueError, IMAPClient.Error, AccessError) as error:
            hang_up(client)
            raise self._explained(error) from None

    def _start_tls(self, client: IMAPClient) -> None:
        if client._imap.state != "NONAUTH" or not client.has_capability("STARTTLS"):
            raise AccessError(
                f"{self._server} offers no STARTTLS, and clear text is never used; try imaps://"
            )
        client.starttls(self._trust)

    def _explained(self, error: Exception) -> SpamnbError:
        if isinstance(error, AccessError):
            return error
        if isinstance(error, ssl.SSLCertVerificationError):
            return AccessError(
                f"the certificate of {self._server} is not trusted: {error.verify_message.rstrip('.')}. "
                "For a private authority, give --ca-file"
            )
        if isinstance(error, ssl.SSLError) and error.reason in (
            "WRONG_VERSION_NUMBER",
            "RECORD_LAYER_FAILURE",
        ):
            return AccessError(f"{self._server} does not start with TLS; for STARTTLS, use imap://")
        return TemporaryError(f"cannot connect to {self._server}: {text_of(error)}")

    def _log_in(self, client: IMAPClient, secret: str) -> None:
        user = self._url.user
        try:
            if self._oauth2 and client.has_capability("AUTH=XOAUTH2"):
                client.sasl_login("XOAUTH2", _Bearer(f"user={user}", secret, farewell=""))
            elif self._oauth2 and client.has_capability("AUTH=OAUTHBEARER"):
                name = user.replace("=", "=3D").replace(",", "=2C")
                client.sasl_login("OAUTHBEARER", _Bearer(f"n,a={name},", secret, farewell="\x01"))
            elif self._oauth2:
                raise AccessError(f"{self._server} does not accept OAuth2 tokens; leave out --oauth2")
            elif client.has_capability("AUTH=PLAIN"):
                client.plain_login(user, secret)
            elif (user + secret).isascii():
                client.login(client._imap._quote(user), secret)  # imaplib quotes only the password
            else:
                raise UsageError(f"{self._server} accepts only ASCII in user names and passwords")
        except (OSError, ValueError, IMAPClient.Error) as error:
            raise self._refusal(error, dismissed=was_dismissed(client)) from None

    def _refusal(self, error: Exception, *, dismissed: bool) -> SpamnbError:
        """Leaves out the server's own words, which may repeat what it was sent."""
        cause = error.__context__ if isinstance(error, LoginError) else error
        # Some servers answer a wrong password by saying goodbye.
        if isinstance(cause, OSError | IMAPClient.AbortError) and (self._has_worked or not dismissed):
            return TemporaryError(f"lost the connection to {self._server} while logging in")
        found = _RESPONSE_CODE.search(str(error))
        code = f" {found[0]}" if found else ""
        if found and found[1] in _PASSING_CODES:
            return TemporaryError(f"{self._server} cannot take a login just now{code}")
        hint = "the token may have expired" if self._oauth2 else "many providers want an app password"
        return AccessError(f"{self._url.host} refused the login of {self._url.user}{code}; {hint}")


class _Bearer:
    """An OAuth2 exchange. A second challenge is a refusal, which wants an empty reply (RFC 7628)."""

    def __init__(self, opening: str, token: str, farewell: str) -> None:
        self._replies = iter([f"{opening}\x01auth=Bearer {token}\x01\x01", farewell])

    def __call__(self, challenge: bytes) -> str | None:
        return next(self._replies, None)


def hang_up(client: IMAPClient | None) -> None:
    """Closes the socket without a word, which is safe in the middle of any command."""
    if client:
        with suppress(OSError):
            client.shutdown()


def was_dismissed(client: IMAPClient) -> bool:
    return "BYE" in client._imap.untagged_responses


def text_of(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error))[:300]


def _trust_in(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise DataError(f"--ca-file: {ca_file} holds no certificate in PEM format") from None
    except OSError as error:
        raise MissingError(f"--ca-file: {ca_file}: {error.strerror}") from None
