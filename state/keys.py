"""Every Redis key, and the version of what they hold.

A run's work, posts, edits and card notes each carry their own format: see `formats.stamped`.
"""

from datetime import date

FORMAT = 2

#: Sorted set: job -> when to hand it to a worker. The outbox and the timers.
DUE = "sr:due"
#: Sorted set: run id -> when it ended.
ENDED = "sr:ended"
#: The same for the calls through the gateway that are kept only for minutes.
FLEETING = "sr:ended:fleeting"
#: Set: the Slack groups that questions have waited for, so that `inbox` knows which to look up.
WAITED_GROUPS = "sr:groups"
#: Counter: the runs that wait for a person.
WAITING = "sr:waiting"
#: Hash: a digest of the rules -> a count that grows with each question asked under them; and
#: "current" -> the digest of the worker that started last.
RULES = "sr:rules"
#: Marker that expires: some worker is going through the waiting runs.
REVIEWING = "sr:rules:reviewing"
#: Sorted set: a platform's rate limit -> the millisecond until which it holds.
PAUSES = "sr:pauses"
#: Stream: the audit log.
AUDIT = "sr:audit"
#: Hash: memory collection -> a token that changes with its content.
COLLECTIONS = "sr:collections"
#: Hash: schedule -> how far its firings have been dealt with. Its format is in its name.
SCHEDULES = "sr:schedules:1"
#: The local chat. Hash: id -> a message, with its format. Counter: the latest change.
LOCAL_MESSAGES, LOCAL_REVISION = "sr:local:messages", "sr:local:revision"
#: Sorted set that expires: the id of a file attached there -> when.
LOCAL_FILES = "sr:local:files"
#: Hashes of counters, which have their format's number in their names.
BALANCES, ENTITLEMENTS, EARNINGS = "sr:balances:1", "sr:entitlements:1", "sr:earnings:1"
#: Hash: id@version -> the format and files of an installed package.
PACKAGES = "sr:packages"
#: Hash: id@version -> the digest of its content. It outlives an uninstall.
PACKAGE_DIGESTS = "sr:packages:digests"
#: List: each id@version, the one installed last at the end.
PACKAGE_ORDER = "sr:packages:order"
#: A token that changes with `PACKAGES`.
PACKAGES_CHANGED = "sr:packages:changed"
#: Never exists. Writing to it tests, or gets round, Redis's memory limit.
NOTHING = "sr:nothing"


class NewerFormat(Exception):
    """Stored by a newer skillrelay, and to be left untouched."""


def check_format(stored: str | None) -> None:
    if int(stored or 0) > FORMAT:
        raise NewerFormat("This was stored by a newer version of skillrelay. Upgrade to use it.")


def run(run_id: str) -> str:
    """Hash: format, version, token, json, each part:<digest>, and each work:<effect id>."""
    return f"sr:run:{run_id}"


def history(run_id: str) -> str:
    """Stream: the run's records, packed, with ids <question number>-<last record's number>."""
    return f"sr:history:{run_id}"


def chains(run_id: str) -> str:
    """Hash, until the run ends: a chain of its history's entries -> a checksum of how that ends."""
    return f"sr:chains:{run_id}"


def posts(run_id: str) -> str:
    """List: what is still to be posted, in order."""
    return f"sr:posts:{run_id}"


def edits(run_id: str) -> str:
    """Hash: card -> what it should now show."""
    return f"sr:edits:{run_id}"


def cards(run_id: str) -> str:
    """Hash: card -> its message, while it can change; a post's progress; a turn's lines."""
    return f"sr:cards:{run_id}"


def own_due(run_id: str) -> str:
    """`DUE` for one run started in the terminal, which no worker serves."""
    return f"sr:due:{run_id}"


def claim(job: str) -> str:
    """Hash that expires: the token of the worker on a job, and how often it was woken since."""
    return f"sr:claim:{job}"


def attempts(job: str) -> str:
    """Set that expires: the tokens of the workers that began a job and were not heard of again."""
    return f"sr:attempts:{job}"


def skill(digest: str) -> str:
    """Hash: format, json, and how many runs are pinned to it."""
    return f"sr:skill:{digest}"


def index(name: str) -> str:
    """Sorted set: run id -> when it started."""
    return f"sr:index:{name}"


def starts(person: str) -> str:
    """Counter that expires: the runs that one person started this minute."""
    return f"sr:starts:{person}"


def handled(request: str) -> str:
    """Marker that expires: a command that must not act again if it is redelivered."""
    return f"sr:handled:{request}"


def local_file(id: str) -> str:
    """Text that expires: a file attached in the local chat, in base64."""
    return f"sr:local:file:{id}"


def local_sent(request: str) -> str:
    """Number that expires: the id of the message that the local chat's page sent with this key."""
    return f"sr:local:sent:{request}"


def bell(process: str) -> str:
    """Stream that expires: adding to it ends one process's blocking read of histories."""
    return f"sr:bell:{process}"


def usage(day: date) -> str:
    """Hash that expires: one UTC day's counts of model use."""
    return f"sr:usage:1:{day}"


def memory(collection: str) -> str:
    """Hash: source -> its format and passages."""
    return f"sr:memory:{collection}"


def transcript(name: str) -> str:
    """Stream that expires: a conversation's entries since its summary."""
    return f"sr:transcript:{name}"


def transcript_notes(name: str) -> str:
    """Hash that expires: how far each thread is read."""
    return f"sr:transcript-notes:1:{name}"


def transcript_summary(name: str) -> str:
    """Hash that expires: the summary, the last entry in it, and the turn that tells of it."""
    return f"sr:transcript-summary:1:{name}"


def line(conversation: str) -> str:
    """List: the turn that is at work, and then those that wait for it."""
    return f"sr:line:{conversation}"


def key_line(key: str) -> str:
    """List: the tickets of the run that has a skill's key, and of those that wait for it."""
    return f"sr:key:1:{key}"


def key_told(key: str) -> str:
    """Hash: a run in that line -> the ticket that it knows to be just ahead, or "" if none is."""
    return f"sr:key-told:1:{key}"


def key_last(key: str) -> str:
    """String that expires: the ticket of the run that last let go of the key."""
    return f"sr:key-last:1:{key}"


def floor(thread: str) -> str:
    """Hash that expires: which skill last answered whom, and who has written since."""
    return f"sr:floor:1:{thread}"


def noted(thread: str, message: str) -> str:
    """Expires: how the floor stood for a message, which a second delivery must not change."""
    return f"sr:noted:1:{thread}:{message}"


def mark(name: str) -> str:
    """String that expires: what a replica has shown or said, so that no other repeats it."""
    return f"sr:mark:{name}"


def standing(scope: str) -> str:
    """Hash that expires: a card and a rule -> the standing approval that was given there."""
    return f"sr:standing:{scope}"


def account(name: str) -> str:
    """An encrypted record of a sign-in, finished or under way."""
    return f"sr:account:1:{name}"


def relayed(name: str) -> str:
    """String: the run that a repeat of a call through the gateway joins."""
    return f"sr:relayed:1:{name}"


def relayed_failure(name: str) -> str:
    """String that expires: the run that last sent this write, if it did not succeed."""
    return f"sr:relayed-failure:1:{name}"


def cancelled(token: str, request: str) -> str:
    """Number that expires: when an agent cancelled its MCP request with this id."""
    return f"sr:cancelled:{token}:{request}"


def memo(name: str) -> str:
    return f"sr:memo:{name}"
