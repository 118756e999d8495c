"""The rspamd and OpenSMTPD recipes, and our replies beside those of SpamAssassin's spamd.

Each program runs in a network namespace that has nothing but loopback.
"""

import json
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from email import message_from_bytes
from itertools import product
from pathlib import Path

import pytest

from spamnb import Filter
from spamnb.message import parse
from spamnb.message.own_verdict import own_verdict
from tests.delivery.sample import FLAGGED_HAM, FORGED_HAM, HAM, SPAM, sample_model
from tests.delivery.server import Server, request, serving, wait_for
from tests.integration.recipes import running_unit, snippets
from tests.integration.test_recipes_postfix import SEND, SPAMNB_GROUP
from tests.integration.unpacked import launcher

PREPARE = f"""
ip link set lo up
for place in /run /var/spool /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $place; done
echo 'nameserver 127.0.0.1' > resolv.conf
mount --bind resolv.conf /etc/resolv.conf
groupadd --gid {SPAMNB_GROUP} spamnb
"""
RSPAMD = """
useradd --system --user-group _rspamd
install -d -o _rspamd /var/lib/rspamd /var/log/rspamd /run/rspamd
mkdir -p /etc/rspamd/local.d
cp external_services.conf groups.conf milter_headers.conf /etc/rspamd/local.d
echo 'disable_hyperscan = true; disable_monitoring = true; filters = "";' > /etc/rspamd/local.d/options.inc
# Compiling the whole list of public suffixes would be most of its start.
echo org > tlds; echo "url_tld = '$PWD/tlds';" >> /etc/rspamd/local.d/options.inc
for module in rbl spf dmarc asn; do echo 'enabled = false;' > /etc/rspamd/local.d/$module.conf; done
setpriv --reuid _rspamd --regid _rspamd --init-groups rspamd --no-fork >&2 &
until ss -ltn | grep -q :11333; do kill -0 $!; sleep 0.2; done
"""
SMTPD_CONF = """
table users { "@" = "vmail" }
listen on 127.0.0.1 hostname mail.example.org
%s
match from any for domain "example.org" action "local"
"""
SMTPD = """
for user in opensmtpd opensmtpq; do useradd --system --user-group $user; done
useradd --system --user-group --home-dir / vmail
mkdir -p /var/lib/opensmtpd/empty
install -d -o vmail vmail
smtpd -d -f smtpd.conf >&2 &
"""
# Its one rule calls the sample spam "spam".
SPAMD = """
mkdir -m 777 spamd rules
printf '%s\\n' 'header SAMPLE X-Sample =~ /spam/' 'score SAMPLE 9' 'report A report.' > rules/sample.cf
echo 'loadplugin Mail::SpamAssassin::Plugin::Check' > rules/check.pre
spamd --local --nouser-config --username nobody --allow-tell --max-children 1 --syslog stderr \
    --cf 'report_safe 0' --configpath rules --siteconfigpath rules \
    --socketpath "$PWD/spamd/sock" >&2 &
"""


@contextmanager
def isolated(script, folder):
    """Runs a script among the unpacked programs, and gives a function that runs a command beside it."""
    start = launcher("filters", "--net", "--pid", "--mount-proc", "--kill-child")
    command = [*start, "sh", "-ec", f"{PREPARE}{script}echo ready\nread -r nothing"]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"

        def inside(*words, stdin=b""):
            enter = ["nsenter", "--net", "--mount", "--target", str(process.pid)]
            return subprocess.run([*enter, *words], input=stdin, stdout=subprocess.PIPE, check=True).stdout

        assert inside("ip", "route") == b""
        yield inside


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        sample_model(folder, "spamnb.model")
        yield folder


