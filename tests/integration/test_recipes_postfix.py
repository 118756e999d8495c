"""The Postfix and spamass-milter recipes, under their real users and paths.

Postfix runs in a network namespace that has nothing but loopback, and its only transport leads to a Maildir.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from email import message_from_bytes
from pathlib import Path

import pytest

from tests.delivery.sample import FLAGGED_HAM, FORGED_HAM, HAM, SPAM, sample_model
from tests.delivery.server import wait_for
from tests.integration.recipes import running_unit, snippets
from tests.integration.unpacked import launcher

SPAMNB_GROUP = MAIL_OWNER = 64_321
MAIN = """
compatibility_level = 3.6
myhostname = mail.example.org
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
smtpd_peername_lookup = no
mydestination =
alias_maps =
default_transport = error
relay_transport = error
virtual_mailbox_domains = example.org
virtual_mailbox_base = {folder}/mail
virtual_mailbox_maps = inline:{{ ann@example.org=ann/, bob@example.org=bob/ }}
virtual_uid_maps = static:{owner}
virtual_gid_maps = static:{owner}
maillog_file_prefixes = {folder}
maillog_file = {folder}/log
"""
# What installing the packages would do, and then the recipe.
START = """
ip link set lo up
for place in /run /var/spool /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $place; done
groupadd --system postdrop
groupadd --gid {group} spamnb
useradd --system --gid spamnb spamnb
useradd --system --user-group postfix
useradd --system spamass-milter
chgrp postdrop /usr/sbin/postdrop /usr/sbin/postqueue
chmod g+s /usr/sbin/postdrop /usr/sbin/postqueue
mkdir /var/spool/postfix
cp main.cf spamnb_headers /etc/postfix
touch /etc/postfix/dynamicmaps.cf
grep -v '^smtp  *inet' /usr/share/postfix/master.cf.dist | cat - master.cf > /etc/postfix/master.cf
postconf -M# smtp/unix relay/unix lmtp/unix
{milter}
postfix start
echo ready
read -r nothing
"""
SEND = """
import smtplib, sys
with smtplib.SMTP("127.0.0.1", local_hostname="sender.example.net", source_address=("127.0.0.2", 0)) as smtp:
    smtp.sendmail(sys.argv[1], sys.argv[2:], sys.stdin.buffer.read().replace(b"\\n", b"\\r\\n"))
"""


class Postfix:
    def __init__(self, recipe, folder, process):
        self.recipe, self.folder, self.process = recipe, folder, process

    def inside(self, *command, **options):
        network = ["nsenter", "--net", "--target", str(self.process.pid)]
        return subprocess.run([*network, *command], check=True, stdout=subprocess.PIPE, **options).stdout

    def deliver(self, message, *users, sender="sender@example.net"):
        """Sends a message by SMTP, and returns it as each user gets it."""
        users = users or ["ann"]
        self.inside(
            sys.executable, "-c", SEND, sender, *(f"{user}@example.org" for user in users), input=message
        )
        return [self._take(user) for user in users]

    def _take(self, user):
        [path] = wait_for(lambda: list(self.folder.glob(f"mail/{user}/new/*")))
        content = path.read_bytes()
        path.unlink()
        return content


@contextmanager
def running_postfix(recipe, folder):
    headers, master, main = snippets("Postfix", folder)
    milter = ""
    if recipe == "spamass-milter":
        joining, defaults, flag, master, main = snippets(recipe, folder)
        headers = headers.replace("DUNNO", "PREPEND X-Spam: Yes")
        (folder / "defaults").write_text(defaults)
        (folder / "spamnb_flag.sed").write_text(flag)
        milter = f"{joining}cp defaults /etc/default/spamass-milter\ncp spamnb_flag.sed /etc/postfix\n"
        milter += "/etc/init.d/spamass-milter start >&2"
    main = MAIN.format(folder=folder, owner=MAIL_OWNER) + main
    for name, text in {"spamnb_headers": headers, "master.cf": master, "main.cf": main}.items():
        (folder / name).write_text(text)
    # All its processes end with the first, which ends with its input.
    isolated = launcher("postfix", "--net", "--pid", "--mount-proc", "--kill-child")
    command = [*isolated, "sh", "-ec", START.format(group=SPAMNB_GROUP, milter=milter)]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield Postfix(recipe, folder, process)


@pytest.fixture(scope="module", params=["Postfix", "spamass-milter"])
def started(request):
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "mail").mkdir()
        os.chown(folder / "mail", MAIL_OWNER, MAIL_OWNER)
        sample_model(folder, "spamnb.model")
        with running_postfix(request.param, folder) as postfix:
            yield postfix


@pytest.fixture
def postfix(started):
    yield started
    print((started.folder / "log").read_text())


@pytest.fixture
def server(postfix):
    with running_unit(postfix.folder, group=SPAMNB_GROUP) as server:
        yield server


def verdicts(content):
    headers = message_from_bytes(content)
    statuses = [status.split(",")[0] for status in headers.get_all("X-Spam-Status", [])]
    return statuses, headers.get_all("X-Spam-Flag", []), headers.get_all("X-Spamnb-Verdict", [])


def test_postfix_can_reach_no_other_host(postfix):
    assert [
        line.split()[0] for line in postfix.inside("ip", "-brief", "link", "show", "up").splitlines()
    ] == [b"lo"]
    assert postfix.inside("ip", "route") == b""


def test_mail_is_marked_and_forged_verdicts_are_gone(postfix, server):
    own = postfix.recipe == "Postfix"
    [spam] = postfix.deliver(b"X-Spamnb-Verdict: ham\nX-Spam-Status: No\n" + SPAM)
    [ham] = postfix.deliver(b"X-Spamnb-Verdict : spam\n" + FORGED_HAM)
    assert verdicts(spam) == (["Yes"], ["YES"], ["spam"] * own)
    assert verdicts(ham) == (["No"], [], ["ham"] * own)
    assert ham.endswith(HAM.split(b"\n\n", 1)[1])
    wait_for(lambda: server.log.count("PROCESS user=ann@example.org ") == 2)


def test_an_earlier_filters_spam_stands(postfix, server):
    assert verdicts(*postfix.deliver(FLAGGED_HAM))[:2] == (["Yes"], ["YES"])


def test_an_earlier_filters_spam_gives_way_to_the_users_correction(postfix, server):
    spamc = ["spamc", "--socket", postfix.folder / "spamnb.sock", "--username", "bob@example.org"]
    subprocess.run([*spamc, "--learntype", "ham"], input=HAM, check=True)
    assert verdicts(*postfix.deliver(FLAGGED_HAM, "bob"))[:2] == (["No"], [])


def test_mail_over_500_kb_is_judged(postfix, server):
    [large] = postfix.deliver(SPAM + (b" " * 70 + b"\n") * 10_000)
    assert verdicts(large)[:2] == (["Yes"], ["YES"])


def test_a_bounce_for_two_reaches_both_with_its_body_whole(postfix, server):
    body = b"X-Spam-Flag: YES\nSubject: inner\n\n.\nlast\n"
    for copy in postfix.deliver(b"Content-Type: message/rfc822\n\n" + body, "ann", "bob", sender=""):
        assert copy.startswith(b"Return-Path: <>\n") and copy.endswith(body)
        assert len(verdicts(copy)[0]) == 1


def test_while_the_server_is_down_mail_is_delivered_without_forged_verdicts(postfix):
    [ham] = postfix.deliver(FORGED_HAM)
    assert verdicts(ham) == ([], [], [])
    assert verdicts(*postfix.deliver(FLAGGED_HAM)) == ([], ["YES"], [])
