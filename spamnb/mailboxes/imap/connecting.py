"""Opens a verified TLS connection and logs in. No secret is sent before the server has proved itself."""

import logging
import ssl
from collections.abc import Callable

from imapclient.exceptions import LoginError

from spamnb.errors import AccessError, DataError, MissingError, SpamnbError, TemporaryError, UsageError
from spamnb.mailboxes.imap.client import Client, Complaint
from spamnb.mailboxes.imap.failures import CREDENTIAL_CODES, Busy, Unreachable, busy_kind, text_of
from spamnb.mailboxes.imap.login import Login
from spamnb.mailboxes.imap.secret import Secret
from spamnb.mailboxes.imap.url import ImapUrl
from spamnb.text import printable

Mechanism = Callable[[Client, str, str], object]  # logs in with a user name and a secret

_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)  # OpenSSL's codes for a chain that ends in nothing trusted


class Connector:
    def __init__(self, url: ImapUrl, login: Login) -> None:
        self._url, self._login = url, login
        self._server = f"{url.host} port {url.port}"
        self._trust = _trust_in(login.ca_file)
        self._secret = Secret(login, url.account)
        self._proven: Mechanism | None = None  # the one that has worked
        self._was_refused = False  # at the last try
        self._alerts: set[str] = set()

    def connect(self) -> Client:
        try:
            secret = self._secret.get()
            client = self._open(secret)
        except AccessError as error:
            if not self._proven:
                raise
            # What worked before and fails now is a locked keyring or a hotel's network, and will pass.
            raise TemporaryError(str(error)) from None
        try:
            self._log_in(client, secret)
        except BaseException:
            client.hang_up()
            raise
        return client

    def _open(self, secret: str) -> Client:
        client = None
        try:
            client = Client(
                self._url, self._trust, lambda text: self._show_alert(text.replace(secret, "..."))
            )
            if self._url.scheme == "imap":
                self._start_tls(client)
            return client
        except (OSError, ValueError, Client.Error, AccessError) as error:
            if client:
                client.hang_up()
            raise self._explained(error) from None

    def _show_alert(self, text: str) -> None:
        if text not in self._alerts:
            self._alerts.add(text)
            logging.getLogger("spamnb").warning("spamnb: %s says: %s", self._url.host, printable(text[:500]))

    def _start_tls(self, client: Client) -> None:
        if client.is_logged_in or not client.has_capability("STARTTLS"):
            raise AccessError(
                f"{self._server} offers no STARTTLS, and clear text is never used; try imaps://"
            )
        client.starttls(self._trust)

    def _explained(self, error: Exception) -> SpamnbError:
        if isinstance(error, AccessError):
            return error
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = f"the certificate of {self._server} is not trusted: {error.verify_message.rstrip('.')}"
            if error.verify_code not in _UNKNOWN_AUTHORITY:
                return AccessError(cause)
            if self._login.ca_file:
                return AccessError(f"{cause}. {self._login.ca_file} must hold the authority that signed it")
            return AccessError(f"{cause}. For a private authority, give --ca-file")
        if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
            return AccessError(f"{self._server} does not start with TLS; for STARTTLS, use imap://")
        kind = Busy if type(error) is Client.Error else Unreachable  # its greeting was a refusal
        return kind(f"cannot connect to {self._server}: {text_of(error)}")

    def _log_in(self, client: Client, secret: str) -> None:
        try:
            mechanisms = [self._proven] if self._proven else self._mechanisms(client, secret)
            for mechanism in mechanisms:
                try:
                    mechanism(client, self._url.user, secret)
                except LoginError:
                    was_declined = client.complaint.status in ("NO", "BAD") and not busy_kind(
                        client.complaint
                    )
                    if mechanism is mechanisms[-1] or not was_declined:
                        raise
                else:
                    self._proven, self._was_refused = mechanism, False
                    return
        except (OSError, ValueError, Client.Error):
            raise self._refusal(client.complaint) from None

    def _mechanisms(self, client: Client, secret: str) -> list[Mechanism]:
        if self._login.oauth2:
            if client.has_capability("AUTH=XOAUTH2"):
                return [_xoauth2]
            if client.has_capability("AUTH=OAUTHBEARER"):
                return [_oauthbearer]
            raise AccessError(f"{self._server} does not accept OAuth2 tokens; leave out --oauth2")
        is_ascii = (self._url.user + secret).isascii()
        if client.has_capability("AUTH=PLAIN"):
            # iCloud offers PLAIN and refuses it.
            has_login = is_ascii and not client.has_capability("LOGINDISABLED")
            return [Client.plain_login, Client.login] if has_login else [Client.plain_login]
        if not is_ascii:
            raise UsageError(f"{self._server} accepts only ASCII in user names and passwords")
        return [Client.login]

    def _refusal(self, complaint: Complaint) -> SpamnbError:
        """Leaves out the server's own words, which may repeat what it was sent."""
        code = f" [{complaint.code}]" if complaint.code not in ("", "ALERT") else ""
        if kind := busy_kind(complaint) or (Busy if complaint.code == "SERVERBUG" else None):
            return kind(f"{self._server} cannot take a login just now{code}")
        if complaint.code not in CREDENTIAL_CODES:
            # Some servers answer a wrong password by saying goodbye.
            if not complaint.status or (self._proven and complaint.status == "BYE"):
                return TemporaryError(f"lost the connection to {self._server} while logging in")
            if self._proven and not self._was_refused:
                self._was_refused = True
                return Busy(f"{self._url.host} refused a login that has worked before, and gave no cause")
        hint = "the token may have expired" if self._login.oauth2 else "many providers want an app password"
        return AccessError(f"{self._url.host} refused the login of {self._url.user}{code}; {hint}")


def _xoauth2(client: Client, user: str, token: str) -> None:
    _bear(client, "XOAUTH2", f"user={user}", token, farewell="")


def _oauthbearer(client: Client, user: str, token: str) -> None:
    name = user.replace("=", "=3D").replace(",", "=2C")
    _bear(client, "OAUTHBEARER", f"n,a={name},", token, farewell="\x01")


def _bear(client: Client, mechanism: str, opening: str, token: str, farewell: str) -> None:
    """An OAuth2 exchange. A second challenge is a refusal, which wants an empty reply (RFC 7628)."""
    replies = iter([f"{opening}\x01auth=Bearer {token}\x01\x01", farewell])
    client.sasl_login(mechanism, lambda challenge: next(replies, None))


def _trust_in(ca_file: str | None) -> ssl.SSLContext:
    try:
        trust = ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise DataError(f"--ca-file: {ca_file} holds no certificate in PEM format") from None
    except OSError as error:
        raise MissingError(f"--ca-file: {ca_file}: {error.strerror}") from None
    if ca_file:
        # From Python 3.13 on, an authority must have extensions that `openssl req -x509` does not write.
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return trust