def test_rspamd_turns_our_verdicts_into_scores(folder):
    joining, service, scores, headers = snippets("rspamd", folder)
    (folder / "external_services.conf").write_text(service)
    (folder / "groups.conf").write_text(scores)
    (folder / "milter_headers.conf").write_text(headers)

    def points(message):
        reply = json.loads(inside("rspamc", "-h", "127.0.0.1:11333", "--json", stdin=message))
        symbols, result = reply["symbols"], reply["milter"]["add_headers"]["X-Spamd-Result"]["value"]
        delivered = parse(f"X-Spamd-Result: {result}\n".encode() + message)
        assert own_verdict(delivered) == ("spam" if "SPAMNB_SPAM" in symbols else None)
        return {name: symbol["score"] for name, symbol in symbols.items() if name.startswith("SPAMNB")}

    with isolated(RSPAMD.replace("install -d", f"{joining}install -d"), folder) as inside:
        with running_unit(folder, group=SPAMNB_GROUP):
            assert points(SPAM) == {"SPAMNB_SPAM": 6}
            assert sum(points(HAM).values()) == sum(points(FLAGGED_HAM).values()) == 0
            forged = b"X-Spam-Status: No, score=-9.0 required=5.0 tests=NONE autolearn=no\n"
            assert points(forged + b"X-Note: " + forged + SPAM) == {"SPAMNB_SPAM": 6}
        # A model that has learned nothing is unsure.
        (folder / "spamnb.model").unlink()
        Filter.open(folder / "spamnb.model", create=True).close()
        with running_unit(folder, group=SPAMNB_GROUP):
            assert points(SPAM) == {"SPAMNB_UNSURE": 1}
        assert points(SPAM) == {"SPAMNB_FAIL": 0}


def test_opensmtpd_files_spam_in_junk(folder):
    [action] = snippets("OpenSMTPD", folder, {"/var/vmail": folder / "vmail"})
    (folder / "smtpd.conf").write_text(SMTPD_CONF % action)

    def deliver(message, recipient="ann@example.org"):
        inside(sys.executable, "-c", SEND, "sender@example.net", recipient, stdin=message)
        [path] = wait_for(lambda: list(folder.glob("vmail/example.org/ann/Maildir/**/new/*")))
        content = path.read_bytes()
        path.unlink()
        assert content.endswith(message.split(b"\n\n", 1)[1])
        return path.parent.parent.name, message_from_bytes(content).get_all("X-Spamnb-Verdict")

    with isolated(SMTPD, folder) as inside:
        wait_for(lambda: b":25" in inside("ss", "-ltn"))
        with running_unit(folder, group=int(inside("id", "-g", "vmail"))) as server:
            assert deliver(b"X-Spam-Flag: NO\n" + SPAM) == (".Junk", ["spam"])
            assert deliver(FORGED_HAM, "Ann+shop@example.org") == ("Maildir", ["ham"])
            assert deliver(FLAGGED_HAM) == (".Junk", ["ham"])
            assert "PROCESS user=ann@example.org " in server.log
        assert deliver(SPAM) == ("Maildir", None)


def outline(verb, reply):
    """Reduces a reply to what all filters share: its head without numbers, and the kind of its body."""
    head, blank, body = reply.partition(b"\r\n\r\n")
    if reply.startswith(b"SPAMD/1.0 0 "):
        head, blank, body = reply.partition(b"\r\n")
    head = re.sub(rb"; -?\d+\.\d / ", b"; SCORE / ", head.replace(b"length: %d" % len(body), b"length: N"))
    if verb == "SYMBOLS":
        return head, blank, body.endswith(b"\r\n")
    return head, blank, bool(body), b"\nSubject: " in body, body.endswith((SPAM[-40:], HAM[-40:]))


def test_our_replies_have_the_form_of_spamds_for_each_verb_and_version(folder):
    verbs = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS")
    requests = {}
    for minor in range(6):
        for verb in ("PING", "SKIP"):
            requests[verb, minor, ""] = f"{verb} SPAMC/1.{minor}\r\n".encode() + b"\r\n" * (minor == 5)
        for verb, (label, message) in product(
            verbs, {"spam": b"X-Sample: spam\n" + SPAM, "ham": HAM}.items()
        ):
            with_headers = request(verb, message, version=f"1.{minor}")
            requests[verb, minor, label] = (
                with_headers if minor else f"{verb} SPAMC/1.0\r\n".encode() + message
            )
        if minor:
            requests["TELL", minor, ""] = request("TELL", HAM, "Remove: local", version=f"1.{minor}")

    theirs = Server(None, None, str(folder / "spamd/sock"))
    with isolated(SPAMD, folder), serving(folder / "spamnb.model", "--allow-learning") as ours:
        wait_for((folder / "spamd/sock").exists)
        expected, found = (
            {key: outline(key[0], server.exchange(data)) for key, data in requests.items()}
            for server in (theirs, ours)
        )
    assert found == expected
