"""Runs a real Dovecot from a temporary folder, on loopback, with a test certificate. Needs root."""

import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from imapclient import IMAPClient

HOST = "127.0.0.1"
PASSWORD = "plum-kettle-93"
MAIL_OWNER = "nobody"  # Dovecot refuses to touch mail as root

_CONFIG = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
listen = {host}
protocols = imap
ssl = yes
ssl_cert = <{root}/certificate.pem
ssl_key = <{root}/key.pem
auth_mechanisms = plain login
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
mailbox_idle_check_interval = 1s
mail_max_userip_connections = 100
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/home/%u allow_all_users=yes
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
service anvil {{
  chroot =
  # Without this listener, a wrong password does not slow the logins after it.
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
namespace inbox {{
  inbox = yes
  separator = /
}}
"""


def special_folder(name, use):
    """Configuration that gives every account a folder with a special-use flag."""
    return f'namespace inbox {{\nmailbox "{name}" {{\nauto = create\nspecial_use = \\{use}\n}}\n}}\n'


USUAL_FOLDERS = "".join(special_folder(name, name) for name in ("Junk", "Trash", "Sent", "Drafts"))


@dataclass(frozen=True)
class Dovecot:
    """A running server. Every user name is an account, and all have the same password."""

    root: Path
    port: int
    tls_port: int

    @property
    def config(self):
        return self.root / "dovecot.conf"

    @property
    def ca_file(self):
        return self.root / "certificate.pem"

    @property
    def log(self):
        return (self.root / "log").read_text()

    def home(self, user):
        return self.root / "home" / user

    def url(self, user, folder=""):
        return f"imaps://{user}@{HOST}:{self.tls_port}/{folder}".removesuffix("/")

    def client(self, user):
        """A logged-in IMAPClient, to play the user's mail program."""
        trust = ssl.create_default_context(cafile=self.ca_file)
        client = IMAPClient(HOST, self.tls_port, ssl_context=trust, timeout=30)
        client.login(user, PASSWORD)
        return client

    def install_maildir(self, user, maildir):
        """Makes a copy of a Maildir the user's mail."""
        shutil.copytree(maildir, self.home(user) / "Maildir")
        subprocess.run(["chown", "-R", f"{MAIL_OWNER}:", self.home(user)], check=True)


@contextmanager
def running_dovecot(extra_config="", *, folders=USUAL_FOLDERS, prepare=None, launcher=()):
    """Starts a server, and stops it afterwards.

    In `extra_config`, `@ROOT@` stands for the server's folder. `prepare(server)` runs before the start.
    `launcher` is a command that runs Dovecot's.
    """
    with tempfile.TemporaryDirectory(prefix="dovecot-") as folder:
        server = Dovecot(Path(folder), *_free_ports(2))
        _lay_out(server, folders + extra_config.replace("@ROOT@", folder))
        if prepare:
            prepare(server)
        process = subprocess.Popen([*launcher, "dovecot", "-F", "-c", server.config])
        try:
            _wait_until_listening(server, process)
            yield server
        finally:
            process.terminate()
            process.wait()


def make_certificate(folder):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = ["-subj", "/CN=spamnb test", "-addext", f"subjectAltName=IP:{HOST}"]
    files = ["-keyout", folder / "key.pem", "-out", folder / "certificate.pem"]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)


def _lay_out(server, extra_config):
    owner = pwd.getpwnam(MAIL_OWNER)
    server.root.chmod(0o755)
    (server.root / "home").mkdir()
    os.chown(server.root / "home", owner.pw_uid, owner.pw_gid)
    make_certificate(server.root)
    config = _CONFIG.format(**vars(server), host=HOST, password=PASSWORD, uid=owner.pw_uid, gid=owner.pw_gid)
    server.config.write_text(f"{config}{extra_config}\n")


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def _wait_until_listening(server, process):
    deadline = time.monotonic() + 20
    while process.poll() is None and time.monotonic() < deadline:
        try:
            with socket.create_connection((HOST, server.port), timeout=20) as connection:
                connection.recv(1)
                return
        except ConnectionError:
            time.sleep(0.02)
    raise RuntimeError("Dovecot did not start; its standard error says why")
